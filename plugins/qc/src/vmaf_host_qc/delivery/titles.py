"""Sorting a delivery into titles, each a master with its encodes."""

from pathlib import Path

import attrs

from vmaf_host import Context, ToolError
from vmaf_host_media.api import split_name
from vmaf_host_qc.arguments import CheckDelivery
from vmaf_host_qc.delivery.inventory import Item, locate, take_inventory
from vmaf_host_qc.delivery.matching import Matcher
from vmaf_host_qc.delivery.pairs import read_pairs
from vmaf_host_qc.delivery.row import Row
from vmaf_host_scoring.api import Failure


@attrs.define
class Title:
    """A master with its encodes. Without a master, a title is one file or one manifest."""

    master: Item | None
    encodes: list[Item] = attrs.field(factory=list)
    is_assumed: bool = False
    """This is true if no name fitted, and the master was taken because it is the only one."""


@attrs.frozen
class Delivery:
    """The titles, and the rows that have failed before any score."""

    titles: list[Title]
    unmatched: list[Row]
    ignored: list[Path]


def sort_delivery(arguments: CheckDelivery, context: Context) -> Delivery:
    masters = take_inventory(arguments.masters, context, of_masters=True).items
    found = take_inventory(arguments.encodes, context, of_masters=False)
    titles = {path: Title(item) for path, item in masters.items()}
    unmatched: list[Row] = []
    encodes = _apart(titles, found.items)
    matcher = Matcher(
        each.master for each in titles.values() if each.master and not each.master.error
    )
    if arguments.pairs_file:
        for path in _listed(arguments.pairs_file, titles, unmatched, context):
            encodes.pop(path, None)
    if not (encodes or titles or unmatched):
        message = f"There is no video in {', '.join(arguments.encodes)[:500]}"
        raise ToolError("no_video", message, "probe_media lists what a folder holds.")
    if not (arguments.masters or arguments.pairs_file):
        for path, encode in encodes.items():
            titles.setdefault(split_name(path)[0], Title(None)).encodes.append(encode)
        return Delivery(list(titles.values()), [], found.others)
    fits = {encode: matcher.candidates(encode) for encode in encodes.values()}
    if len(titles) == 1 and not any(fits.values()):
        (title,) = titles.values()
        if title.master and title.master.path == title.master.root and not title.encodes:
            fits = {encode: [title.master] for encode in fits}
            title.is_assumed = True
    unmatched += _assign_encodes(titles, fits)
    return Delivery([each for each in titles.values() if each.encodes], unmatched, found.others)


def _assign_encodes(titles: dict[Path, Title], fits: dict[Item, list[Item]]) -> list[Row]:
    """Add each encode to the title of the one master that it fits.

    Return failed rows for the other encodes, and for the masters that are left with none.
    """
    unmatched: list[Row] = []
    contested: set[Item] = set()
    for encode, candidates in fits.items():
        if len(candidates) == 1:
            titles[candidates[0].path].encodes.append(encode)
        elif encode.error:
            unmatched.append(Row.of_error(None, encode.path, encode.error))
        elif candidates:
            contested.update(candidates)
            names = " and ".join(each.name for each in candidates[:5])
            message = f"Its name fits {names} equally. Rename them, or give pairs_file."
            unmatched.append(Row.failed(None, encode.path, Failure("ambiguous_master", message)))
        else:
            message = "No master's name is in its path. Rename it, or give pairs_file."
            unmatched.append(Row.failed(None, encode.path, Failure("no_master", message)))
    for title in titles.values():
        if title.master and not title.encodes:
            unmatched.append(_without_encodes(title.master, title.master in contested))
    return unmatched


def _apart(titles: dict[Path, Title], encodes: dict[Path, Item]) -> dict[Path, Item]:
    """Return the encodes that are not masters, and remove the titles that are really encodes.

    A file that both lists hold belongs to the list that names it more closely.
    """
    kept = {}
    for path, encode in encodes.items():
        whole = split_name(path)[0]
        master = titles[whole].master if whole in titles else None
        if master and master.root == encode.root != whole:
            message = f"{master.root} is given for both the masters and the encodes"
            raise ToolError(
                "invalid_arguments", message, "Name the masters' files, or give pairs_file."
            )
        if master and len(master.root.parts) < len(encode.root.parts):
            del titles[whole]
        if not master or len(master.root.parts) <= len(encode.root.parts):
            kept[path] = encode
    return kept


def _listed(
    file: Path, titles: dict[Path, Title], unmatched: list[Row], context: Context
) -> list[Path]:
    """Add the pairs in a pairs file to the titles, and return the paths of their encodes."""
    taken: list[Path] = []
    for master_name, encode_name in read_pairs(file):
        encodes = (
            take_inventory([str(encode_name)], context, of_masters=False).items
            if encode_name
            else {}
        )
        taken += encodes
        if master_name is None:
            failure = Failure("no_master", "The pairs file names no master for it.")
            unmatched += [Row.failed(None, path, failure) for path in encodes]
            continue
        master, is_folder = locate(master_name, context)
        if is_folder:
            error = ToolError("not_a_file", f"{master.path} is a folder", "Name the master's file.")
            master = attrs.evolve(master, error=error)
        if not encodes:
            failure = Failure("no_encode", "A line of the pairs file has no encode for it.")
            unmatched.append(Row.failed(master.path, None, failure))
            continue
        title = titles.setdefault(master.path, Title(master))
        title.encodes += [each for each in encodes.values() if each not in title.encodes]
    return taken


def _without_encodes(master: Item, is_contested: bool) -> Row:
    if master.error:
        return Row.of_error(master.path, None, master.error)
    why = (
        "Each encode that fits it fits another master too."
        if is_contested
        else "No encode was found for it."
    )
    return Row.failed(master.path, None, Failure("no_encode", why))
