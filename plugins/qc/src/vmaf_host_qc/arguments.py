"""The tools' arguments. This loads at every start, so it imports nothing heavy."""

from typing import Any, Literal

import attrs

from vmaf_host import Flag, InputFile, OutputFile, argument

OUTPUTS = ("csv", "junit", "html", "markdown", "save_baseline")


@attrs.frozen(kw_only=True)
class CheckDelivery:
    # Plain text, guarded one by one, so that a bad path fails only its own row.
    masters: tuple[str, ...] = argument(
        "Files or folders. With none, each file is checked alone",
        default=(),
        flag=Flag(names=("--masters", "--master"), metavar="PATH"),
    )
    encodes: tuple[str, ...] = argument("Files, folders, or HLS and DASH manifests", default=())
    pairs_file: InputFile | None = argument(
        "CSV with the columns master and encode",
        default=None,
        flag=Flag(names=("--pairs-file", "--pairs"), metavar="CSV"),
    )
    rules: tuple[str, ...] = argument(
        'Such as "as_played>=93", "cambi.max<=5", "peak_kbps<=8000", "codec==h264|hevc"',
        default=(),
        max_items=100,
        flag=Flag(names=("--rule",), metavar="RULE", help="as 'worst_second>=70', in quotes"),
    )
    rules_file: InputFile | None = argument(
        "TOML, for rules by rendition",
        default=None,
        flag=Flag(names=("--rules-file", "--rules"), metavar="TOML"),
    )
    specs: tuple[str, ...] = argument(
        "apple-hls, dash-if, youtube, ebu-r128, atsc-a85, or a .toml",
        default=(),
        max_items=20,
        flag=Flag(
            names=("--spec",), metavar="NAME", help="as listed by `vmaf-host specs`, or a TOML file"
        ),
    )
    facts_only: bool = argument(
        "Apply only rules and specs; decode no pictures",
        default=False,
    )
    flashing: Literal["bt1702", "wcag", "both"] | None = argument(
        default=None, flag=Flag(help="the standard that flashes are held to (default: both)")
    )
    baseline: InputFile | None = argument(
        "Fail rows that got worse or larger than here", default=None
    )
    save_baseline: OutputFile | None = argument(
        default=None, flag=Flag(help="write each row's figures, for a later --baseline")
    )
    max_drop: float | None = argument(
        default=None,
        minimum=0,
        flag=Flag(help="how far a score may fall under its baseline (default: 0.5 of VMAF)"),
    )
    max_growth: float | None = argument(
        default=None,
        minimum=0,
        flag=Flag(
            metavar="PERCENT", help="how much larger a row may be than its baseline (default: 5)"
        ),
    )
    allow: tuple[str, ...] = argument(
        "Codes that only warn",
        default=(),
        flag=Flag(
            names=("--accept",),
            metavar="CODE",
            dest="accept",
            help="let this fault pass, as a warning",
        ),
    )
    forbid: tuple[str, ...] = argument(
        "Warning codes that fail",
        default=(),
        flag=Flag(metavar="CODE", help="fail on this warning"),
    )
    options: dict[str, Any] = argument(
        'Of vmaf_score_encoded, such as {"model": "auto", "crop": "auto"}',
        default=attrs.Factory(dict),
    )
    csv: OutputFile | None = argument(default=None, flag=Flag(help="write a row for each encode"))
    junit: OutputFile | None = argument(
        default=None, flag=Flag(help="write a test case for each encode")
    )
    html: OutputFile | None = argument(
        "A page to send, with each failure's worst moment", default=None
    )
    markdown: OutputFile | None = argument(
        default=None, flag=Flag(help="write a table for a pull request")
    )
    overwrite: bool = argument(default=False, flag=Flag(help="replace those files"))
    cache: bool = argument(default=True, flag=Flag(help="check afresh"))
    first_row: int = argument(default=0, minimum=0)

    def __attrs_post_init__(self) -> None:
        if not (self.encodes or self.pairs_file):
            raise ValueError("give encodes, or pairs_file")
        names = [
            name
            for name in (*OUTPUTS, "pairs_file", "rules_file", "baseline")
            if getattr(self, name)
        ]
        if len({getattr(self, name) for name in names}) < len(names):
            raise ValueError(f"{', '.join(names[:-1])} and {names[-1]} must be different files")
        if not self.baseline and (self.max_drop, self.max_growth) != (None, None):
            raise ValueError("max_drop and max_growth need a `baseline`")
        if self.facts_only and (self.masters or self.pairs_file or self.options or self.flashing):
            raise ValueError("facts_only takes no `masters`, pairs_file, `options` or `flashing`")


@attrs.frozen(kw_only=True)
class CheckInParts:
    tool: str
    arguments: dict[str, Any]
    name: str
    most_parts: int = argument(minimum=1)
    share: tuple[int, ...] = ()
    """A share (i, n) takes every nth title, starting with the ith."""
    is_shared: bool = False
