"""The specifications that come with the pack. This imports no video library."""

from importlib.resources import files

from vmaf_host import ToolError, nearest

_FOLDER = files(__package__) / "files"


def shipped_names() -> list[str]:
    return sorted(each.name.removesuffix(".toml") for each in _FOLDER.iterdir())


def shipped_text(name: str) -> str:
    """Return the rules file of a specification, whose name may be in any case."""
    names, wanted = shipped_names(), name.strip().lower().replace("_", "-")
    if wanted not in names:
        message = f"There is no specification {name[:60]!r}{nearest(wanted, names)}"
        hint = f"There are {', '.join(names)}. Give your own as a path that ends in .toml."
        raise ToolError("invalid_rule", message, hint)
    return (_FOLDER / f"{wanted}.toml").read_text("utf-8")
