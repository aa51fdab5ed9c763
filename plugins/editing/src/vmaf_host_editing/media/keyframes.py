"""A picture from the middle of each scene."""

import io
from collections.abc import Sequence
from fractions import Fraction

import attrs
from PIL.Image import Image as Picture

from vmaf_host import MAX_IMAGE_BYTES, Image
from vmaf_host_editing.analysis.scenes import Scene
from vmaf_host_editing.media.footage import Footage, FrameFormat, even, working_colour
from vmaf_host_editing.media.pictures import to_image
from vmaf_host_media.api import unconvertible_tag

_LONG_SIDE = 768


def keyframe(scene: Scene, footage: Footage, budget: int = MAX_IMAGE_BYTES) -> Image:
    facts, middle = scene.analysis.facts, (scene.start + scene.end) / 2
    scale = min(1, _LONG_SIDE / max(facts.width, facts.height))
    size = even(facts.width * scale), even(facts.height * scale)
    if unconvertible_tag(facts.colour, working_colour(facts.colour)):
        # A matrix that is not linear: BT.2020's is near enough to look at.
        facts = attrs.evolve(facts, colour=attrs.evolve(facts.colour, matrix="bt2020"))
    analysis, colour = attrs.evolve(scene.analysis, facts=facts), working_colour(facts.colour)
    moment = attrs.evolve(scene, analysis=analysis, start=middle, end=middle + 0.001)
    (frame,) = footage.clip(
        moment, FrameFormat(*size, Fraction(1000), colour.on_screen())
    ).pictures()
    return _within(to_image(frame, colour.matrix), budget)


def keyframes(scenes: Sequence[Scene], threads: int) -> tuple[Image, ...]:
    with Footage(threads) as footage:
        return tuple(keyframe(each, footage, MAX_IMAGE_BYTES // len(scenes)) for each in scenes)


def _within(picture: Picture, budget: int) -> Image:
    while True:
        for kind, quality in (("png", 0), ("jpeg", 85), ("jpeg", 65), ("jpeg", 45)):
            picture.save(file := io.BytesIO(), kind, quality=quality)
            if file.tell() <= budget:
                return Image(file.getvalue(), f"image/{kind}")
        picture = picture.resize((max(1, picture.width * 3 // 4), max(1, picture.height * 3 // 4)))
