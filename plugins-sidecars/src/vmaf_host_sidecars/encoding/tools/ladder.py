"""The run_ladder tool."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs

from vmaf_host import Context, Image, Reply, ToolError
from vmaf_host_scoring.display import COLOURS, Chart, axis_label, score_span
from vmaf_host_sidecars.encoding.arguments import Ladder
from vmaf_host_sidecars.encoding.encoders.registry import settings_for
from vmaf_host_sidecars.encoding.lists import parse_sizes
from vmaf_host_sidecars.encoding.packaging.package import FORMATS, write_package
from vmaf_host_sidecars.encoding.packaging.rendition import OutputPackage, OutputRendition
from vmaf_host_sidecars.encoding.quoting import command_line
from vmaf_host_sidecars.encoding.shipping.dropped import Dropped
from vmaf_host_sidecars.encoding.shipping.output import write_file
from vmaf_host_sidecars.encoding.shipping.stream_map import (
    PACKAGE,
    StreamMap,
    map_streams,
    with_stereo_aac,
)
from vmaf_host_sidecars.encoding.tuning.command import encode_command
from vmaf_host_sidecars.encoding.tuning.encode import EncodeRecipe, recipe_for
from vmaf_host_sidecars.encoding.tuning.enhancement import without_gaming
from vmaf_host_sidecars.encoding.tuning.filter_chain import shape_note
from vmaf_host_sidecars.encoding.tuning.goal import Goal
from vmaf_host_sidecars.encoding.tuning.hull import Point
from vmaf_host_sidecars.encoding.tuning.master import Master
from vmaf_host_sidecars.encoding.tuning.probe import Prober
from vmaf_host_sidecars.encoding.tuning.rows import whole_if_possible
from vmaf_host_sidecars.encoding.tuning.rungs import Rungs
from vmaf_host_sidecars.encoding.tuning.session import TuningSession, open_session
from vmaf_host_sidecars.sources import displayed

_MANIFESTS = {"json": "ladder.json"} | {name: each.MANIFEST for name, each in FORMATS.items()}
_PACKAGED_CODECS = ("h264", "hevc", "av1", "vp9", "vvc")
_SEGMENT_SECONDS, _APPLES_RATE, _SAME_END = 2, 60, 0.25
_LINES = (2160, 1440, 1080, 720, 540, 360)


def run_ladder(arguments: Ladder, context: Context) -> Reply:
    return without_gaming(lambda given: _ladder(given, context), arguments)


def _ladder(arguments: Ladder, context: Context) -> Reply:
    settings, folder = settings_for(arguments.encoder, arguments, context), arguments.output_dir
    if folder:
        manifest_path = folder / _MANIFESTS[arguments.format]
        context.guard.output_file(manifest_path, overwrite=arguments.overwrite)
    with open_session(arguments, context) as session:
        master, goal = session.master, session.goal
        targets = sorted(
            goal.targets(arguments, arguments.target_vmafs, "95,88,78,65"), key=goal.merit
        )
        sizes = (
            parse_sizes(arguments.resolutions) if arguments.resolutions else _usual_sizes(master)
        )
        session.expect(1 + len(sizes) * len(targets) * 0.3, len(master.frames))
        keyint = settings.keyint or max(1, round(_SEGMENT_SECONDS * master.rate))
        settings = attrs.evolve(settings, keyint=keyint, fixed_gop=True)
        is_package = arguments.format != "json"
        recipes = [recipe_for(master, settings, size, for_streaming=is_package) for size in sizes]
        streams = _checked(session, recipes, arguments)
        probers = {
            size: session.prober(recipe, keep=bool(folder))
            for size, recipe in zip(sizes, recipes, strict=True)
        }
        by_bitrate = arguments.spacing == "log_bitrate"
        search = Rungs(session, probers, targets, arguments.quality_tiers, by_bitrate)
        while True:
            search.search()
            rungs = search.chosen()
            # What is written must be what was measured, so a remembered rung is encoded afresh.
            stale = [each for each in rungs if folder and each.crf not in probers[each.size].files]
            if not stale:
                break
            for rung in stale:
                probers[rung.size].encode(rung.crf)
        gaps = list(search.gaps(rungs))
        master.notes.extend(gaps)
        whole = OutputPackage(
            video=[_rendition(probers[each.size], each) for each in rungs],
            seconds=master.seconds(master.frames),
            segment_seconds=float(keyint / master.rate),
            rate=master.rate,
            colour=master.pictures.tags,
        )
        master.notes.extend(_short_of_apple(whole, streams) if arguments.format == "hls" else ())
        written: dict[str, Any] = {}
        if folder:
            pairs = [(probers[each.size], each.crf) for each in rungs]
            whole, dropped = _stage(session, arguments, whole, pairs, streams)
            written = {"dropped": list(map(attrs.asdict, dropped))}
            written |= {"tracks": _tracks(whole)} if arguments.format != "json" else {}
        renditions = []
        for rung, stated in zip(rungs, whole.video, strict=True):
            own = streams if arguments.format == "json" else None
            command = encode_command(probers[rung.size].recipe, rung.crf, f"{stated.name}.mp4", own)
            about = {"codecs": stated.codecs, "command": command_line(command)}
            renditions.append(_entry(goal, rung, stated.peak_bps) | about)
        samples, manifest = search.points(), dict[str, Any]()
        if arguments.format == "json":
            entries = [_entry(goal, p, probers[p.size].probes[p.crf].peak_bps) for p in samples]
            manifest = {
                "schema": "vmaf-tune-ladder/v1",
                "renditions": renditions,
                "samples": entries,
            }
        data = {"text": _in_words(goal, rungs, search.unmet(), gaps)} | session.common()
        data |= {
            "format": arguments.format,
            "manifest": manifest or FORMATS[arguments.format].manifest(whole),
            "unreachable_targets": search.unmet(),
            "encoder": settings.encoder.name,
            "encoder_version": settings.version,
            "settings": settings.echo(recipes[0].geometry),
            "encodes": sum(each.encodes for each in probers.values()),
            **written,
        }
        if arguments.format != "json":
            data["renditions"] = renditions
        if folder:
            data["output"] = _publish(session, folder, manifest_path.name, data["manifest"])
    return Reply(data, (Image(_plot(goal, samples, rungs)),) if arguments.plot else ())


def _in_words(goal: Goal, rungs: list[Point], unmet: list[float], gaps: list[str]) -> str:
    listed = "; ".join(
        f"{each.size[0]}x{each.size[1]} at {each.bitrate:.0f} kb/s, "
        + goal.words(goal.merit(each.merit), 1)
        for each in rungs
    )
    sentences = [f"Rungs: {listed}.", *gaps]
    if not gaps and len(rungs) > 2:
        sentences.append("Those between the ends are set on even steps, not on targets.")
    if unmet:
        sentences.append(f"Nothing reaches {', '.join(f'{each:g}' for each in unmet)}.")
    return " ".join(sentences)


def _checked(session: TuningSession, recipes: list[EncodeRecipe], arguments: Ladder) -> StreamMap:
    """Refuse now what could not be written after the search."""
    master, top, folder = session.master, recipes[0], arguments.output_dir
    for recipe in recipes:
        master.note(shape_note(recipe.geometry, recipe.pixel_aspect))
    if top.geometry.depth > 8 and top.codec == "h264":
        master.note("Few players take 10-bit H.264; pix_fmt: yuv420p gives 8 bits.")
    if arguments.format == "json":
        return session.streams(top, (folder or Path()) / "rendition.mp4", is_written=bool(folder))
    if top.codec not in _PACKAGED_CODECS:
        message = f"HLS and DASH players do not take {top.codec}"
        raise ToolError("unsupported_format", message, "Choose another encoder, or format: json.")
    if not folder:
        return StreamMap(PACKAGE, [], [])
    streams = map_streams(master.contents, arguments, PACKAGE, "")
    if arguments.format == "hls" and arguments.audio == "auto":
        streams = with_stereo_aac(streams)
    master.notes.extend(streams.notes)
    return streams


def _short_of_apple(whole: OutputPackage, streams: StreamMap) -> Iterator[str]:
    """Yield a note for each of Apple's demands that no ladder of this source can meet."""
    if whole.video_range != "SDR":
        yield "Apple asks for HDR in HEVC or AV1, with SDR variants from an SDR master beside it."
    if whole.rate > _APPLES_RATE:
        yield f"Apple takes at most {_APPLES_RATE} frames a second; lower the source's rate first."
    if len(whole.video) < 2:
        yield "Apple asks for several bitrates, and this ladder has one."
    for track in (each.first for each in streams.of_kind("audio")):
        if track.span and abs(track.span[1] - whole.seconds) > _SAME_END:
            yield f"Apple asks for sound as long as the pictures, and the {track} is not."


def _entry(goal: Goal, point: Point, peak: int) -> dict[str, Any]:
    size = dict(zip(("width", "height"), point.size, strict=True))
    return size | {
        "bitrate_kbps": point.bitrate,
        "bandwidth_bps": peak,
        **goal.keyed(
            "score", "vmaf", round(goal.merit(point.merit), 4 if goal.scale.is_vmaf else 6)
        ),
        "crf": whole_if_possible(point.crf),
    }


def _rendition(prober: Prober, rung: Point) -> OutputRendition:
    probe = prober.probes[rung.crf]
    return OutputRendition(
        name=f"rendition_{rung.size[0]}x{rung.size[1]}_{round(rung.bitrate)}k",
        codecs=probe.codecs,
        peak_bps=probe.peak_bps,
        average_bps=round(rung.bitrate * 1000),
        size=rung.size,
        pixel_aspect=prober.recipe.pixel_aspect,
    )


def _stage(
    session: TuningSession,
    arguments: Ladder,
    plan: OutputPackage,
    rungs: list[tuple[Prober, float]],
    streams: StreamMap,
) -> tuple[OutputPackage, list[Dropped]]:
    files, folder = [prober.files[crf] for prober, crf in rungs], _staged(session, "")
    if arguments.format != "json":
        encodes = [(prober.files[crf], prober.recipe.planned_file) for prober, crf in rungs]
        return write_package(arguments.format, plan, encodes, streams, folder)
    dropped: list[Dropped] = []
    for (prober, _), file, rung in zip(rungs, files, plan.video, strict=True):
        dropped += write_file(
            [(file, 0)], prober.recipe.planned_file, streams, folder / f"{rung.name}.mp4"
        )
    return plan, list(dict.fromkeys(dropped))


def _tracks(whole: OutputPackage) -> list[dict[str, Any]]:
    return [
        {"name": each.name, "language": each.language, "title": each.title}
        | {"codecs": each.codecs or "webvtt", "layout": each.layout or None}
        for each in (*whole.audio, *whole.subtitles)
    ]


def _staged(session: TuningSession, name: str) -> Path:
    (session.folder / "staged").mkdir(exist_ok=True)
    return session.folder / "staged" / name


def _publish(session: TuningSession, folder: Path, name: str, manifest: object) -> Path:
    """Check every name before writing any, and write the manifest last."""
    files = sorted((session.folder / "staged").iterdir())
    files.append(_staged(session, name))
    files[-1].write_text(manifest if isinstance(manifest, str) else json.dumps(manifest, indent=1))
    context, overwrite = session.context, session.arguments.overwrite
    for path in files:
        context.guard.output_file(folder / path.name, overwrite=overwrite)
    for path in files:
        with context.write(folder / path.name, overwrite=overwrite) as temporary:
            shutil.copyfile(path, temporary)
    return folder / name


def _plot(goal: Goal, samples: list[Point], rungs: list[Point]) -> bytes:
    scores = [goal.merit(each.merit) for each in samples]
    spans = (
        (samples[0].bitrate / 1.2, samples[-1].bitrate * 1.2),
        score_span(min(scores), max(scores), goal.scale),
    )
    chart = Chart("Bitrate ladder", "kb/s", axis_label(goal.scale), *spans, log_x=True)
    for index, size in enumerate(sorted({each.size for each in samples})):
        colour = COLOURS[index % len(COLOURS)]
        own = [(p.bitrate, goal.merit(p.merit)) for p in samples if p.size == size]
        chart.line(own, colour)
        chart.dots(own, colour, 2)
        chart.dots(
            [(p.bitrate, goal.merit(p.merit)) for p in rungs if p.size == size],
            colour,
            7,
            hollow=True,
        )
        chart.legend(f"{size[0]}x{size[1]}", colour)
    for rung in rungs:
        chart.label((rung.bitrate, goal.merit(rung.merit)), f"{rung.bitrate:.0f} kb/s")
    chart.legend("rings: the rungs", "white")
    return chart.png()


def _usual_sizes(master: Master) -> list[tuple[int, int]]:
    shown = displayed(master.video.info)
    short = min(shown.width, shown.height)
    lower = [lines for lines in _LINES if lines < 0.9 * short][:3] or [short * 3 // 4, short // 2]
    smaller = [
        (round(shown.width * n / short / 2) * 2, round(shown.height * n / short / 2) * 2)
        for n in lower
    ]
    return [(shown.width // 2 * 2, shown.height // 2 * 2), *smaller]
