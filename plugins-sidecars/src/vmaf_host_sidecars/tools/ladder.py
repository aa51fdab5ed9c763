"""run_ladder."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from vmaf_host import Context, Image, Reply, ToolError
from vmaf_host_scoring.api import COLOURS, Chart, axis_label, score_span
from vmaf_host_sidecars.arguments import Ladder
from vmaf_host_sidecars.lists import parse_sizes
from vmaf_host_sidecars.quoting import command_line
from vmaf_host_sidecars.tuning import manifests
from vmaf_host_sidecars.tuning.encode import EncodeRecipe
from vmaf_host_sidecars.tuning.encoders import settings_for
from vmaf_host_sidecars.tuning.goal import Goal
from vmaf_host_sidecars.tuning.hull import Point, spaced, upper_hull
from vmaf_host_sidecars.tuning.manifests import Track
from vmaf_host_sidecars.tuning.master import Master, displayed
from vmaf_host_sidecars.tuning.mux import audio_codecs, audio_lead, check_output, mux, needs_aac
from vmaf_host_sidecars.tuning.probe import Prober
from vmaf_host_sidecars.tuning.session import (
    Session,
    open_session,
    whole_if_possible,
)
from vmaf_host_sidecars.tuning.streams import (
    audio_codec_string,
    keyframe_groups,
    peak_bits_per_second,
)

_MANIFESTS = {"json": "ladder.json", "hls": "master.m3u8", "dash": "manifest.mpd"}
_SEGMENT_SECONDS = 2
_LINES = (2160, 1440, 1080, 720, 540, 360)


def run_ladder(arguments: Ladder, context: Context) -> Reply:
    settings, folder = (
        settings_for(arguments.encoder, arguments, context.cores),
        arguments.output_dir,
    )
    with open_session(arguments, context) as session:
        master, goal = session.master, session.goal
        targets = sorted(
            goal.targets(arguments, arguments.target_vmafs, "95,88,78,65"), key=goal.merit
        )
        sizes = (
            parse_sizes(arguments.resolutions) if arguments.resolutions else _usual_sizes(master)
        )
        session.expect(len(sizes) * len(targets) * 0.7, len(master.frames))  # some are skipped
        keyint = settings.keyint or max(1, round(_SEGMENT_SECONDS * master.rate))
        settings = attrs.evolve(settings, keyint=keyint, fixed_gop=True)
        if folder:
            context.guard.output_file(
                folder / _MANIFESTS[arguments.format], overwrite=arguments.overwrite
            )
            if arguments.format == "json":
                check_output(folder / "rendition.mp4", master, settings.encoder)
        recipes = {
            size: EncodeRecipe(master, settings, master.geometry_for(settings.encoder, size))
            for size in sizes
        }
        master.notes.extend(_notes(list(recipes.values()), arguments))
        probers = {
            size: session.prober(recipe, keep=bool(folder)) for size, recipe in recipes.items()
        }
        while True:
            rungs, unmet = _choose(session, probers, targets, arguments)
            # What is written must be what was measured, so a remembered rung is encoded afresh.
            stale = [each for each in rungs if folder and each.crf not in probers[each.size].files]
            if not stale:
                break
            for rung in stale:
                probers[rung.size].encode(rung.crf)
        tracks = [_track(session, probers[rung.size], rung, arguments) for rung in rungs]
        audio = (
            _audio_track(session, keyint)
            if folder and arguments.format == "dash" and audio_codecs(master)
            else None
        )
        renditions = [
            _entry(goal, rung, track.peak_bps)
            | {
                "codecs": track.codecs,
                "command": command_line(recipes[rung.size].command(rung.crf, f"{track.name}.mp4")),
            }
            for rung, track in zip(rungs, tracks, strict=True)
        ]
        samples = sorted(_points(session, probers))
        manifest: Any
        if arguments.format == "hls":
            manifest = manifests.hls_master(tracks, float(master.rate))
        elif arguments.format == "dash":
            every = [*tracks, audio] if audio else tracks
            manifest = manifests.dash_manifest(
                every, master.seconds(master.frames), keyint, master.rate
            )
        else:
            entries = [
                _entry(goal, each, probers[each.size].probes[each.crf].peak_bps) for each in samples
            ]
            manifest = {
                "schema": "vmaf-tune-ladder/v1",
                "renditions": renditions,
                "samples": entries,
            }
        data = {"text": _in_words(goal, rungs, unmet)} | session.common()
        data |= {
            "format": arguments.format,
            "manifest": manifest,
            "unreachable_targets": unmet,
        }
        data |= {
            "encoder": settings.encoder.name,
            "settings": settings.echo(),
            "encodes": sum(p.encodes for p in probers.values()),
        }
        if arguments.format != "json":
            data["renditions"] = renditions
        if folder:
            data["output"] = _publish(session, folder, _MANIFESTS[arguments.format], manifest)
    return Reply(data, (Image(_plot(goal, samples, rungs)),) if arguments.plot else ())


def _in_words(goal: Goal, rungs: list[Point], unmet: list[float]) -> str:
    listed = "; ".join(
        f"{each.size[0]}x{each.size[1]} at {each.bitrate:.0f} kb/s, "
        + goal.words(goal.merit(each.merit), 1)
        for each in rungs
    )
    missed = f" Nothing reaches {', '.join(f'{each:g}' for each in unmet)}." if unmet else ""
    return f"Rungs: {listed}. Those between the ends are spaced evenly, not set on targets.{missed}"


def _notes(recipes: list[EncodeRecipe], arguments: Ladder) -> Iterator[str]:
    master = recipes[0].master
    for recipe in recipes:
        size, aspect = recipe.geometry, recipe.pixel_aspect
        shape = size.width / size.height
        if (shape - 1) * (shape * aspect - 1) < -0.1:
            raise ToolError(
                "shape_mismatch",
                f"{size.size} lies across the source as it is displayed",
                f"Give {size.height}x{size.width}; probe_media shows the displayed size.",
            )
        if abs(aspect - 1) > 0.05:
            yield f"{size.size} keeps the source's shape with pixels of {aspect}."
    if recipes[0].geometry.depth > 8 and recipes[0].settings.encoder.name == "libx264":
        yield "Few players take 10-bit H.264; pix_fmt yuv420p gives 8 bits."
    if arguments.output_dir and arguments.format != "json":
        if needs_aac(master):
            yield f"The {audio_codecs(master)[0]} audio was encoded as AAC, for players' sake."
        if lead := audio_lead(master):
            yield f"The {lead:.2f} s of sound before the first picture are not played."


def _choose(
    session: Session,
    probers: dict[tuple[int, int], Prober],
    targets: list[float],
    arguments: Ladder,
) -> tuple[list[Point], list[float]]:
    for prober in probers.values():
        for target in targets:
            if (
                _is_beaten(session, prober, probers, target)
                or not session.find(prober, target).is_met
            ):
                break
    points, goal = _points(session, probers), session.goal
    cheapest = {
        t: min((p for p in points if p.merit >= goal.merit(t)), default=None) for t in targets
    }
    ends = [each for each in cheapest.values() if each]
    if not ends:
        best = max(points, key=lambda each: each.merit)
        raise ToolError(
            "target_unreachable",
            f"No encode reaches {targets[0]:g}; the best was "
            f"{goal.scale.text(goal.merit(best.merit))}, "
            f"at {best.size[0]}x{best.size[1]} and CRF {best.crf:g}",
            "Ease the targets, add a larger resolution, or lift maxrate.",
        )
    hull = upper_hull(
        [
            each
            for each in points
            if ends[0].bitrate <= each.bitrate <= ends[-1].bitrate and each.merit >= ends[0].merit
        ]
    )
    rungs = spaced(
        _distinct(hull), arguments.quality_tiers, by_bitrate=arguments.spacing == "log_bitrate"
    )
    return rungs, [target for target, found in cheapest.items() if found is None]


def _is_beaten(
    session: Session, prober: Prober, probers: dict[tuple[int, int], Prober], target: float
) -> bool:
    """Whether this size already misses the target at a bitrate where a larger one meets it."""
    least = session.goal.merit(target)
    met = [each.bitrate for each in _points(session, probers) if each.merit >= least]
    missed = [each.bitrate for each in _points(session, {(0, 0): prober}) if each.merit < least]
    return bool(met and missed) and max(missed) >= min(met)


def _distinct(hull: list[Point]) -> list[Point]:
    """Probes that close in on one target make no separate rungs; the ends stay."""
    kept = hull[:1]
    for point in hull[1:-1]:
        if point.bitrate > 1.15 * kept[-1].bitrate and hull[-1].bitrate > 1.15 * point.bitrate:
            kept.append(point)
    return kept + hull[1:][-1:]


def _points(session: Session, probers: dict[tuple[int, int], Prober]) -> list[Point]:
    return [
        Point(probe.bitrate_kbps, session.goal.merit(session.score(probe)), size, crf)
        for size, prober in probers.items()
        for crf, probe in prober.probes.items()
    ]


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


def _track(session: Session, prober: Prober, rung: Point, arguments: Ladder) -> Track:
    """Written renditions are staged, and measured with their container and audio."""
    probe, master = prober.probes[rung.crf], session.master
    name = f"rendition_{rung.size[0]}x{rung.size[1]}_{round(rung.bitrate)}k"
    track = Track(
        name=name,
        codecs=probe.codecs,
        peak_bps=probe.peak_bps,
        average_bps=round(rung.bitrate * 1000),
        size=rung.size,
        pixel_aspect=prober.recipe.pixel_aspect,
    )
    if not arguments.output_dir:
        return track
    path, pieces = _staged(session, f"{name}.mp4"), [(prober.files[rung.crf], 0.0)]
    if arguments.format == "json":
        mux(pieces, master, path)
        return track
    mux(pieces, master, path, audio=arguments.format == "hls", fragment_seconds=_SEGMENT_SECONDS)
    layout, seconds = manifests.layout_of(path), master.seconds(master.frames)
    durations = np.diff([*(start for start, _ in keyframe_groups(pieces[0][0])), seconds]).tolist()
    sizes = [each.end - each.start for each in layout.fragments]
    if arguments.format == "hls":
        _staged(session, f"{name}.m3u8").write_text(manifests.hls_media(name, layout, durations))
    return attrs.evolve(
        track,
        codecs=",".join(filter(None, (probe.codecs, audio_codec_string(path)))),
        peak_bps=peak_bits_per_second(sizes, durations),
        average_bps=round(8 * sum(sizes) / seconds),
        layout=layout,
    )


def _audio_track(session: Session, keyint: int) -> Track:
    master, path = session.master, _staged(session, "audio.mp4")
    seconds = float(keyint / master.rate)
    mux([], master, path, fragment_seconds=seconds)
    layout = manifests.layout_of(path)
    sizes = [each.end - each.start for each in layout.fragments]
    average = round(8 * sum(sizes) / master.seconds(master.frames))
    peak = max(average, peak_bits_per_second(sizes, [seconds] * len(sizes)))
    return Track(
        name="audio",
        codecs=str(audio_codec_string(path)),
        peak_bps=peak,
        average_bps=average,
        layout=layout,
    )


def _staged(session: Session, name: str) -> Path:
    (session.folder / "staged").mkdir(exist_ok=True)
    return session.folder / "staged" / name


def _publish(session: Session, folder: Path, name: str, manifest: object) -> Path:
    """Check every name before writing any, and write the manifest last."""
    files = sorted((session.folder / "staged").iterdir())
    files.append(_staged(session, name))
    files[-1].write_text(manifest if isinstance(manifest, str) else json.dumps(manifest, indent=1))
    context, overwrite = session.context, session.arguments.overwrite
    for path in files:
        if (
            context.guard.output_file(folder / path.name, overwrite=overwrite)
            in session.master.source.files()
        ):
            raise ToolError(
                "output_exists", f"{folder / path.name} is the source", "Choose another output_dir."
            )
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
        colour, own = (
            COLOURS[index % len(COLOURS)],
            [(p.bitrate, goal.merit(p.merit)) for p in samples if p.size == size],
        )
        chart.line(own, colour)
        chart.dots(own, colour, 2)
        chart.dots(
            [(p.bitrate, goal.merit(p.merit)) for p in rungs if p.size == size],
            colour,
            7,
            hollow=True,
        )
        chart.legend(f"{size[0]}x{size[1]}", colour)
    chart.legend("rings: the rungs", "white")
    return chart.png()


def _usual_sizes(master: Master) -> list[tuple[int, int]]:
    shown = displayed(master.video.info)
    short = min(shown.width, shown.height)
    lower = [lines for lines in _LINES if lines < 0.9 * short][:3] or [short * 3 // 4, short // 2]
    return [
        (round(shown.width * n / short / 2) * 2, round(shown.height * n / short / 2) * 2)
        for n in (short, *lower)
    ]
