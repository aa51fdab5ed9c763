"""analyze_video. Each step is stored when it ends, and is not done again."""

from collections.abc import Sequence
from contextlib import closing
from fractions import Fraction
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

from vmaf_host import Context
from vmaf_host_editing.analysis.captions import CaptionError, Ollama
from vmaf_host_editing.analysis.names import name_for
from vmaf_host_editing.analysis.scenes import Catalog
from vmaf_host_editing.analysis.store import (
    Analysis,
    Facts,
    Shot,
    identified,
    load_analysis,
    picture_facts,
    save_analysis,
    stamp_of,
)
from vmaf_host_editing.analysis.timing import read_timing
from vmaf_host_editing.analysis.whisper import Transcriber
from vmaf_host_editing.arguments import AnalyzeVideo
from vmaf_host_editing.media.footage import Footage
from vmaf_host_editing.media.keyframes import keyframe
from vmaf_host_editing.settings import CAPTION_MODEL, WHISPER_MODEL, EditingSettings
from vmaf_host_media.api import (
    Source,
    Video,
    changed_while_read,
    find_shots,
    first_video_stream,
    open_container,
    present,
)

Outcome = dict[str, str | None]

IMPORTED = "imported"
_KEPT = "The import's {} stayed; overwrite: true has {} do the work again."


def analyze_video(arguments: AnalyzeVideo, context: Context) -> dict[str, Any]:
    path, stamp = arguments.path, stamp_of(arguments.path)
    stored = load_analysis(path, stamp, context)
    if stored and arguments.overwrite and _outlasts_its_video(stored, path):
        stored = None
    if (analysis := stored) is None:
        known = identified(path)
        analysis = find_scenes(path, stamp, context.part(0, 3))
        analysis.identity, analysis.sha256 = known
        _save(analysis, path, context)
    name_for(path, context)
    keeps = (analysis.is_imported or analysis.speech_model == IMPORTED) and not arguments.overwrite
    speech = _transcribe(analysis, path, keeps, context.part(1, 3))
    captions, sent_to = _caption(analysis, path, keeps, context.part(2, 3))
    facts = analysis.facts
    return {
        "source": path,
        "duration": round(facts.duration, 6),
        "fps": round(float(facts.rate), 6),
        "width": facts.width,
        "height": facts.height,
        "scenes": len(analysis.shots),
        "analyzers": _listed(speech, captions),
        "frames_sent_to": sent_to,
        "cached": stored is not None,
    }


def _outlasts_its_video(analysis: Analysis, path: Path) -> bool:
    """Return whether an analysis took a jump of the video's clock for time that it plays."""
    return analysis.facts.duration > present(path).seconds + 1


def has_captions(analysis: Analysis) -> bool:
    return any(shot.caption is not None for shot in analysis.shots)


def stored_outcomes(analysis: Analysis) -> list[Outcome]:
    models = analysis.speech_model, analysis.caption_model
    return _listed(*(_completed(each) if each else _skipped("It was not run.") for each in models))


def _listed(speech: Outcome, captions: Outcome) -> list[Outcome]:
    outcomes = {
        "semantic_scene_detector": _completed("vmaf-host's shot detector"),
        "audio_to_text": speech,
        "scene_vlm": captions,
        "face_tracker": _skipped("This pack finds no faces."),
        "audio_classifier": _skipped("This pack classifies no sound, in either profile."),
    }
    return [{"analyzer": name, **outcome} for name, outcome in outcomes.items()]


def find_scenes(path: Path, stamp: str, context: Context) -> Analysis:
    with closing(Source((path,)).open(threads=context.cores)) as video:
        total, done = video.info.frame_count, count(1)
        spans = find_shots(video, lambda: context.progress(next(done), total, "scenes"))
        facts, times = facts_of(path, video, spans[-1].stop)
    shots = [Shot(times[span.start], times[span.stop]) for span in spans]
    return Analysis(stamp=stamp, facts=facts, shots=shots)


def facts_of(path: Path, video: Video, frames: int) -> tuple[Facts, Sequence[float]]:
    """Return a video's facts, and the seconds at which each frame starts and the last ends."""
    has_audio, nominal = False, None
    for sound in Source((path,)).sound()[:1]:
        with open_container(sound.groups[0]) as container:
            tracks = container.streams.audio
            has_audio = bool(tracks) and tracks[0].codec_context is not None
            if container.streams.video:
                stated = first_video_stream(container, str(path)).guessed_rate
                nominal = Fraction(stated) if stated else None
    timing = read_timing(video, frames, nominal)
    facts = Facts(
        **picture_facts(video),
        fps=(timing.rate.numerator, timing.rate.denominator),
        duration=timing.times[-1],
        first_timestamp=video.info.first_timestamp,
        longest_hold=timing.longest_hold,
        has_audio=has_audio,
    )
    return facts, timing.times


def _transcribe(analysis: Analysis, path: Path, keeps: bool, context: Context) -> Outcome:
    model, facts = EditingSettings().whisper_model, analysis.facts
    if not facts.has_audio:
        return _skipped("The video has no sound.")
    if analysis.speech_model and model in ("", analysis.speech_model):
        return _completed(analysis.speech_model)
    if keeps and analysis.words is not None:
        return _skipped(_KEPT.format("transcript", model))
    if not (model and find_spec("transformers") and find_spec("torch")):
        return _skipped(
            f"Needs the whisper extra, and {WHISPER_MODEL} (openai/whisper-small, say)."
        )
    try:
        transcriber = Transcriber(model, context.cores)
    except Exception as error:
        return _failed("initialization_failed", f"{model}: {error}")
    try:
        words = transcriber.words(
            path, facts, lambda at: context.progress(at, facts.duration, "speech")
        )
    except Exception as error:
        return _failed("execution_failed", str(error))
    analysis.words, analysis.speech_model = words, model
    _save(analysis, path, context)
    return _completed(model)


def _caption(
    analysis: Analysis, path: Path, keeps: bool, context: Context
) -> tuple[Outcome, str | None]:
    """Caption the shots, and return the outcome and where frames were sent in this call."""
    settings = EditingSettings()
    host, model = settings.ollama_host, settings.caption_model
    is_whole = all(shot.caption is not None for shot in analysis.shots)
    if is_whole and model in ("", analysis.caption_model):
        return _completed(str(analysis.caption_model)), None
    if keeps and model not in ("", analysis.caption_model) and has_captions(analysis):
        return _skipped(_KEPT.format("captions", model)), None
    if not (host and model):
        return _skipped(f"Needs OLLAMA_HOST and {CAPTION_MODEL}; frames are then sent there."), None
    try:
        ollama = Ollama(host, model)
    except ValueError as error:
        return _failed("initialization_failed", str(error)), None
    if analysis.caption_model != model:
        analysis.shots = [Shot(shot.start, shot.end) for shot in analysis.shots]
        analysis.caption_model = model
    scenes = Catalog(context).scenes(path)
    with Footage(context.cores) as footage:
        for done, (shot, scene) in enumerate(zip(analysis.shots, scenes, strict=True)):
            if shot.caption is None:
                context.progress(done, len(scenes), "captions")
                try:
                    shot.caption, shot.shot_type = ollama.describe(keyframe(scene, footage))
                except CaptionError as error:
                    return _failed("execution_failed", f"{ollama.address}: {error}"), ollama.address
                _save(analysis, path, context)
    return _completed(model), ollama.address


def _save(analysis: Analysis, path: Path, context: Context) -> None:
    if stamp_of(path) != analysis.stamp:
        raise changed_while_read(path)
    save_analysis(analysis, context)


def _completed(model: str) -> Outcome:
    return {"status": "completed", "reason": None, "detail": model}


def _skipped(why: str) -> Outcome:
    return {"status": "skipped", "reason": "disabled", "detail": why}


def _failed(reason: str, why: str) -> Outcome:
    return {"status": "failed", "reason": reason, "detail": why[:400]}
