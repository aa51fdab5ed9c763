"""The tools' arguments. This loads at every start, so it imports nothing heavy."""

from typing import Any

import attrs

from vmaf_host import Flag, InputFile, OutputFile, argument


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
        'Such as "as_played>=93", "worst_second>=70", "cambi.max<=5", "bitrate_kbps<=6000"',
        default=(),
        max_items=100,
        flag=Flag(names=("--rule",), metavar="RULE", help="as 'worst_second>=70', in quotes"),
    )
    rules_file: InputFile | None = argument(
        "TOML, for rules by rendition",
        default=None,
        flag=Flag(names=("--rules-file", "--rules"), metavar="TOML"),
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
    overwrite: bool = argument(default=False, flag=Flag(help="replace those files"))
    cache: bool = argument(default=True, flag=Flag(help="check afresh"))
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
    """A share (i, n) takes every nth title, starting with the ith."""
    is_shared: bool = False
