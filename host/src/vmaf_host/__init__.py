"""The pack API. Every other module of this package, except `testing`, is private."""

from vmaf_host._addresses import is_loopback, split_address
from vmaf_host._cache import Cache
from vmaf_host._context import Context, Tool, call_tool
from vmaf_host._declarations import (
    APP_TYPE,
    Check,
    ClientFilter,
    Image,
    Progress,
    Prompt,
    Reply,
    Request,
    Resource,
    Route,
    Runner,
)
from vmaf_host._envelope import MAX_IMAGE_BYTES
from vmaf_host._errors import StartError, ToolError, nearest
from vmaf_host._fields import (
    Flag,
    InputFile,
    InputFolder,
    InputSource,
    OutputFile,
    OutputFolder,
    argument,
)
from vmaf_host._files import trim_folder
from vmaf_host._flags import Flags, finite_number
from vmaf_host._guard import Guard
from vmaf_host._hooks import API_VERSION
from vmaf_host._host import Host
from vmaf_host._journal import Journal
from vmaf_host._leftovers import temporary_path
from vmaf_host._plugins import hookimpl, hookspec
from vmaf_host._reading import open_regular
from vmaf_host._settings import Access, Settings
from vmaf_host._tables import CsvHeader, csv_headers
from vmaf_host._terminal import Command, Terminal
from vmaf_host._transports import Serving, Transport
from vmaf_host._variables import variable

__all__ = [
    "API_VERSION",
    "APP_TYPE",
    "MAX_IMAGE_BYTES",
    "Access",
    "Cache",
    "Check",
    "ClientFilter",
    "Command",
    "Context",
    "CsvHeader",
    "Flag",
    "Flags",
    "Guard",
    "Host",
    "Image",
    "InputFile",
    "InputFolder",
    "InputSource",
    "Journal",
    "OutputFile",
    "OutputFolder",
    "Progress",
    "Prompt",
    "Reply",
    "Request",
    "Resource",
    "Route",
    "Runner",
    "Serving",
    "Settings",
    "StartError",
    "Terminal",
    "Tool",
    "ToolError",
    "Transport",
    "argument",
    "call_tool",
    "csv_headers",
    "finite_number",
    "hookimpl",
    "hookspec",
    "is_loopback",
    "nearest",
    "open_regular",
    "split_address",
    "temporary_path",
    "trim_folder",
    "variable",
]
