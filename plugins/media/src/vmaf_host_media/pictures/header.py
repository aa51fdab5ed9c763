"""What a container states that PyAV shows only in FFmpeg's own description of the file."""

import re
import threading
from collections.abc import Callable

import attrs
import av
import av.logging
from av.container import Container
from av.stream import Stream

from vmaf_host_media.pictures.filters import buffer_for, graph_of

_SITING = re.compile(r"[( ](left|center|topleft|top|bottomleft|bottom)\), \d+x\d+")
_CROP = re.compile(r"^ +Frame Cropping: (\d+)/(\d+)/(\d+)/(\d+)$", re.MULTILINE | re.IGNORECASE)
_DOLBY_VISION = re.compile(r"DOVI configuration .*?profile: (\d+).*?compatibility id: (\d+)")
_SERVICE = re.compile(r"^ {6}(service_name|service_provider) *: (.+)$", re.MULTILINE)
_PLACEHOLDER = re.compile(r"Service\d\d|FFmpeg|Libav")
_logging = threading.Lock()


@attrs.frozen
class Header:
    """The siting of a stream's chroma, and its crop: left, right, top and bottom."""

    chroma_siting: str | None = None
    crop: tuple[int, ...] = ()
    dolby_vision: str | None = None

    def cropper(self) -> Callable[[av.VideoFrame], av.VideoFrame]:
        """Return a function that crops to whole chroma samples, as FFmpeg's own programs do."""
        graphs: dict[object, av.filter.Graph] = {}

        def cut(picture: av.VideoFrame) -> av.VideoFrame:
            left, right, top, bottom = self.crop
            size = picture.width - left - right, picture.height - top - bottom
            if min(size) < 2:
                return picture  # a stream that has shrunk since its header
            source = f"{buffer_for(picture)}:time_base={picture.time_base or 1}"
            if source not in graphs:
                graphs[source] = graph_of(source, f"crop={size[0]}:{size[1]}:{left}:{top}")
            graphs[source].vpush(picture)
            return graphs[source].vpull()

        return cut if self.crop else lambda picture: picture


def read_header(stream: av.VideoStream) -> Header:
    text = _description(stream.container)
    own = re.search(rf"^ +Stream #0:{stream.index}\D(.*?)(?=^ +Stream #|\Z)", text, re.M | re.S)
    section = own[1] if own else ""
    siting = _SITING.search(section)
    crop = _CROP.search(section)
    dolby = _DOLBY_VISION.search(section)
    edges = tuple(map(int, crop.groups())) if crop else ()
    profile = ".".join(dolby.groups()) if dolby else None
    return Header(siting[1] if siting else None, edges if any(edges) else (), profile)


def service_tags(stream: Stream) -> dict[str, str]:
    """Return the name and provider of a stream's MPEG-TS programme, unless a muxer made them up."""
    for programme in re.split(r"(?m)^  (?:No )?Program\b", _description(stream.container))[1:]:
        if re.search(rf"^ +Stream #0:{stream.index}\D", programme, re.M):
            return {k: v for k, v in _SERVICE.findall(programme) if not _PLACEHOLDER.fullmatch(v)}
    return {}


def _description(container: Container) -> str:
    with _logging:
        level = av.logging.get_level()
        av.logging.set_level(av.logging.INFO)
        av.logging.set_libav_level(av.logging.VERBOSE)
        try:
            return str(container.dumps_format())  # type: ignore[attr-defined]
        finally:
            av.logging.set_libav_level(av.logging.INFO)
            av.logging.set_level(level)
