"""A pack that misbehaves on request. The tests install its text."""

import ctypes
import faulthandler
import os
import subprocess
import sys
import time
from typing import Literal

import attrs

from vmaf_host import (
    Image,
    InputFile,
    InputFolder,
    OutputFile,
    Reply,
    Tool,
    argument,
    hookimpl,
    hookspec,
    open_regular,
)

print("noise at import")


@attrs.frozen
class Layer:
    file: InputFile


@attrs.frozen(kw_only=True)
class Echo:
    height: int = argument(default=1, minimum=1, maximum=5000)
    ratio: float | None = None
    flag: bool = False
    pixfmt: Literal["420", "444"] = "420"
    text: str | None = None
    numbers: tuple[int, ...] = ()
    file: InputFile | None = None
    folder: InputFolder | None = None
    layers: tuple[Layer, ...] = ()


@attrs.frozen(kw_only=True)
class Act:
    action: str
    output: OutputFile | None = None
    overwrite: bool = False
    size: int = 0
    file: InputFile | None = None
    swap: str = ""


def swap(folder, other):
    """As another user would, after the allowlist has passed a path in the folder."""
    folder.rename(folder.with_suffix(".away"))
    folder.symlink_to(other)


def misbehave(arguments, context):
    match arguments.action:
        case "swap_and_read":
            swap(arguments.file.parent, arguments.swap)
            with open_regular(arguments.file) as file:
                return {"text": file.read().decode()}
        case "swap_and_write":
            with context.write(arguments.output, overwrite=True) as temporary:
                swap(arguments.output.parent, arguments.swap)
                temporary.write_text("new")
        case "noise":
            print("print")
            os.write(1, b"write\n")
            ctypes.CDLL("msvcrt" if os.name == "nt" else None).printf(b"printf")
            return {"read": sys.stdin.read(), "nan": float("nan"), "name": "caf\udce9"}
        case "crash":
            faulthandler._sigsegv()
        case "raise":
            raise KeyError("oops")
        case "hang":
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"])
            with context.write(arguments.output.with_suffix(".big")):
                with context.write(arguments.output) as temporary:
                    temporary.write_text(f"{os.getpid()} {child.pid}")
                if os.name == "nt":  # both hold the GIL
                    ctypes.PyDLL("kernel32").Sleep(120_000)
                ctypes.PyDLL(None).sleep(120)
    return None


def act(arguments, context):
    if reply := misbehave(arguments, context):
        return reply
    match arguments.action:
        case "write" | "write_and_fail":
            with context.write(arguments.output, overwrite=arguments.overwrite) as temporary:
                temporary.write_text("new")
                assert arguments.action == "write"
        case "progress":
            for step in range(1, 4):
                time.sleep(0.12)
                context.progress(step, 3, "counting")
        case "rows":
            return {"rows": ({"n": n} for n in range(arguments.size)), "count": arguments.size}
        case "blob":
            return {"blob": "x" * arguments.size, "count": arguments.size}
        case "image":
            return Reply({}, (Image(b"picture"),))
        case "nested":
            return context.call("echo", {"file": __file__} if arguments.size else {"height": "7"})
        case "hook":
            return {"answers": context.call_hook("probe__greet", name="you")}
    return {"pid": os.getpid(), "cores": context.cores}


class Hooks:
    @hookspec
    def probe__greet(self, name):
        pass


@hookimpl
def vmaf_host_hookspecs():
    return Hooks


@hookimpl
def vmaf_host_tools():
    def echo(arguments, context):
        return attrs.asdict(arguments)

    return [
        Tool(name="echo", description="Echo.", arguments=Echo, run=echo, light=True),
        Tool(
            name="act", description="Act.", arguments=Act, run=act, bulky={"rows": "Ask for fewer."}
        ),
    ]
