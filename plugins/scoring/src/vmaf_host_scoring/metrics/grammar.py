"""The `key=value:key=value` strings of libvmaf's command line."""

import re

import attrs

from vmaf_host import ToolError, nearest

_SWITCHES = ("disable_clip", "enable_transform")
_MODEL_KEYS = ("version", "path", "name", *_SWITCHES)
_STARTS_AN_OPTION = re.compile(rf"[\w.]+=|({'|'.join(_SWITCHES)})$", re.ASCII)
_NAME = re.compile(r"[A-Za-z][\w.-]{0,63}", re.ASCII)
_MODEL_HINT = (
    "Write version=NAME or path=FILE.json, then any of :name=KEY, :disable_clip, "
    ":enable_transform and :EXTRACTOR.OPTION=VALUE."
)
_FEATURE_HINT = "Write NAME, or NAME=OPTION=VALUE:OPTION=VALUE; list_extractors gives both."


@attrs.frozen
class Feature:
    """A metric's name, with its options."""

    name: str
    options: dict[str, str] = attrs.field(factory=dict)

    def __str__(self) -> str:
        options = ":".join(f"{key}={value}" for key, value in self.options.items())
        return f"{self.name}={options}" if options else self.name


@attrs.frozen(kw_only=True)
class ModelRequest:
    """A VMAF model, as a caller asked for it."""

    version: str | None = None
    path: str | None = None
    name: str = "vmaf"
    disable_clip: bool = False
    enable_transform: bool = False
    overloads: tuple[Feature, ...] = ()

    def overloaded(self, extractor: str, **options: object) -> "ModelRequest":
        added = Feature(extractor, {key: str(value) for key, value in options.items()})
        return attrs.evolve(self, overloads=(*self.overloads, added))

    def modifiers(self) -> str:
        """Return all of the model's text that follows the version or path."""
        parts = [] if self.name == "vmaf" else [f"name={self.name}"]
        parts += [switch for switch in _SWITCHES if getattr(self, switch)]
        parts += [
            f"{o.name}.{key}={value}" for o in self.overloads for key, value in o.options.items()
        ]
        return "".join(f":{part}" for part in parts)

    def __str__(self) -> str:
        return (f"path={self.path}" if self.path else f"version={self.version}") + self.modifiers()


def parse_model(text: str) -> ModelRequest:
    """Parse a model's `key=value` text, or a bare name or path."""
    if not re.match(r"[\w.]+=", text):
        bare = text.partition(":")[0]
        text = ("path=" if re.search(r"[/\\]|\.json$|^\w$", bare) else "version=") + text
    given = _options(text, "invalid_model", _MODEL_HINT)
    request = ModelRequest(
        version=given.pop("version", None),
        path=given.pop("path", None),
        name=given.pop("name", "vmaf"),
        disable_clip=_switch(given, "disable_clip"),
        enable_transform=_switch(given, "enable_transform"),
    )
    if (request.version is None) == (request.path is None):
        raise ToolError("invalid_model", "`model` needs one of version= and path=", _MODEL_HINT)
    if not _NAME.fullmatch(request.name):
        raise ToolError("invalid_model", "name= takes letters, digits, _, . and -", _MODEL_HINT)
    for key, value in given.items():
        extractor, _, option = key.partition(".")
        if not (option.isidentifier() and extractor.isidentifier()):
            message = f"Unknown model option {key!r}{nearest(key, _MODEL_KEYS)}"
            raise ToolError("invalid_model", message, _MODEL_HINT)
        request = attrs.evolve(
            request, overloads=(*request.overloads, Feature(extractor, {option: value}))
        )
    return request


def parse_feature(text: str) -> Feature:
    name, equals, rest = text.partition("=")
    if not re.fullmatch(r"\w+", name, re.ASCII):
        raise ToolError("invalid_feature", f"{text[:100]!r} is not a feature", _FEATURE_HINT)
    return Feature(name, _options(rest, "invalid_feature", _FEATURE_HINT) if equals else {})


def _options(text: str, code: str, hint: str) -> dict[str, str]:
    options: dict[str, str] = {}
    key = ""
    for part in text.split(":"):
        if key.endswith("path") and not _STARTS_AN_OPTION.match(part):
            options[key] += f":{part}"  # a drive letter, or a colon in a name
            continue
        key, _, value = (f"{part}=true" if part in _SWITCHES else part).partition("=")
        if not value or not re.fullmatch(r"[\w.]+", key, re.ASCII):
            message = f"Expected OPTION=VALUE, not {part[:100]!r}{nearest(part, _SWITCHES)}"
            raise ToolError(code, message, hint)
        if options.setdefault(key, value) != value:
            raise ToolError(code, f"The option {key!r} is given twice", hint)
    return options


def _switch(given: dict[str, str], key: str) -> bool:
    value = given.pop(key, "false")
    if value not in ("true", "false"):
        raise ToolError("invalid_model", f"{key} takes true or false, not {value!r}", _MODEL_HINT)
    return value == "true"
