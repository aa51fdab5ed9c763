"""The libvmaf that PyAV's wheel carries, through ctypes."""

import ctypes as c
import os
import re
import sys
from contextlib import suppress
from functools import cache
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import attrs
import av

from vmaf_host import ToolError

LOG_ERRORS = 1
OUTPUT_XML = 1
PIXEL_FORMATS = {"420": 1, "422": 2, "444": 3}
DISABLE_CLIP, ENABLE_TRANSFORM = 1, 2
EXTRACTOR_NAMES = (
    "adm", "cambi", "ciede", "float_adm", "float_moment", "float_motion", "float_ms_ssim",
    "float_psnr", "float_ssim", "float_vif", "motion", "psnr", "psnr_hvs", "speed_chroma",
    "speed_temporal", "ssim", "vif",
)  # fmt: skip
_OPTION_TYPES = (bool, int, float, str)


class Configuration(c.Structure):
    _fields_ = (
        ("log_level", c.c_int),
        ("n_threads", c.c_uint),
        ("n_subsample", c.c_uint),
        ("cpumask", c.c_uint64),
        ("gpumask", c.c_uint64),
    )


class VmafPicture(c.Structure):
    _fields_ = (
        ("pix_fmt", c.c_int),
        ("bpc", c.c_uint),
        ("w", c.c_uint * 3),
        ("h", c.c_uint * 3),
        ("stride", c.c_ssize_t * 3),
        ("data", c.c_void_p * 3),
        ("ref", c.c_void_p),
        ("priv", c.c_void_p),
    )


class PictureConfiguration(c.Structure):
    _fields_ = (
        ("w", c.c_uint),
        ("h", c.c_uint),
        ("bpc", c.c_uint),
        ("pix_fmt", c.c_int),
        ("pic_cnt", c.c_uint),
    )


class ModelConfiguration(c.Structure):
    _fields_ = (("name", c.c_char_p), ("flags", c.c_uint64))


class CollectionScore(c.Structure):
    _fields_ = (("type", c.c_int), ("values", c.c_double * 4))


class _Default(c.Union):
    _fields_ = (("bool", c.c_bool), ("int", c.c_int), ("float", c.c_double), ("str", c.c_char_p))


class _OptionStruct(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        ("help", c.c_char_p),
        ("alias", c.c_char_p),
        ("offset", c.c_int),
        ("type", c.c_int),
        ("default", _Default),
        ("minimum", c.c_double),
        ("maximum", c.c_double),
        ("flags", c.c_uint64),
    )


class _ExtractorStruct(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        ("callbacks", c.c_void_p * 4),
        ("options", c.POINTER(_OptionStruct)),
        ("private", c.c_void_p),
        ("private_size", c.c_size_t),
        ("flags", c.c_uint64),
        ("provides", c.POINTER(c.c_char_p)),
    )


@attrs.frozen
class Option:
    """One option of an extractor."""

    type: type
    minimum: float
    maximum: float
    default: Any
    tag: str | None
    """The tag stands for the option in the names of columns, if it changes them."""

    def value(self, text: str | None) -> Any:
        """Return the option's value as libvmaf reads it, to six digits. None gives the default."""
        if text is None:
            return self.default.decode() if isinstance(self.default, bytes) else self.default
        if self.type in (bool, str):
            return text == "true" if self.type is bool else text
        return self.type(float(f"{c.c_float(float(text)).value:g}"))

    def suffix(self, text: str) -> str:
        if not self.tag or (value := self.value(text)) == self.value(None):
            return ""
        if self.type is bool:
            return f"_{self.tag}"
        return f"_{self.tag}_{text}" if self.type is str else f"_{self.tag}_{value:g}"


@attrs.frozen
class Extractor:
    """A feature extractor of libvmaf: its options, and the scores that it provides."""

    options: dict[str, Option]
    provides: tuple[str, ...]

    @property
    def columns(self) -> list[str]:
        return list(map(reported_name, self.provides))


@cache
def library_path() -> Path:
    package = Path(av.__file__).parent
    found = [*package.parent.glob("av.libs/libvmaf*"), *package.glob(".dylibs/libvmaf*")]
    if not found:
        raise ToolError(
            "engine_missing",
            f"This build of PyAV ({av.__version__}) carries no libvmaf",
            "Install its wheel: pip install --force-reinstall --only-binary av 'av>=18.1.1,<19'",
        )
    return found[0]


@cache
def library() -> Any:
    loaded = c.CDLL(str(library_path()))
    loaded.vmaf_version.restype = c.c_char_p
    loaded.vmaf_get_feature_extractor_by_name.restype = c.POINTER(_ExtractorStruct)
    if sys.platform == "win32":
        # It opens CAMBI's heatmaps as text, where Windows would put a 13 before every 10.
        for runtime in (c.cdll.msvcrt, c.cdll.ucrtbase):
            runtime._set_fmode(os.O_BINARY)
    return loaded


def narrow(path: Path) -> bytes:
    """Return a path as libvmaf opens it, which on Windows is in the system's code page."""
    if sys.platform == "win32":
        short = c.create_unicode_buffer(32768)
        c.windll.kernel32.GetShortPathNameW(str(path.parent), short, len(short))
        for spelling in (path, Path(short.value or path.parent, path.name)):
            with suppress(UnicodeEncodeError):
                return str(spelling).encode("mbcs")
        message = f"libvmaf cannot open {path}, as the system's code page lacks its letters"
        raise ToolError("invalid_setting", message, "Set TEMP to a folder with a plain name.")
    return bytes(path)


def version() -> str:
    return str(library().vmaf_version().decode())


def embedded_model(name: str) -> bytes | None:
    symbol = f"src_{name.replace('.', '_')}_json"
    try:
        length = c.c_uint.in_dll(library(), f"{symbol}_len").value
    except ValueError:
        return None
    return bytes((c.c_char * length).in_dll(library(), symbol))


@cache
def extractors() -> dict[str, Extractor]:
    """Return the extractors from libvmaf's own tables, as it ignores an unknown option."""
    found = {}
    for name in EXTRACTOR_NAMES:
        if pointer := library().vmaf_get_feature_extractor_by_name(name.encode()):
            table = pointer.contents
            rows = (table.options[row] for row in count()) if table.options else ()
            options = {
                row.name.decode(): Option(
                    kind := _OPTION_TYPES[row.type],
                    row.minimum,
                    row.maximum,
                    getattr(row.default, kind.__name__),
                    (row.alias or row.name).decode() if row.flags & 1 else None,
                )
                for row in takewhile(lambda row: row.name, rows)
            }
            provides = takewhile(bool, (table.provides[row] for row in count()))
            found[name] = Extractor(options, tuple(each.decode() for each in provides))
    return found


@cache
def reported_name(stored: str) -> str:
    """Return the short name that libvmaf gives a metric in its reports."""
    return re.sub(r"^(?:VMAF_(integer_)|[A-Z]\w*?_)feature_(\w+)_score$", r"\1\2", stored)
