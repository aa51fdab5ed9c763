"""The code that runs the commands tune, ladder, compare and encoders."""

import sys
import textwrap
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from vmaf_host import Flags, Progress, Terminal, ToolError
from vmaf_host_media.api import Source, search_folder
from vmaf_host_scoring.display import short_names
from vmaf_host_sidecars.encoding.arguments import TUNE_FILE
from vmaf_host_sidecars.encoding.commands.declared import COMPARE, LADDER, TUNE
from vmaf_host_sidecars.encoding.commands.savings import savings
from vmaf_host_sidecars.encoding.folder.batch import FolderTuner
from vmaf_host_sidecars.encoding.tuning.cost import in_bytes, in_time

Answer = Mapping[str, Any]
_OF_FINISHED = ("src", "model", "metric", "report", "overwrite", "plot")


def tune(options: Namespace, terminal: Terminal) -> int:
    arguments = _arguments(TUNE, options)
    if Path(options.src).is_dir():
        return _tune_folder(options, arguments, terminal)
    if options.output and (Path(options.output).is_dir() or options.output.endswith(("/", "\\"))):
        arguments["output_dir"] = arguments.pop("output")
    reply = _call(TUNE_FILE, arguments, options, terminal)
    if options.json:
        return 0
    for row in reply["rows"]:
        if not row["ok"]:
            terminal.print(f"{row['codec']}: {row['error']}")
            continue
        kind = "predicted from samples" if row["predicted"] else "measured"
        crf = f"{row['best_crf']:g}"
        if (pieces := row.get("pieces")) and pieces["count"] > 1:
            crf += f" ({pieces['lowest_crf']:g} to {pieces['highest_crf']:g}"
            crf += f" in {pieces['count']} pieces)"
        terminal.print(
            f"{row['codec']} CRF {crf}: {_label(reply)} {_number(row['score'])} "
            f"({reply['statistic']}, {kind}) at {row['bitrate_kbps']:.0f} kb/s"
        )
        share = f"{row['size_percent']:.3g}% of the source's {in_bytes(reply['source_bytes'])}"
        if "output" in row:
            terminal.print(f"  wrote {row['output']}: {in_bytes(row['size_bytes'])}, {share}")
        else:
            size, seconds = in_bytes(row["predicted_size_bytes"]), row["predicted_encode_seconds"]
            terminal.print(f"  about {size}, {share}, and {in_time(seconds)} to encode")
            terminal.print(
                f"  writing it with tune would take about {in_time(row['predicted_seconds'])}"
            )
            terminal.print(f"  {row['command']}")
    return 0


def ladder(options: Namespace, terminal: Terminal) -> int:
    reply = _call("run_ladder", {"format": "hls"} | _arguments(LADDER, options), options, terminal)
    if options.json:
        return 0
    terminal.print(f"{'size':<11}{'kb/s':>8}{'peak':>8}{' ' + _label(reply):>8}{'CRF':>8}  codecs")
    for rung in reply.get("renditions") or reply["manifest"]["renditions"]:
        size = f"{rung['width']}x{rung['height']}"
        figures = f"{rung['bitrate_kbps']:8.0f}{rung['bandwidth_bps'] / 1000:8.0f}"
        figures += f"{_number(rung['score']):>{max(8, 1 + len(_label(reply)))}}{rung['crf']:8g}"
        terminal.print(f"{size:<11}{figures}  {rung['codecs']}")
    for track in reply.get("tracks", ()):
        terminal.print(", ".join(str(each) for each in track.values() if each))
    for target in reply["unreachable_targets"]:
        terminal.print(f"no rung reaches {target:g}")
    if "output" in reply:
        terminal.print(f"wrote {reply['output']}")
    return 0


def compare(options: Namespace, terminal: Terminal) -> int:
    arguments = _arguments(COMPARE, options)
    if options.encodes or options.group:
        if stray := ", ".join(f"`{e}`" for e in sorted(arguments.keys() - {*_OF_FINISHED})):
            message = f"{stray} cannot go with finished encodes"
            raise ToolError("invalid_arguments", message, "Leave out one or the other.")
        arguments |= {"reference": arguments.pop("src"), **_finished(options, terminal)}
        reply = _call("compare_encodes", arguments, options, terminal)
        rows = reply["encodes"]
        names = short_names(row["path"] for row in rows)
        table = [
            (names[Path(row["path"])], row.get("group"), row.get("as_played"), row) for row in rows
        ]
    else:
        arguments.setdefault("encoders", "libx264,libx265,libsvtav1")
        if options.metric in (None, "vmaf"):
            arguments.setdefault("targets", [75, 85, 91, 95])
        reply = _call("run_compare", arguments, options, terminal)
        rows = reply["rows"]
        table = [(row["codec"], _setting(row), row["score"], row) for row in rows]
    if not options.json:
        terminal.print("\n".join(_study(table, reply)))
    return 1 if any(row.get("error") for row in rows) else 0


def encoders(options: Namespace, terminal: Terminal) -> int:
    reply = terminal.host.call("list_encoders").data
    if options.json:
        terminal.print_json(reply)
        return 0
    for row in reply["encoders"]:
        about = row.get("error") or f"in {row['ffmpeg_bin'] or 'PyAV'}, FFmpeg {row['version']}"
        terminal.print(f"{'ok' if row['ok'] else 'no':<4}{row['name']:<19}{about}")
    return 0


def _arguments(flags: Flags, options: Namespace) -> dict[str, Any]:
    """Return the tool's arguments that the command line gives. `plot` is still a file's name."""
    plot = getattr(options, "plot", None)
    return {"src": options.src} | flags.given(options) | ({"plot": plot} if plot else {})


def _call(tool: str, arguments: dict[str, Any], options: Namespace, terminal: Terminal) -> Answer:
    if "src" in arguments:
        (arguments["src"],) = terminal.files(options.src)
    if plot := arguments.get("plot"):
        if not plot.lower().endswith(".png"):
            raise ToolError("invalid_arguments", "The plot is a PNG", "End its name in .png.")
        terminal.guard.output_file(plot, overwrite=bool(options.overwrite))
        arguments["plot"] = True
    reply = terminal.call(tool, arguments)
    if plot and reply.images:
        with terminal.write(plot, overwrite=bool(options.overwrite)) as temporary:
            temporary.write_bytes(reply.images[0].data)
    if options.json:
        terminal.print_json(reply.data)
    else:
        for remark in _remarks(reply.data.get("notes", ()), reply.data.get("dropped", ())):
            terminal.print(remark)
        if plot and reply.images:
            terminal.print(f"wrote {plot}")
    return reply.data


def _remarks(notes: Any, dropped: Any) -> list[str]:
    return [f"note: {each}" for each in notes] + [f"dropped: {e['message']}" for e in dropped]


def _tune_folder(options: Namespace, arguments: dict[str, Any], terminal: Terminal) -> int:
    if not arguments.pop("output", None):
        message = f"{options.src} is a folder, so its encodes need one too"
        raise ToolError("invalid_arguments", message, "Give -o FOLDER.")
    source, home = Path(arguments.pop("src")), terminal.host.settings.home
    batch = FolderTuner(source, Path(options.output), arguments, terminal, home)

    def tune_file(own: dict[str, Any], journal: Path, progress: Progress) -> Answer:
        # A call for each file, so that a crash in one does not end the others.
        return terminal.call(TUNE_FILE, own, journal=journal, progress=progress).data

    def announce(text: str) -> None:
        if not sys.stderr.isatty():  # where the bar says it
            print(text, file=sys.stderr)

    with terminal.progress_bar() as show:
        reply = batch.run(tune_file, show, announce)
    assert reply
    if options.json:
        terminal.print_json(reply)
    else:
        for row in reply["rows"]:
            row["reason"] = row["reason"] and terminal.in_flags(row["reason"])
        for remark in _remarks(reply["notes"], ()):
            terminal.print(remark)
        for row in reply["rows"]:
            for remark in _remarks(row["notes"], row["dropped"]):
                terminal.print(f"{row['source']}: {remark}")
        terminal.print("\n".join(savings(reply, options.metric or "VMAF")))
    return 1 if any(row["status"] == "failed" for row in reply["rows"]) else 0


def _finished(options: Namespace, terminal: Terminal) -> dict[str, Any]:
    groups: dict[str, list[str]] = {}
    for name, *paths in options.group or ():
        if not paths or Path(name).is_file():
            message = f"The group {name!r} needs a name first, and then its files"
            raise ToolError("invalid_arguments", message, "Write --group x264 a.mp4 b.mp4 c.mp4.")
        groups.setdefault(name, []).extend(paths)
    loose, by_codec = [], dict[str, list[str]]()
    for path in map(Path, options.encodes):
        if path.is_dir():
            entries = list(search_folder(path, terminal.guard))
            if error := next((each.error for each in entries if each.error), None):
                raise error
            groups[str(path)] = sorted(str(each.path) for each in entries if each.is_video)
            continue
        loose.append(str(path))
        with suppress(ToolError, OSError):  # which its row will say
            source = Source((terminal.host.guard.input_source(path),))
            with closing(source.open()) as video:
                by_codec.setdefault(video.info.codec, []).append(str(path))
    return {"encodes": loose, "groups": groups or (by_codec if len(by_codec) > 1 else {})}


def _setting(row: Answer) -> str:
    preset = row.get("settings", {}).get("preset")
    text = f"preset {preset}, " if preset else ""
    if row["ok"]:
        text += f"CRF {row['best_crf']:g}"
    return text


def _study(table: list[tuple[str, Any, Any, Answer]], reply: Answer) -> Iterator[str]:
    longest = max(len(name) for name, *_ in table)
    names = [f"{name:<{longest}}  {about or ''}" for name, about, _, _ in table]
    width, label = max(map(len, names)), _label(reply)
    header = f"{'':<{width}}{'kb/s':>9}{' ' + label:>9}"
    if "rows" in reply:
        header += f"{'encode':>10}"
    yield header
    for name, (_, _, score, row) in zip(names, table, strict=True):
        if row.get("error"):
            yield f"{name:<{width}}  {row['error']}"
            continue
        seconds = row.get("predicted_encode_seconds")
        line = f"{name:<{width}}{row['bitrate_kbps'] or 0:9.0f}"
        line += f"{_number(score):>{max(9, 1 + len(label))}}"
        line += "" if seconds is None else f"{in_time(seconds):>10}"
        yield line + "".join(f"  {each['code']}" for each in row.get("warnings", ()))
        if "calibrated" in row:
            yield f"  {row['calibrated']['text']}"
    if any(row.get("predicted") for *_, row in table):
        yield "Only samples were encoded, so these are predictions."
    for entry in reply.get("bd_rate", ()):
        result = entry.get("error") or f"{entry['percent']:+.1f}%"
        yield f"BD-rate of {entry['group']} against {entry['anchor']}: {result}"
    if "why_worse" in reply:
        yield textwrap.fill(reply["why_worse"]["text"], 100)
    if "report" in reply:
        yield f"wrote {reply['report']}"


def _label(reply: Answer) -> str:
    return "VMAF" if (metric := reply.get("metric", "vmaf")) == "vmaf" else str(metric)


def _number(score: float) -> str:
    return f"{score:.{2 if abs(score) > 2 else 4}f}"
