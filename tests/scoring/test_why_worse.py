"""What compare_encodes says of two encodes."""

import pytest

from support import masters
from support.media import X264


@pytest.mark.parametrize(
    ("spoil", "kind"), [("gblur=sigma=2", "blur"), ("noise=alls=25:allf=t", "noise")]
)
def test_it_names_the_shot_the_damage_and_the_other_facts(studio, server, spoil, kind):
    two_shots = "trim=end_frame=1,loop=47:1,setpts=N/25/TB,negate=enable='gte(n,24)'"
    source = studio.lossless("why/source.mp4", two_shots, source=masters.small(studio))
    better = studio.make("why/better.mp4", X264, "-crf 16", source=source)
    filters = f"-vf \"{spoil}:enable='gte(n,24)'\""
    worse = studio.make(
        f"why/{kind}.mp4", X264, "-crf 16 -profile:v baseline", filters, source=source
    )
    reply = server.call("compare_encodes", reference=source, encodes=[worse, better])
    why = reply["why_worse"]
    assert (why["better"], why["worse"]) == (str(better), str(worse))
    first = why["places"][0]
    assert first["shot"] == {"number": 2, "start": 0.96, "end": 1.92} and first["frame_index"] >= 24
    assert first["damage"][0] == kind and first["worse"] < first["better"] - 2
    assert why["bitstream"]["profile"] == {"better": "High", "worse": "Constrained Baseline"}
    assert "codec" not in why["bitstream"] and "in shot 2" in reply["text"]
    assert (
        server.call("compare_encodes", reference=source, encodes=[worse, better])["why_worse"]
        == why
    )
    plain = server.call("compare_encodes", reference=source, encodes=[worse, better], explain=False)
    assert "why_worse" not in plain
