"""The checks that every encode gets. A later one may read what the earlier ones found."""

from collections.abc import Iterator
from contextlib import ExitStack

from vmaf_host_qc.checks.flashing import flashing
from vmaf_host_qc.declared import ManifestCheck
from vmaf_host_qc.delivery.allowed import Allowance, of_copy_alone
from vmaf_host_qc.delivery.encode import Check, Encode
from vmaf_host_qc.faults import Finding, Span, overlap, span_of, whole_of
from vmaf_host_qc.pictures.between import odd_unpaired_frames
from vmaf_host_qc.pictures.faults import picture_faults
from vmaf_host_qc.pictures.timing import TimingCheck
from vmaf_host_qc.sound.faults import check_sound, joins
from vmaf_host_qc.sound.tracing import trace_of
from vmaf_host_scoring.api import Failure


def _manifest(encode: Encode) -> list[Failure]:
    return encode.title.shared(ManifestCheck, encode.manifest).faults(encode.rendition)


def _marked_gaps(encode: Encode) -> list[Span]:
    """Return the stretches that the encode's playlist marks as missing."""
    if not encode.manifest:
        return []
    return encode.title.shared(ManifestCheck, encode.manifest).gaps(encode.rendition)


def _timing(encode: Encode) -> Iterator[Failure]:
    assert encode.report and encode.master
    check = TimingCheck(encode.report, encode.master, encode.presentation, encode.limits)
    yield from check.faults(_marked_gaps(encode))


def _pictures(encode: Encode) -> Iterator[Finding]:
    report, shown, limits, unpaired = encode.report, encode.presentation, encode.limits, []
    assert report
    if encode.master:
        edits = {each.code for each in encode.found}
        unpaired = odd_unpaired_frames(
            encode.source, shown, report, limits.picture_difference, edits
        )
    marked = _marked_gaps(encode)
    for each in picture_faults(report, unpaired, shown.rate, limits):
        if not (each.code == "frozen" and any(overlap(span_of(each.failure), e) for e in marked)):
            yield each


def _presentation(encode: Encode) -> Iterator[Failure]:
    report, master, shown = encode.report, encode.title.master, encode.presentation
    assert report
    yield from of_copy_alone(shown, whole_of(report))
    if not master:
        return
    is_other_scan = master.shown.scan != shown.scan
    yield from Allowance(
        master=master.shown,
        copy=shown,
        report=report,
        is_in_package=bool(encode.manifest),
        master_combing=master.combing() if is_other_scan else None,
        is_combed=is_other_scan and encode.presented.combing() is not None,
    ).failures(whole_of(report))


def _sound(encode: Encode) -> Iterator[Failure | Finding]:
    report, title, master = encode.report, encode.title, encode.title.master
    assert report
    for name, side in (("The master's", master), ("Its", encode.presented)):
        for track in side.empty_tracks if side else ():
            yield Failure("empty_track", f"{name} {track} holds no sound.", *whole_of(report))
    with ExitStack() as own:
        # A package's renditions often share their sound.
        tracks = title.listen(encode.presented, title if encode.manifest else own)
        sources = title.listen(master, title) if master and master.holds_sound else None
        if (
            master
            and sources
            and len(master.source.sound()) == 1
            and (counts := joins(sources, tracks))
        ):
            sources = title.listen(master, title, counts)
        sound = check_sound(sources, tracks, report, encode.limits)
        if tracks:
            encode.trace = trace_of(None, tracks[0], "The sound", sound.whole)
    encode.sound = sound.tracks
    yield from sound.findings


CHECKS = (
    Check(
        name="manifest",
        find=_manifest,
        applies=lambda encode: encode.manifest,
        needs_pictures=False,
        warnings=("bandwidth_overstated",),
    ),
    Check(name="timing", find=_timing, applies=lambda encode: encode.master),
    Check(name="pictures", find=_pictures),
    Check(name="flashing", find=flashing),
    Check(name="presentation", find=_presentation),
    Check(name="sound", find=_sound),
)
