"""Properties of the pairing, over seeded edits of real encodes."""

import random
from functools import cache

import numpy as np
import pytest

from support.media import X264, judge, mean
from support.server import first_only
from vmaf_host_scoring.alignment.content import by_content
from vmaf_host_scoring.alignment.track import SIGNED, Track
from vmaf_host_scoring.media.encoded import EncodedVideo
from vmaf_host_scoring.media.signatures import signature

STILL = "trim=end_frame=1,loop=59:1,setpts=N/FRAME_RATE/TB"
CONTENT = {
    "moving": "null",
    "static": STILL,
    "grainy": f"{STILL},noise=alls=8:allf=t",
    "periodic": "trim=end_frame=7,loop=8:7,setpts=N/FRAME_RATE/TB",
    "fade": f"{STILL},fade=in:0:30,fade=out:35:25",
    "creeping": f"{STILL},scale=3200:1360,crop=3072:1280:n*2:0,scale=480:200",
}
ENCODES = {"fair": "-crf 28", "bad": "-crf 51", "starved": "-b:v 12k -maxrate 12k -bufsize 12k"}


@cache
def signatures(path):
    return np.array([signature(frame.plane(0), 8) for frame in EncodedVideo([path]).frames()])


def plan_for(reference, distorted):
    tracks = Track(0, 0.04), Track(0, 0.04)
    for track, marks in zip(tracks, (reference, distorted), strict=True):
        track.extend(0, np.array([(mark, n * 0.04) for n, mark in enumerate(marks)], SIGNED))
    return by_content(*tracks, 0, 0, 10)


@pytest.mark.parametrize("content", CONTENT)
@pytest.mark.parametrize("quality", first_only(ENCODES))
def test_a_clean_pair_keeps_index_pairing(server, studio, content, quality):
    reference = studio.lossless(f"{content}.mp4", CONTENT[content])
    encode = studio.make(f"{content}_{quality}.mp4", X264, ENCODES[quality], source=reference)
    summary = server.score(reference, encode)["summary"]
    assert (
        summary["mean"]
        == summary["as_played"]
        == pytest.approx(mean(judge(reference, encode)), abs=1e-6)
    )
    chance = random.Random(content + quality)
    for _ in range(25):
        start = chance.randrange(40)
        part = slice(start, start + chance.randrange(1, 60))
        assert plan_for(signatures(reference)[part], signatures(encode)[part]).method == "index", (
            part
        )


@pytest.mark.slow
def test_random_edits_are_recovered(studio):
    reference = signatures(studio.reference)
    encode = signatures(studio.make("good.mp4", X264, "-crf 20"))
    chance = random.Random(3)
    for _ in range(200):
        head = chance.choice([0, chance.randrange(8)])
        shown = list(range(chance.choice([0, chance.randrange(8)]), 48))
        for place in sorted(chance.sample([12, 20, 28], chance.randrange(3)), reverse=True):
            length = chance.randint(1, 3)
            edits = (
                [],
                [shown[place - 1]] * length + shown[place : place + length],
                [shown[place - 1]] * length,
            )
            shown[place : place + length] = chance.choice(edits)
        plan = plan_for(reference[head:], encode[shown])
        truth = np.array(shown) - head
        assert plan.positions[truth >= 0].tolist() == truth[truth >= 0].tolist()
        assert plan.matched.sum() == len(set(truth[truth >= 0]))


@pytest.mark.parametrize("offset", [250, -250])
def test_ten_seconds_of_offset_and_drift_beyond_it(offset):
    chance = np.random.default_rng(4)
    walk = (32768 + np.cumsum(chance.normal(0, 150, (4000, 960)), axis=0)).clip(0, 65535)
    shown = np.delete(np.arange(max(0, offset), 4000), np.r_[1000:1200, 2500:2700])
    noisy = (walk[shown] + chance.normal(0, 30, (len(shown), 960))).clip(0, 65535)
    plan = plan_for(walk[max(0, -offset) :].astype(np.uint16), noisy.astype(np.uint16))
    assert plan.offset == offset and len(plan.dropped) == 400
