"""What a picture's first header says of it, in each codec that has B-frames."""

import re
from collections.abc import Iterator

import attrs

_START_CODE = re.compile(rb"\0\0\x01")
_HEADER_BYTES = 64
_H264_SLICES, _H264_IDR, _H264_SEI, _H264_PPS = (1, 2, 5), 5, 6, 8
_H264_SPS, _H264_HIGH, _RECOVERY_POINT, H264_LEVEL_1B = 7, 100, 6, 9
_HEVC_IRAP, _HEVC_IDR, _HEVC_RASL, _HEVC_SPS, _HEVC_PPS = range(16, 24), (19, 20), (8, 9), 33, 34


@attrs.frozen
class Picture:
    """The way in which one packet's picture is coded."""

    is_b_frame: bool = False
    is_idr: bool = False
    """Nothing after this picture refers to anything before it."""
    opens_gop: bool = False
    """Some picture that follows a keyframe refers to one before that keyframe."""
    is_false_keyframe: bool = False
    """FFmpeg takes this I-frame for a keyframe, though its encoder did not make it one."""


class _Bits:
    """The bits of a header, without the bytes that keep it from imitating a start code."""

    def __init__(self, data: bytes) -> None:
        self._bits = "".join(f"{byte:08b}" for byte in data.replace(b"\0\0\3", b"\0\0"))
        self._place = 0

    def take(self, count: int) -> int:
        self._place += count
        return int(self._bits[self._place - count : self._place] or "0", 2)

    def golomb(self) -> int:
        zeros = max(0, self._bits.find("1", self._place) - self._place)
        return self.take(2 * zeros + 1) - 1


def nal_units(data: bytes, length_bytes: int) -> Iterator[bytes]:
    """Yield the first bytes of each NAL unit. With `length_bytes` 0, start codes part them."""
    if not length_bytes:
        found = (data[e.end() : e.end() + _HEADER_BYTES] for e in _START_CODE.finditer(data))
        yield from filter(None, found)
        return
    place = 0
    while (start := place + length_bytes) < len(data):
        place = start + int.from_bytes(data[place:start])
        yield data[start : start + _HEADER_BYTES]


class PictureReader:
    """A reader of one stream's packets. This one is for codecs whose keyframes all stand alone."""

    tier: str | None = None
    cabac: bool | None = None
    level_code: int | None = None
    """This replaces the number that FFmpeg gives for the level."""
    knows_b_frames = False

    def picture(self, data: bytes, is_keyframe: bool) -> Picture:
        return Picture(is_idr=is_keyframe)


class _H264Reader(PictureReader):
    knows_b_frames = True

    def __init__(self, extradata: bytes) -> None:
        self._length_bytes, self._has_idr = 0, False
        if extradata[:1] == b"\x01" and len(extradata) > 6:
            self._read_level(extradata[1:4])
            self._length_bytes, place = (extradata[4] & 3) + 1, 6
            for _ in range(extradata[5] & 31):
                place += 2 + int.from_bytes(extradata[place : place + 2])
            units = nal_units(extradata[place + 1 :], 2)
        else:
            units = nal_units(extradata, 0)
        self._read(units, False)

    def picture(self, data: bytes, is_keyframe: bool) -> Picture:
        return self._read(nal_units(data, self._length_bytes), is_keyframe)

    def _read_level(self, stated: bytes) -> None:
        # Below the High profile, level 1b is written as 1.1 with a constraint flag.
        if stated[2:] == b"\x0b" and stated[0] < _H264_HIGH and stated[1] & 0x10:
            self.level_code = H264_LEVEL_1B

    def _read(self, units: Iterator[bytes], is_keyframe: bool) -> Picture:
        recovers = False
        for unit in units:
            kind = unit[0] & 31
            if kind == _H264_SEI:
                recovers |= _RECOVERY_POINT in _message_types(unit[1:])
            elif kind == _H264_SPS:
                self._read_level(unit[1:4])
            elif kind == _H264_PPS:
                bits = _Bits(unit[1:8])
                bits.golomb(), bits.golomb()
                self.cabac = bool(bits.take(1)) and self.cabac is not False
            elif kind in _H264_SLICES:
                bits = _Bits(unit[1:8])
                bits.golomb()
                is_idr = kind == _H264_IDR
                self._has_idr |= is_idr
                is_false = is_keyframe and self._has_idr and not (is_idr or recovers)
                opens = is_keyframe and not (is_idr or is_false)
                return Picture(bits.golomb() % 5 == 1, is_idr, opens, is_false)
        return Picture()


def _message_types(messages: bytes) -> Iterator[int]:
    """Yield the types of the short SEI messages with which a unit begins."""
    messages, place = messages.replace(b"\0\0\3", b"\0\0"), 0
    while place + 1 < len(messages):
        yield messages[place]
        place += 2 + messages[place + 1]


class _HevcReader(PictureReader):
    knows_b_frames = True

    def __init__(self, extradata: bytes) -> None:
        self._length_bytes, self._extra_bits = 0, 0
        if extradata[:1] == b"\x01" and len(extradata) > 22:
            self._length_bytes = (extradata[21] & 3) + 1
            self.tier = _tier(extradata[1] >> 5 & 1)
            self._read(self._parameter_sets(extradata))
        else:
            self._read(nal_units(extradata, 0))

    def picture(self, data: bytes, is_keyframe: bool) -> Picture:
        return self._read(nal_units(data, self._length_bytes))

    @staticmethod
    def _parameter_sets(record: bytes) -> Iterator[bytes]:
        place = 23
        for _ in range(record[22]):
            count, place = int.from_bytes(record[place + 1 : place + 3]), place + 3
            for _ in range(count):
                if place + 2 >= len(record):
                    return
                yield record[place + 2 : place + 2 + _HEADER_BYTES]
                place += 2 + int.from_bytes(record[place : place + 2])

    def _read(self, units: Iterator[bytes]) -> Picture:
        for unit in units:
            kind = unit[0] >> 1 & 63
            if kind == _HEVC_SPS and len(unit) > 3:
                self.tier = self.tier or _tier(unit[3] >> 5 & 1)
            elif kind == _HEVC_PPS:
                bits = _Bits(unit[2:10])
                bits.golomb(), bits.golomb(), bits.take(2)
                self._extra_bits = bits.take(3)
            elif kind < _HEVC_IRAP.stop:
                bits = _Bits(unit[2:10])
                bits.take(2 if kind in _HEVC_IRAP else 1), bits.golomb()
                bits.take(self._extra_bits)
                return Picture(bits.golomb() == 0, kind in _HEVC_IDR, kind in _HEVC_RASL)
        return Picture()


class _Mpeg2Reader(PictureReader):
    knows_b_frames = True

    def __init__(self) -> None:
        self._is_closed, self._follows_keyframe = False, False

    def picture(self, data: bytes, is_keyframe: bool) -> Picture:
        for unit in nal_units(data, 0):
            if unit[0] == 0xB8 and len(unit) > 4:
                self._is_closed = bool(unit[4] & 0x40)
            elif unit[0] == 0 and len(unit) > 2:
                return self._picture(unit[2] >> 3 & 7 == 3, is_keyframe)
        return Picture()

    def _picture(self, is_b_frame: bool, is_keyframe: bool) -> Picture:
        opens = is_b_frame and self._follows_keyframe and not self._is_closed
        self._follows_keyframe = is_keyframe
        return Picture(is_b_frame, is_keyframe and self._is_closed, opens)


class _Mpeg4Reader(_Mpeg2Reader):
    def picture(self, data: bytes, is_keyframe: bool) -> Picture:
        for unit in nal_units(data, 0):
            if unit[0] == 0xB3 and len(unit) > 3:
                self._is_closed = bool(unit[3] & 0x20)
            elif unit[0] == 0xB6 and len(unit) > 1:
                return self._picture(unit[1] >> 6 == 2, is_keyframe)
        return Picture()


def picture_reader(codec: str, extradata: bytes) -> PictureReader:
    match codec:
        case "h264":
            return _H264Reader(extradata)
        case "hevc":
            return _HevcReader(extradata)
        case "mpeg1video" | "mpeg2video":
            return _Mpeg2Reader()
        case "mpeg4":
            return _Mpeg4Reader()
    reader = PictureReader()
    if codec == "av1" and extradata[:1] == b"\x81" and len(extradata) > 2:
        reader.tier = _tier(extradata[2] >> 7)
    return reader


def _tier(flag: int) -> str:
    return "High" if flag else "Main"
