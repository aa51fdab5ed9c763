"""Windows' counterpart of a process group."""

import ctypes
import struct
import sys
from contextlib import ExitStack

_EXTENDED_LIMITS, _KILL_ON_CLOSE = 9, 0x2000
_SET_QUOTA_AND_TERMINATE = 0x0101
_LIMITS = struct.Struct("=16xI124x")
"""The layout is JOBOBJECT_EXTENDED_LIMIT_INFORMATION on 64 bits, with only its flags."""


def enclose(pid: int, closer: ExitStack) -> None:
    """Put a process in a job object. All of it is killed by `closer`, or when we die."""
    if sys.platform == "win32":
        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = kernel.OpenProcess.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        process = ctypes.c_void_p(kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, pid))
        limits = _LIMITS.pack(_KILL_ON_CLOSE)
        kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, len(limits))
        kernel.AssignProcessToJobObject(job, process)
        kernel.CloseHandle(process)
        closer.callback(kernel.CloseHandle, job)
