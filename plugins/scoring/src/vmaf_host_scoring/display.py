"""What a pack that shows scores to people may build on: charts, pages, and a report's frames.

Importing it loads PyAV, so do that inside a tool.
"""

from vmaf_host_scoring.conform.pair import Pair
from vmaf_host_scoring.notices import in_words, is_inner
from vmaf_host_scoring.render.chart import COLOURS, Chart, axis_label, score_span
from vmaf_host_scoring.render.damage import worst_region
from vmaf_host_scoring.render.formats import spreadsheet_cell
from vmaf_host_scoring.render.html import filled_page
from vmaf_host_scoring.render.paths import PathShortener, labels_of, short_model, short_names
from vmaf_host_scoring.render.report_frames import ReportFrames
from vmaf_host_scoring.render.screen import TONE_MAPPED, Pixels
from vmaf_host_scoring.render.sheet import (
    FULL_SCALE_ERROR,
    HEAT_PALETTE,
    encoded,
    heat_levels,
    panels_of,
)
from vmaf_host_scoring.render.study import Study, StudyPoint
from vmaf_host_scoring.render.worst import worst_rows
from vmaf_host_scoring.reports.report import finite
from vmaf_host_scoring.reports.store import load_report

__all__ = [
    "COLOURS",
    "FULL_SCALE_ERROR",
    "HEAT_PALETTE",
    "TONE_MAPPED",
    "Chart",
    "Pair",
    "PathShortener",
    "Pixels",
    "ReportFrames",
    "Study",
    "StudyPoint",
    "axis_label",
    "encoded",
    "filled_page",
    "finite",
    "heat_levels",
    "in_words",
    "is_inner",
    "labels_of",
    "load_report",
    "panels_of",
    "score_span",
    "short_model",
    "short_names",
    "spreadsheet_cell",
    "worst_region",
    "worst_rows",
]
