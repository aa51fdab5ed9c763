"""One variant of an HLS package, with the playlists and the measurements that clauses need."""

from collections.abc import Callable, Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from vmaf_host import open_regular
from vmaf_host_media.api import Member, Playlist, Survey
from vmaf_host_qc.declared import ManifestCheck
from vmaf_host_qc.delivery.encode import Check, Encode
from vmaf_host_scoring.api import Failure

Tag = dict[str, Any]


class _Playlists:
    """The playlists of a package, each read once."""

    def __init__(self, manifest: Path) -> None:
        self.top = Playlist.read(manifest)
        self.child = cache(self.top.child)


class Variant:
    """An encode as its HLS package lists it. A media playlist alone is a variant with no tag."""

    def __init__(self, encode: Encode) -> None:
        playlists = encode.title.shared(_Playlists, encode.manifest)
        self.encode, self.top, self.child = encode, playlists.top, playlists.child
        self.package = encode.title.shared(ManifestCheck, encode.manifest)
        place = list(self.package.renditions).index(encode.rendition)
        tags = self.top.video_variants()
        self.is_listed = bool(tags)
        self.attributes: Tag = tags[place]["stream_info"] if tags else {}
        self.video = self.child(tags[place]["uri"]) if tags else self.top

    def media(self, *kinds: str) -> list[Tag]:
        """Return the package's EXT-X-MEDIA tags of some types."""
        return [each for each in self.top.tags["media"] if each.get("type") in kinds]

    def group(self, kind: str) -> list[Tag]:
        """Return the EXT-X-MEDIA tags of one type that play with this variant."""
        name = str(self.attributes.get(kind.lower().replace("-", "_"))).strip('"')
        return [each for each in self.media(kind) if each.get("group_id") == name]

    def playlists(self, kind: str) -> list[Playlist]:
        return [self.child(each["uri"]) for each in self.group(kind) if "uri" in each]

    @property
    def trick_play(self) -> list[Tag]:
        return [each for each in self.top.tags["iframe_playlists"] if "uri" in each]

    @property
    def survey(self) -> Survey:
        return self.package.survey(self.encode.rendition)

    @cached_property
    def sounds(self) -> list[tuple[Playlist, Survey]]:
        return [(each, self.package.sound(each.stream())) for each in self.playlists("AUDIO")]

    @property
    def timed(self) -> list[tuple[Playlist, Survey]]:
        """Return the video's playlist and those of its sound, each with what it really holds."""
        return [(self.video, self.survey), *self.sounds]


def variant_check(
    find: Callable[[Variant], Iterable[str | Failure]],
    applies: Callable[[Variant], object] = lambda variant: True,
) -> Check:
    """Return a check for clauses, named `hls` and its function's name. A text holds throughout."""
    return Check(
        name=f"hls{find.__name__}",
        find=lambda encode: encode.throughout(find(Variant(encode))),
        applies=lambda encode: encode.manifest_kind == "hls" and applies(Variant(encode)),
        only_in_clauses=True,
    )


def first_bytes(member: Member, count: int) -> bytes:
    piece = member.guarded()
    with open_regular(piece.path) as file:
        file.seek(piece.start)
        return file.read(min(count, piece.size))
