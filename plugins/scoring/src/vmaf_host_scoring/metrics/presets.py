"""The common test conditions of AOM and Netflix."""

from vmaf_host_scoring.metrics.grammar import ModelRequest

NEG = "vmaf_neg"
_IN_DECIBELS = "enable_db=true:clip_db=true"


def preset(aom: str | None, netflix: str | None) -> tuple[list[ModelRequest], list[str]] | None:
    """Return the models and features of a preset, or None if there is no preset."""
    if aom:
        major = int(aom[1])
        features = [
            "psnr=reduced_hbd_peak=true:enable_apsnr=true:min_sse=0.5",
            "ciede",
            f"float_ssim={'scale=1:' if major >= 7 else ''}{_IN_DECIBELS}",
            f"float_ms_ssim={_IN_DECIBELS}",
            "psnr_hvs",
        ]
        if major >= 3:
            features.append("cambi")
        return _with_neg("vmaf_v0.6.1"), features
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
