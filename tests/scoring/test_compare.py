import random

import bjontegaard
import pytest

from support.media import X264, judge, mean
from support.server import body, images
from vmaf_host_scoring.reports.bd_rate import bd_rate


def theirs(anchor, test):
    columns = [column for curve in (anchor, test) for column in zip(*sorted(curve), strict=True)]
    return bjontegaard.bd_rate(
        *columns, method="pchip", require_matching_points=False, min_overlap=0
    )


@pytest.mark.slow
def test_ranking_dominance_and_bd_rate(server, studio):
    groups = {
        preset: [
            studio.make(f"{preset}{crf}.mp4", f"-c:v libx264 -preset {preset} -crf {crf}")
            for crf in (26, 31, 36, 41)
        ]
        for preset in ("ultrafast", "medium")
    }
    result = server.raw("compare_encodes", reference=studio.reference, groups=groups, plot=True)
    rows = body(result)["encodes"]
    for row in rows:
        assert row["as_played"] == pytest.approx(
            mean(judge(studio.reference, row["path"])), abs=1e-6
        )
        winners = [
            r["path"]
            for r in rows
            if r["as_played"] > row["as_played"] and r["bitrate_kbps"] < row["bitrate_kbps"]
        ]
        assert row["beaten_by"] == next(iter(winners), None)
    assert [row["as_played"] for row in rows] == sorted(
        (row["as_played"] for row in rows), reverse=True
    )
    assert any(row["beaten_by"] for row in rows) and images(result)[0].startswith(b"\x89PNG")
    curves = [
        [(r["bitrate_kbps"], r["as_played"]) for r in rows if r["group"] == name] for name in groups
    ]
    assert body(result)["bd_rate"][0]["percent"] == pytest.approx(theirs(*curves), abs=1e-3)
    assert server.score(studio.reference, rows[0]["path"])["report_id"] == rows[0]["report_id"]


def test_a_bad_file_is_one_row_and_a_cut_one_does_not_win(server, studio, tmp_path):
    (studio.folder / "junk.mp4").write_text("junk")
    short = studio.make("fine_but_short.mp4", "-frames:v 12", X264, "-crf 10")
    late = studio.make(
        "fine_but_late.mp4",
        "-vf trim=start_frame=2,setpts=PTS-STARTPTS,scale=480:204",
        X264,
        "-crf 18",
    )
    encodes = [
        short,
        studio.folder / "junk.mp4",
        studio.encode,
        tmp_path / "outside.mp4",
        late,
        studio.folder / "gone.mp4",
    ]
    rows = server.call("compare_encodes", reference=studio.reference, encodes=encodes)["encodes"]
    assert [row["path"] for row in rows[:3]] == list(map(str, (late, studio.encode, short)))
    assert rows[0]["mean"] == server.score(studio.reference, late, cache=False)["summary"]["mean"]
    assert [row["code"] for row in rows[3:]] == [
        "unreadable_media",
        "path_not_allowed",
        "not_found",
    ]


def test_bd_rate_equals_the_bjontegaard_package():
    chance = random.Random(5)
    for _ in range(200):
        curves = []
        for _ in range(2):
            count = chance.randint(1, 5)
            rates = sorted(chance.uniform(100, 9000) for _ in range(count + 2))
            scores = [
                chance.uniform(20, 50),
                *sorted(chance.uniform(50, 80) for _ in range(count)),
                chance.uniform(80, 99),
            ]
            curves.append(list(zip(rates, scores, strict=True)))
        assert bd_rate(*curves)[0] == pytest.approx(theirs(*curves), rel=1e-9)


@pytest.mark.parametrize(
    ("test", "reason"),
    [
        ([(1, 50), (2, 60)], "3 scored"),
        ([(1, 50), (2, 70), (3, 60)], "rise"),
        ([(1, 80), (2, 85), (3, 90)], "in common"),
    ],
)
def test_a_meaningless_bd_rate_is_refused(test, reason):
    with pytest.raises(ValueError, match=reason):
        bd_rate([(1, 50), (2, 60), (3, 70)], test)
