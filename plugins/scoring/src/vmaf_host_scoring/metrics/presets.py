"""The common test conditions of AOM and Netflix."""

from vmaf_host_scoring.metrics.grammar import ModelRequest

NEG = "vmaf_neg"
_IN_DECIBELS = "enable_db=true:clip_db=true"


def preset(aom: str | None, netflix: str | None) -> tuple[list[ModelRequest], list[str]] | None:
    """The preset's models and features."""
    if aom:
        major = int(aom[1])
        features = [
            "psnr=reduced_hbd_peak=true:enable_apsnr=true:min_sse=0.5",
            "ciede",
            f"float_ssim={'scale=1:' if major >= 7 else ''}{_IN_DECIBELS}",
            f"float_ms_ssim={_IN_DECIBELS}",
            "psnr_hvs",
        ]
        return _with_neg("vmaf_v0.6.1"), features + ["cambi"] * (major >= 3)
    if netflix:
        features = [
            "psnr=enable_chroma=true:enable_apsnr=true",
            f"float_ssim={_IN_DECIBELS}",
            "cambi",
        ]
        return _with_neg("vmaf_4k_v0.6.1"), features
    return None


def _with_neg(version: str) -> list[ModelRequest]:
    return [ModelRequest(version=version), ModelRequest(version=f"{version}neg", name=NEG)]
