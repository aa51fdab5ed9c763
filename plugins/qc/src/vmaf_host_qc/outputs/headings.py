"""Findings as a few words each, for a reader who does not know the codes."""

from vmaf_host_media import moment
from vmaf_host_scoring.api import Failure
from vmaf_host_scoring.display import in_words

_HEADINGS = {
    "ambiguous_master": "Several masters fit its name",
    "audio_added": "Sound that the master lacks",
    "audio_layout": "Different sound channels",
    "audio_length": "Sound of a different length",
    "audio_loudness": "A different loudness",
    "audio_mismatch": "The wrong sound",
    "audio_not_measurable": "The sound could not be measured",
    "audio_offset": "Sound out of sync",
    "audio_sync_unknown": "The sync could not be confirmed",
    "bandwidth_overstated": "The manifest overstates the bandwidth",
    "black": "A black picture",
    "blocking": "A blocky picture",
    "blur": "A blurred picture",
    "chapters_differ": "Different chapters",
    "colour_differs": "Different colours",
    "corrupt_media": "A damaged file",
    "downmixed": "The sound is a downmix",
    "empty_track": "An empty track",
    "flashing": "Flashes that can cause seizures",
    "frozen": "A frozen picture",
    "gone": "In the baseline, but not delivered",
    "hdr_lost": "HDR is lost",
    "hdr_mismatch": "Only one side is HDR",
    "io_error": "The file cannot be read",
    "keyframes_misaligned": "Keyframes differ between renditions",
    "labels_differ": "Different labels",
    "manifest_bandwidth": "The manifest understates the bandwidth",
    "manifest_codecs": "The manifest misstates the codecs",
    "manifest_duration": "The manifest misstates a length",
    "manifest_frame_rate": "The manifest misstates the frame rate",
    "manifest_resolution": "The manifest misstates the size",
    "metadata_lost": "Metadata is lost",
    "no_encode": "The master has no encode",
    "no_master": "No master fits its name",
    "not_found": "The file is missing",
    "only_master": "Held to the only master",
    "picture_differs": "The picture differs from the master's",
    "presentation_differs": "A player shows it differently",
    "rendition_missing": "A rendition is missing",
    "ruined": "A ruined picture",
    "scan_differs": "Different interlacing",
    "score_fell": "A lower score than the baseline's",
    "shape_differs": "A different shape",
    "shape_mismatch": "A different shape",
    "silent": "A silent track or channel",
    "size_grew": "Larger than in the baseline",
    "sound_differs": "The sound differs from the master's",
    "subtitles_differ": "Different subtitles",
    "subtitles_missing": "Subtitles are missing",
    "timing_differs": "Different timing",
    "unreadable_media": "Not a readable video",
    "upscaled": "Larger than the master",
}
_FIGURES = {"as_played": "the score", "worst_second": "the worst second"}


def heading(finding: Failure) -> str:
    if finding.code == "rule":
        rule = str(finding.rule)
        for figure, words in _FIGURES.items():
            rule = rule.replace(figure, f"{words} ", 1) if rule.startswith(figure) else rule
        return f"Breaks the rule {rule}"
    if finding.rule:
        return f"Breaks clause {finding.rule}"
    return _HEADINGS.get(finding.code) or in_words(finding.code)


def place(findings: list[Failure], seconds: float | None) -> str:
    """Say where some findings of one kind lie, in a video of that length."""
    spans = [(each.start, each.end) for each in findings if each.start is not None and each.end]
    if not spans:
        return ""
    start, end = spans[0]
    if seconds and end - start > 0.98 * seconds:
        return "throughout"
    return f"{'worst ' if findings[0].rule else ''}from {moment(start)} to {moment(end)}" + (
        ", and later" if spans[1:] else ""
    )
