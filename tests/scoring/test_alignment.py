"""Properties of the pairing, over seeded edits of real encodes."""

import random
from functools import cache

import numpy as np
import pytest

from support.media import X264, judge, mean
from support.server import first_only
from vmaf_host_media.pictures.encoded import EncodedVideo
from vmaf_host_media.pictures.signatures import SIZE, close_up, normalised, signature
from vmaf_host_scoring.alignment.content import by_content
from vmaf_host_scoring.alignment.sequence import TIMED_SIGNATURE, SignatureSequence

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


def plan_for(reference, distorted, closer=None):
    tracks = SignatureSequence(0, 0.04), SignatureSequence(0, 0.04)
    for track, marks in zip(tracks, (reference, distorted), strict=True):
        track.extend(
            0, np.array([(mark, n * 0.04) for n, mark in enumerate(marks)], TIMED_SIGNATURE)
        )
    return by_content(*tracks, 0, 0, 10, closer)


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
@pytest.mark.slow
def test_ten_seconds_of_offset_and_drift_beyond_it(offset):
    chance = np.random.default_rng(4)
    walk = (32768 + np.cumsum(chance.normal(0, 150, (4000, 960)), axis=0)).clip(0, 65535)
    shown = np.delete(np.arange(max(0, offset), 4000), np.r_[1000:1200, 2500:2700])
    noisy = (walk[shown] + chance.normal(0, 30, (len(shown), 960))).clip(0, 65535)
    plan = plan_for(walk[max(0, -offset) :].astype(np.uint16), noisy.astype(np.uint16))
    assert plan.offset == offset and len(plan.dropped) == 400


def test_more_pixels_place_a_drop_that_thumbnails_cannot_see():
    """Only a fine pattern moves, and it averages to nothing in every cell of a thumbnail."""
    chance = np.random.default_rng(5)
    scene = chance.integers(60, 200, (24, 40)).repeat(2, 0).repeat(2, 1)
    detail = chance.integers(-20, 20, (40, 24, 40))
    frames = (scene + np.kron(detail, [[1, -1], [-1, 1]])).astype(np.uint8)
    sides = frames, np.delete(frames, [17, 18], axis=0)
    thumbnails = [np.array([signature(each, 8) for each in side]) for side in sides]
    close = [normalised(np.array([close_up(each, 8) for each in side])) for side in sides]
    blind = plan_for(*thumbnails)
    assert not blind.dropped.size and not blind.is_certain
    assert plan_for(*thumbnails, [each.__getitem__ for each in close]).dropped.tolist() == [17, 18]


def test_of_two_equal_frames_the_costlier_drop_is_assumed():
    walk = 32768 + np.cumsum(np.random.default_rng(6).normal(0, 600, (40, SIZE)), axis=0)
    walk[21] = walk[20]
    plan = plan_for(walk.astype(np.uint16), np.delete(walk, 20, axis=0).astype(np.uint16))
    assert plan.dropped.tolist() == [20] and not plan.is_certain


@pytest.mark.parametrize("content", CONTENT)
def test_a_clean_pair_that_is_cut_short_is_not_given_an_edit(studio, content):
    reference = studio.lossless(f"{content}.mp4", CONTENT[content])
    encode = studio.make(f"{content}_fair.mp4", X264, ENCODES["fair"], source=reference)
    for missing in (1, 3, 20):
        whole = signatures(reference), signatures(encode)
        assert plan_for(whole[0][:-missing], whole[1]).method == "index"
        assert plan_for(whole[0], whole[1][:-missing]).method == "index"
