"""What other packs may build on. Importing it loads PyAV, so do that inside a tool.

Nothing here checks the allowlist for a video: pass only paths that the guard has passed.
"""

from vmaf_host_media.bitstream.facts import Bitstream, level_of
from vmaf_host_media.bitstream.layout import CONTAINERS
from vmaf_host_media.bitstream.mp4 import Mp4Box, boxes_in
from vmaf_host_media.container import ByteRange, Piece, Sound, first_video_stream, open_container
from vmaf_host_media.folders import FolderEntry, search_folder
from vmaf_host_media.geometry import DEPTHS, Geometry
from vmaf_host_media.identity import (
    changed_while_read,
    code_digest,
    code_identity,
    content_stamp,
    fingerprint,
    fingerprints,
    identity,
    module_digest,
)
from vmaf_host_media.offers import collect_from_hook, pack_fault
from vmaf_host_media.packages.dash import read_mpd
from vmaf_host_media.packages.hls import Playlist
from vmaf_host_media.packages.manifest import Member, Rendition, Stream, guarded
from vmaf_host_media.packages.reader import is_manifest, members_of, renditions_of, split_name
from vmaf_host_media.packages.survey import UNKNOWN_CODEC, Coding, Survey, survey
from vmaf_host_media.packages.texts import SUBTITLE_SUFFIXES, cues_in_file
from vmaf_host_media.pictures.area import View, area_of, cropped_view, find_picture
from vmaf_host_media.pictures.arrays import ArrayVideo
from vmaf_host_media.pictures.canvas import is_same_shape
from vmaf_host_media.pictures.colour import (
    CURVES,
    HDR_CURVES,
    HLG_PEAK,
    MATRICES,
    PRIMARIES,
    WHITE,
    Colour,
    Samples,
    converted,
    gamut_map,
    hlg_scene_light,
    light_of,
    signal_of,
    to_rgb,
    unconvertible_tag,
    usual_matrix,
)
from vmaf_host_media.pictures.combing import field_order, is_combed
from vmaf_host_media.pictures.conversion import Box, Conformed, Conversion
from vmaf_host_media.pictures.describe import channels_in
from vmaf_host_media.pictures.encoded import EncodedVideo
from vmaf_host_media.pictures.fields import (
    FIELD_RUN,
    fields_at,
    fields_of,
    has_fields,
    unstated_fields,
)
from vmaf_host_media.pictures.filters import buffer_for, graph_of
from vmaf_host_media.pictures.guess import (
    doubt_about,
    geometry_hint,
    is_encoded,
    is_y4m,
    likely_geometries,
    refuse_if_not_raw,
)
from vmaf_host_media.pictures.header import service_tags
from vmaf_host_media.pictures.icc import Profile
from vmaf_host_media.pictures.light import SITINGS, Light, open_still
from vmaf_host_media.pictures.raw import RawVideo
from vmaf_host_media.pictures.recolouring import Recolouring, scaling_filter
from vmaf_host_media.pictures.sample import encode_sample, sample_frames
from vmaf_host_media.pictures.seeking import SeekFailed
from vmaf_host_media.pictures.sequence import at_rate, is_sequence, sequences_among
from vmaf_host_media.pictures.side_data import side_data
from vmaf_host_media.pictures.signatures import (
    BLANK,
    COLUMNS,
    LEVEL,
    ROWS,
    SIZE,
    UNRELATED,
    Signatures,
    Vectors,
    cell_edges,
    close_up,
    distances,
    normalised,
    signature,
)
from vmaf_host_media.pictures.stream import StreamedVideo
from vmaf_host_media.pictures.video import (
    ASSUMED_RATE,
    DecodedFrame,
    Frame,
    Frames,
    Plane,
    Times,
    Video,
    VideoInfo,
    durations_of,
    last_hold,
    least_hold,
    picture_of,
    planar_geometry,
    plane_of,
    rotated_size,
    spread_frames,
)
from vmaf_host_media.presentation.comparing import Difference
from vmaf_host_media.presentation.contents import Chapter, Contents, read_contents
from vmaf_host_media.presentation.extras import (
    CAPTIONS,
    EXTRAS,
    PictureFacts,
    picture_facts,
    uses_alpha,
)
from vmaf_host_media.presentation.model import (
    Presentation,
    contents_of,
    differences,
    present,
    presentation_of,
    with_bitstream,
)
from vmaf_host_media.presentation.track import (
    LONGEST_PRIMING,
    SAME_CUE_TIME,
    Track,
    base_language,
    language_tag,
    lowered,
    other_cues,
    paired,
    track_differences,
)
from vmaf_host_media.presentation.wording import describe_difference
from vmaf_host_media.raw_side import RAW_SUFFIXES
from vmaf_host_media.shots import Scan, find_shots, scan, shots_by_keyframes
from vmaf_host_media.sound.channels import MonoJoiner, layout_of, usual_layout
from vmaf_host_media.sound.decoding import Resampler, SoundDecoder
from vmaf_host_media.source import (
    Source,
    SourceReader,
    is_plain,
    own_readers,
    reader_of,
    video_suffixes,
)
from vmaf_host_media.subtitles import TEXT_SUBTITLES, Cue, ass_header, cues_in, text_of
from vmaf_host_media.tracks import timed_packets

__all__ = [
    "ASSUMED_RATE",
    "BLANK",
    "CAPTIONS",
    "COLUMNS",
    "CONTAINERS",
    "CURVES",
    "DEPTHS",
    "EXTRAS",
    "FIELD_RUN",
    "HDR_CURVES",
    "HLG_PEAK",
    "LEVEL",
    "LONGEST_PRIMING",
    "MATRICES",
    "PRIMARIES",
    "RAW_SUFFIXES",
    "ROWS",
    "SAME_CUE_TIME",
    "SITINGS",
    "SIZE",
    "SUBTITLE_SUFFIXES",
    "TEXT_SUBTITLES",
    "UNKNOWN_CODEC",
    "UNRELATED",
    "WHITE",
    "ArrayVideo",
    "Bitstream",
    "Box",
    "ByteRange",
    "Chapter",
    "Coding",
    "Colour",
    "Conformed",
    "Contents",
    "Conversion",
    "Cue",
    "DecodedFrame",
    "Difference",
    "EncodedVideo",
    "FolderEntry",
    "Frame",
    "Frames",
    "Geometry",
    "Light",
    "Member",
    "MonoJoiner",
    "Mp4Box",
    "PictureFacts",
    "Piece",
    "Plane",
    "Playlist",
    "Presentation",
    "Profile",
    "RawVideo",
    "Recolouring",
    "Rendition",
    "Resampler",
    "Samples",
    "Scan",
    "SeekFailed",
    "Signatures",
    "Sound",
    "SoundDecoder",
    "Source",
    "SourceReader",
    "Stream",
    "StreamedVideo",
    "Survey",
    "Times",
    "Track",
    "Vectors",
    "Video",
    "VideoInfo",
    "View",
    "area_of",
    "ass_header",
    "at_rate",
    "base_language",
    "boxes_in",
    "buffer_for",
    "cell_edges",
    "changed_while_read",
    "channels_in",
    "close_up",
    "code_digest",
    "code_identity",
    "collect_from_hook",
    "content_stamp",
    "contents_of",
    "converted",
    "cropped_view",
    "cues_in",
    "cues_in_file",
    "describe_difference",
    "differences",
    "distances",
    "doubt_about",
    "durations_of",
    "encode_sample",
    "field_order",
    "fields_at",
    "fields_of",
    "find_picture",
    "find_shots",
    "fingerprint",
    "fingerprints",
    "first_video_stream",
    "gamut_map",
    "geometry_hint",
    "graph_of",
    "guarded",
    "has_fields",
    "hlg_scene_light",
    "identity",
    "is_combed",
    "is_encoded",
    "is_manifest",
    "is_plain",
    "is_same_shape",
    "is_sequence",
    "is_y4m",
    "language_tag",
    "last_hold",
    "layout_of",
    "least_hold",
    "level_of",
    "light_of",
    "likely_geometries",
    "lowered",
    "members_of",
    "module_digest",
    "normalised",
    "open_container",
    "open_still",
    "other_cues",
    "own_readers",
    "pack_fault",
    "paired",
    "picture_facts",
    "picture_of",
    "planar_geometry",
    "plane_of",
    "present",
    "presentation_of",
    "read_contents",
    "read_mpd",
    "reader_of",
    "refuse_if_not_raw",
    "renditions_of",
    "rotated_size",
    "sample_frames",
    "scaling_filter",
    "scan",
    "search_folder",
    "sequences_among",
    "service_tags",
    "shots_by_keyframes",
    "side_data",
    "signal_of",
    "signature",
    "split_name",
    "spread_frames",
    "survey",
    "text_of",
    "timed_packets",
    "to_rgb",
    "track_differences",
    "unconvertible_tag",
    "unstated_fields",
    "uses_alpha",
    "usual_layout",
    "usual_matrix",
    "video_suffixes",
    "with_bitstream",
]
