"""The transcript drawn over the picture, a few words at a time."""

import math
import unicodedata
from bisect import bisect
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

import attrs
import av
from PIL import Image, ImageDraw

from vmaf_host_editing.analysis.store import Word
from vmaf_host_editing.media.clip import Clip
from vmaf_host_editing.media.pictures import Change
from vmaf_host_editing.plans import shape
from vmaf_host_editing.plans.assets import Assets
from vmaf_host_editing.plans.fonts import Font, font_for
from vmaf_host_editing.plans.overlays import Overlay
from vmaf_host_editing.plans.review import Review
from vmaf_host_editing.plans.speech import spoken
from vmaf_host_editing.plans.titles import kept_inside, largest_fit

Cue = Sequence[Word]

_LONGEST_PAUSE = 1.0
_SENTENCE_ENDS = tuple(".!?\u2026\u3002\uff01\uff1f")
_HEIGHTS = {"top": 0.12, "center": 0.5, "bottom": 0.85}
_BOX = (0, 0, 0, 160)
_BORDERS = {"boxed": 0.04, "outline": 0.09, "clean": 0.03, "karaoke": 0.07}
"""Each style's border is a share of the font's size."""


def subtitles(
    op: shape.Subtitles, clip: Clip, first: int, assets: Assets, review: Review
) -> Change:
    """Return the change that draws subtitles, in a window that starts at frame `first`."""
    cues = list(_cues(spoken(clip, review), op))
    words = [(cue, n) for cue in cues for n in range(len(cue))]
    starts = [cue[n].start for cue, n in words]
    font = font_for(op, "".join(cue[n].text for cue, n in words), assets, review)
    wanted = op.font_size or max(10, round(op.font_scale * min(clip.width, clip.height)))
    # One size for all cues: that at which the most demanding one fits.
    size = wanted
    for cue in cues:
        _, size = largest_fit(partial(_drawn, op, clip, font, cue, 0), size)
    if size != wanted:
        review.warn("text_fitted", f"The text of {review.location} fits only at font_size {size}.")

    @lru_cache(maxsize=1)
    def overlay(index: int) -> Overlay:
        image = _drawn(op, clip, font, *words[index], size)
        assert image
        position = op.position or (0.5, _HEIGHTS[op.region])
        return Overlay(image, kept_inside(image, position, op.anchor or "center", clip), clip)

    def subtitled(frame: av.VideoFrame, number: int) -> av.VideoFrame:
        now = float((first + number + 0.5) / clip.rate)
        index = bisect(starts, now) - 1
        return frame if index < 0 or now >= words[index][0][-1].end else overlay(index)(frame, 0)

    return subtitled


def _cues(words: Sequence[Word], op: shape.Subtitles) -> Iterator[Cue]:
    cue: list[Word] = []
    for word in words:
        space = " " if word.text[0].isspace() else ""
        text = unicodedata.normalize("NFC", space + word.text.strip())
        is_new_sentence = not cue or cue[-1].text.endswith(_SENTENCE_ENDS)
        if is_new_sentence and op.capitalize:
            at = next((n for n, letter in enumerate(text) if letter.isalnum()), 0)
            text = text[:at] + text[at].upper() + text[at + 1 :]
        is_full = len(cue) == op.max_words_per_cue
        if cue and (is_new_sentence or is_full or word.start - cue[-1].end > _LONGEST_PAUSE):
            yield cue
            cue = []
        cue.append(attrs.evolve(word, text=text))
    if cue:
        yield cue


def _drawn(
    op: shape.Subtitles, clip: Clip, face: Font, cue: Cue, active: int, size: int
) -> Image.Image | None:
    """Draw a cue with one word highlighted, or return None if it does not fit the frame.

    Its box is the same whichever word that is.
    """
    growth = op.highlight_size_multiplier or (1.2 if op.style == "karaoke" else 1)
    font, large = (face.font_variant(size=round(size * each)) for each in (1, growth))
    border = op.font_border_size
    border = max(1, round(_BORDERS[op.style] * size)) if border is None else border
    padding = border + (size // 4 if op.background_padding is None else op.background_padding)
    lines: list[list[int]] = [[]]
    room = (op.box_width or (0.6 if clip.width > clip.height else 0.9)) * clip.width

    def advances(line: list[int], grown: int) -> list[float]:
        return [(large if n == grown else font).getlength(text_in(line, n)) for n in line]

    def text_in(line: list[int], n: int) -> str:
        return cue[n].text.lstrip() if n == line[0] else cue[n].text

    def widest(line: list[int]) -> float:
        return max(sum(advances(line, grown)) for grown in line)

    for n in range(len(cue)):
        if lines[-1] and widest([*lines[-1], n]) > room:
            lines.append([])
        lines[-1].append(n)
    ascent, descent = large.getmetrics()
    width = math.ceil(max(map(widest, lines))) + 2 * padding
    height = len(lines) * (ascent + descent) + 2 * padding
    if width > clip.width or height > clip.height:
        return None
    letters = Image.new("RGBA", (width, height))
    pen = ImageDraw.Draw(letters)
    for row, line in enumerate(lines):
        x = (width - sum(advances(line, active))) / 2
        y = padding + row * (ascent + descent) + ascent
        for n, advance in zip(line, advances(line, active), strict=True):
            lit = op.highlight_color or (255, 214, 64), large
            ink, own = lit if n == active else (op.text_color or (255, 255, 255), font)
            stroke = {"stroke_width": border, "stroke_fill": "black"}
            pen.text((x, y), text_in(line, n), ink, own, "ls", **stroke)  # type: ignore[arg-type]
            x += advance
    box = op.background_color
    if box == "auto":
        box = _BOX if op.style == "boxed" else None
    return Image.alpha_composite(Image.new("RGBA", letters.size, box or 0), letters)
