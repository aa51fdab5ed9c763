"""What a decoded frame carries beside its samples."""

import ctypes
import gc

import av
from av.dictionary import Dictionary


def side_data(frame: av.VideoFrame, *kinds: str) -> dict[str, bytes]:
    """Return a frame's side data of the given kinds, by FFmpeg's names for them.

    Never use `frame.side_data` itself.
    """
    try:
        entries = dict(frame.side_data)
    except ValueError:  # a kind that PyAV has no name for
        return {}
    # PyAV frees an entry's labels, such as the name of a PNG's ICC profile, and then the frame
    # frees them again. So its handle on them must never die.
    for each in gc.get_referents(*entries.values()):
        if isinstance(each, Dictionary) and len(each):
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(each))
    return {key.name: bytes(each) for key, each in entries.items() if key.name in kinds}
