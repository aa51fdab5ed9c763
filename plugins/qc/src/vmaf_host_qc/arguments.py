"""The tools' arguments. This loads at every start, so it imports nothing heavy."""

from typing import Any

import attrs

from vmaf_host import InputFile, OutputFile, argument


@attrs.frozen(kw_only=True)
class CheckDelivery:
    # Plain text, guarded one by one, so that a bad path fails only its own row.
    masters: tuple[str, ...] = argument(
        "Files or folders. With none, each file is checked alone", default=()
    )
    encodes: tuple[str, ...] = argument("Files, folders, or HLS and DASH manifests", default=())
    pairs_file: InputFile | None = argument("CSV with the columns master and encode", default=None)
    rules: tuple[str, ...] = argument(
        'Such as "as_played>=93", "worst_second>=70", "cambi.max<=5", "bitrate_kbps<=6000"',
        default=(),
        max_items=100,
    )
    rules_file: InputFile | None = argument("TOML, for rules by rendition", default=None)
    allow: tuple[str, ...] = argument("Codes that only warn", default=())
    forbid: tuple[str, ...] = argument("Warning codes that fail", default=())
    options: dict[str, Any] = argument(
        'Of vmaf_score_encoded, such as {"model": "auto", "crop": "auto"}',
        default=attrs.Factory(dict),
    )
    csv: OutputFile | None = None
    junit: OutputFile | None = None
    html: OutputFile | None = argument(
        "A page to send, with each failure's worst moment", default=None
    )
    overwrite: bool = False
    cache: bool = True
    first_row: int = argument(default=0, minimum=0)

    def __attrs_post_init__(self) -> None:
        if not (self.encodes or self.pairs_file):
            raise ValueError("give encodes, or pairs_file")
        files = [
            each
            for each in (self.csv, self.junit, self.html, self.pairs_file, self.rules_file)
            if each
        ]
        if len(set(files)) < len(files):
            raise ValueError("csv, junit, html, pairs_file and rules_file must be different files")


@attrs.frozen(kw_only=True)
class CheckInParts:
    tool: str
    arguments: dict[str, Any]
    name: str
    most_parts: int = argument(minimum=1)
    share: tuple[int, ...] = ()
    """Every nth title from the ith, as (i, n)."""
    is_shared: bool = False
