"""The tools' arguments. This loads at every start, so it imports nothing heavy."""

from typing import Any, Literal

import attrs

from vmaf_host import InputFile, InputSource, argument

MOST_KEYFRAMES = 12

Preset = Literal["ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower"]


@attrs.frozen(kw_only=True)
class AnalyzeVideo:
    path: InputSource
    profile: Literal["editing", "full"] = "editing"
    overwrite: bool = argument("Let the models replace imported text", default=False)


@attrs.frozen(kw_only=True)
class ExportAnalysis:
    source: InputSource = argument("An analysed video")
    output_path: str = argument("A JSON file under a write root")
    overwrite: bool = False


@attrs.frozen(kw_only=True)
class ImportAnalysis:
    path: InputFile = argument("A file that export_analysis wrote")
    source: InputSource | None = argument("The video, if it has moved", default=None)
    overwrite: bool = argument("Replace a stored transcript that differs", default=False)


@attrs.frozen(kw_only=True)
class Speech:
    min_duration: float = argument(minimum=0)
    max_duration: float = argument(minimum=0.1)
    pause_duration: float = argument(default=0.8, minimum=0.01)

    def __attrs_post_init__(self) -> None:
        if self.min_duration > self.max_duration:
            raise ValueError("min_duration is over max_duration")


@attrs.frozen(kw_only=True)
class BuildCatalog:
    sources: tuple[InputSource, ...] = argument("Default: every analysed video", default=())
    mode: Literal["visual", "speech"] = "visual"
    speech: Speech | None = argument("Seconds; for speech mode, which needs it", default=None)
    offset: int = argument("Scenes to skip", default=0, minimum=0)

    def __attrs_post_init__(self) -> None:
        if (self.mode == "speech") != (self.speech is not None):
            raise ValueError('mode "speech" and speech: {min_duration, max_duration} go together')


@attrs.frozen(kw_only=True)
class SceneKeyframes:
    scene_ids: tuple[str, ...] = argument(min_items=1, max_items=MOST_KEYFRAMES)


@attrs.frozen(kw_only=True)
class SceneTranscripts:
    scene_ids: tuple[str, ...] = argument(min_items=1)


@attrs.frozen(kw_only=True, slots=False)
class CheckEdit:
    # Untyped, because a fault in a plan is an ordinary reply.
    plan: dict[str, Any]


@attrs.frozen(kw_only=True, slots=False)
class RunEdit(CheckEdit):
    # Text, since it may get a suffix before the guard sees it.
    output_path: str = argument("A .mp4, .mov or .mkv file under a write root")
    overwrite: bool = False
    target_vmaf: float | None = argument(
        "Pick the CRF that reaches this mean; about 3 encodes", default=None, minimum=1, maximum=100
    )
    crf: float | None = argument(default=None, shown_default=23, minimum=1, maximum=51)
    preset: Preset = "medium"

    def __attrs_post_init__(self) -> None:
        if self.target_vmaf and self.crf:
            raise ValueError("give target_vmaf or crf, not both")
