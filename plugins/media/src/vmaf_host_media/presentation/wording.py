"""A difference in plain words."""

from typing import Any

from vmaf_host_media.presentation.comparing import Difference

_SUBJECTS = {
    "seconds": "length",
    "frame_times": "timeline",
    "depth": "bit depth",
    "light_levels": "MaxCLL/MaxFALL",
    "chroma": "chroma format",
    "span": "sound",
}
_SCANS = {"tff": "interlaced, top field first", "bff": "interlaced, bottom field first"}


def describe_difference(difference: Difference) -> str:
    """Return a clause with both values, such as "its shape is 3.56:1, and the master's 1.78:1"."""
    track, name = difference.track, difference.kind
    if track and name == track.kind:
        return (
            f"the master's {track} is missing" if difference.master else f"it has an extra {track}"
        )
    name = name.removeprefix(f"{track.kind}_") if track else name
    subject = _SUBJECTS.get(name, name.replace("_", " "))
    subject = f"the {subject} of the {track}" if track else f"its {subject}"
    master, copy = (_value(name, each) for each in (difference.master, difference.copy))
    verb = "are" if name in ("flags", "primaries", "light_levels") else "is"
    return f"{subject} {verb} {copy}, and the master's {verb} {master}"


def _value(name: str, value: Any) -> str:
    if value is None or isinstance(value, bool):
        return "there" if value else "absent"
    match name:
        case "shape":
            return f"{value:.2f}:1"
        case "size":
            return f"{value[0]}x{value[1]}"
        case "light_levels":
            return f"{value[0]}/{value[1]}"
        case "seconds":
            return f"{value:.2f} s"
        case "span":
            return f"from {value[0]:.2f} s to {value[1]:.2f} s"
        case "frame_times":
            return f"{len(value)} frames, the last at {value[-1]:.3f} s"
        case "scan":
            return _SCANS.get(value, value)
        case "flags":
            return ", ".join(str(each.name) for each in value) or "none"
    return str(value)[:80]
