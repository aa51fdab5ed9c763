"""The manual's check, as an installed pack."""

import json

from support.media import X264
from support.packs import examples, install
from support.server import run


def test_the_manuals_check(studio, tmp_path):
    (source,) = examples("docs/extending/checks.md")
    install(site := tmp_path / "site", "poster", source)
    dark = studio.make("dark_poster.mp4", X264, "-vf fade=in:0:4")

    def rows(*more):
        done = run(tmp_path, "check", dark, studio.encode, "--json", *more, PYTHONPATH=str(site))
        return [
            [[each["code"] for each in row[kind]] for kind in ("failures", "warnings")]
            for row in json.loads(done.stdout)["rows"]
        ]

    assert rows() == [[["dark_poster"], []], [[], []]]
    assert rows("--accept", "dark_poster") == [[[], ["dark_poster"]], [[], []]]
    # A change to the pack is not hidden by the cache, and a check that breaks gives no pass.
    module = site / "pack_poster.py"
    module.write_text(module.read_text().replace("level < 0.1", "level < None"))
    assert rows() == [[["pack_failed"], []]] * 2
