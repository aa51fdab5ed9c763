"""What the viewer pack hands to the host. It imports no video library."""

from collections.abc import Iterable

from vmaf_host import APP_TYPE, Command, Resource, Tool, hookimpl
from vmaf_host_viewer.arguments import ViewerData
from vmaf_host_viewer.command import command

VMAF_HOST_API = 1


@hookimpl
def vmaf_host_tools() -> Iterable[Tool]:
    return [
        Tool(
            name="viewer_data",
            description="Only for the viewer App, which gets its frames here. Do not call it.",
            arguments=ViewerData,
            run="vmaf_host_viewer.tool:viewer_data",
            light=True,
            app_only=True,
        )
    ]


@hookimpl
def vmaf_host_resources() -> Iterable[Resource]:
    def read() -> str:
        from vmaf_host_viewer.page import page

        return page({"source": "app"})

    return [
        Resource(
            uri="ui://vmaf-host/viewer",
            name="viewer",
            description="The App that flips between a reference and its encodes",
            read=read,
            mime_type=APP_TYPE,
            app_of=("compare_encodes", "view_frame"),
        )
    ]


@hookimpl
def vmaf_host_commands() -> Iterable[Command]:
    return [command()]
