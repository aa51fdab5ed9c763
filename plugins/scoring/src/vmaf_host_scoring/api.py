"""What a metric, an engine or a pack that scores may build on.

Importing it loads PyAV, so do that inside a tool.

Nothing here checks the allowlist for a video: pass only paths that the guard has passed.
"""

from vmaf_host_media.api import (
    SITINGS,
    ArrayVideo,
    Frame,
    Geometry,
    Light,
    Sound,
    Source,
    SourceReader,
    Video,
    VideoInfo,
)
from vmaf_host_scoring.engines.compiled import Compiled
from vmaf_host_scoring.engines.partial import PartialEngine
from vmaf_host_scoring.engines.program import program_path
from vmaf_host_scoring.engines.trial import libvmaf_columns
from vmaf_host_scoring.metrics.extraction import Extraction
from vmaf_host_scoring.metrics.grammar import Feature
from vmaf_host_scoring.metrics.models import mismatched_model_warning
from vmaf_host_scoring.metrics.protocol import (
    Column,
    Format,
    FrameTable,
    Metric,
    MetricSpec,
    PairRun,
    Provenance,
    Run,
    Scale,
    Selection,
    SeparateRuns,
)
from vmaf_host_scoring.metrics.recipe import Engine, Recipe
from vmaf_host_scoring.notices import UNTRUSTWORTHY, WARNING_CODES, Notice
from vmaf_host_scoring.reports.report import Report
from vmaf_host_scoring.reports.rules import Failure, Rule
from vmaf_host_scoring.reports.summary import pooled
from vmaf_host_scoring.tools.for_packs import (
    deciding_column,
    deciding_metric,
    frame_scores,
    played_scores,
    score_pair,
    scoring_key,
    start_feature,
)
from vmaf_host_scoring.tools.scorer import Scorer

__all__ = [
    "SITINGS",
    "UNTRUSTWORTHY",
    "WARNING_CODES",
    "ArrayVideo",
    "Column",
    "Compiled",
    "Engine",
    "Extraction",
    "Failure",
    "Feature",
    "Format",
    "Frame",
    "FrameTable",
    "Geometry",
    "Light",
    "Metric",
    "MetricSpec",
    "Notice",
    "PairRun",
    "PartialEngine",
    "Provenance",
    "Recipe",
    "Report",
    "Rule",
    "Run",
    "Scale",
    "Scorer",
    "Selection",
    "SeparateRuns",
    "Sound",
    "Source",
    "SourceReader",
    "Video",
    "VideoInfo",
    "deciding_column",
    "deciding_metric",
    "frame_scores",
    "libvmaf_columns",
    "mismatched_model_warning",
    "played_scores",
    "pooled",
    "program_path",
    "score_pair",
    "scoring_key",
    "start_feature",
]
