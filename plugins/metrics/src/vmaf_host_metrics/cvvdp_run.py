"""Feeding the cvvdp package frame by frame. Importing this loads PyTorch."""

import math
from typing import Any

import attrs
import numpy as np
import pycvvdp
import torch
from pycvvdp import cvvdp_metric, utils

from vmaf_host import ToolError
from vmaf_host_media.api import Frame, Light
from vmaf_host_scoring.api import Format, FrameTable

_SPACES = {"pq": "BT.2020-PQ", "hlg": "BT.2020-HLG"}
_DEVICES = {"cpu": lambda: True, "cuda": torch.cuda.is_available, "mps": torch.mps.is_available}
_CHANNELS, _OPPONENT = 4, "DKLd65"
_CODES = 4096


def displays() -> dict[str, Any]:
    return _configuration("display_models.json")


def settings() -> list[dict[str, Any]]:
    """Return the contents of cvvdp's configuration files, which CVVDP_PATH may replace."""
    return [displays(), *map(_configuration, ("cvvdp_parameters.json", "color_spaces.json"))]


def _configuration(name: str) -> dict[str, Any]:
    return dict(utils.json2dict(utils.config_files.find(name, [])))


def check_device(device: str) -> None:
    if not _DEVICES.get(device, bool)():
        usable = ", ".join(name for name, is_there in _DEVICES.items() if is_there())
        message = f"PyTorch has no device {device[:40]!r} here"
        raise ToolError("invalid_feature", message, f"It has {usable}.")


class ViewingConditions:
    """A display, and how each side's frames become its light."""

    def __init__(self, display: str, device: str, format: Format) -> None:
        self.format, self.device = format, torch.device(device)
        self.model = model = pycvvdp.cvvdp(display_name=display, device=self.device, quiet=True)
        self.norm = float(model.beta_t / model.jod_exp)
        self.sides = [_DisplayedVideo(each, model.display_photometry) for each in format.lights()]
        read = " and the encode as ".join(dict.fromkeys(map(str, self.sides)))
        self.reading = (
            f"cvvdp read {'the reference' if ' the encode ' in read else 'both'} as {read}"
        )

    def __str__(self) -> str:
        shown, geometry = self.model.display_photometry, self.format.geometry
        return (
            f"peak {shown.Y_peak:g} cd/m2, {shown.E_ambient:g} lux around it, {geometry.size} "
            f"shown unscaled at {self.model.pix_per_deg:.0f} pixels a degree"
        )


class _DisplayedVideo:
    """The display's light for one video. The file gives the transfer, and the display the rest."""

    def __init__(self, light: Light, display: Any) -> None:
        colour = light.colour
        is_hdr = colour.transfer in _SPACES
        # As the makers' command does: chroma in the centre, and BT.709 where no matrix is stated.
        usual = "bt2020" if is_hdr else "bt709"
        colour = attrs.evolve(colour, **dict.fromkeys(light.unstated, usual))  # type: ignore[arg-type]
        self._light = light = attrs.evolve(light, colour=colour, siting="center")
        self._display = pycvvdp.vvdp_display_photo_eotf(
            display.Y_peak,
            source_colorspace=_SPACES.get(colour.transfer, "sRGB"),
            **{
                key: getattr(display, key)
                for key in ("contrast", "E_ambient", "k_refl", "exposure")
            },
        )
        curves, gamut = light.of_signal(np.linspace(0, 1, _CODES))
        if light.profile or colour.primaries != usual:
            self._display.rgb2xyz_list = (_configuration_matrix("sRGB") @ gamut).tolist()
        # Its displays show SDR video with the sRGB curve. Other curves are converted to that.
        is_usual = is_hdr or colour.transfer in ("bt709", "srgb")
        self._curves = None if is_usual and not (light.profile or light.gamma) else _in_srgb(curves)

    def __str__(self) -> str:
        colour = self._light.colour
        shown = attrs.evolve(colour, transfer="srgb") if colour.transfer == "bt709" else colour
        return str(attrs.evolve(self._light, colour=shown))

    def opponent(self, frame: Frame, device: Any) -> Any:
        signal = self._light.signal(self._light.planes(frame))
        if self._curves is not None:
            for channel, curve in zip(signal, self._curves, strict=False):
                channel[:] = np.interp(channel, np.linspace(0, 1, _CODES), curve)
        tensor = torch.from_numpy(signal).to(device)[None, :, None]
        return self._display.source_2_target_colorspace(tensor, _OPPONENT)


def _configuration_matrix(space: str) -> Any:
    return np.array([_configuration("color_spaces.json")[space][f"RGB2{n}"] for n in "XYZ"])


def _in_srgb(light: Any) -> Any:
    light = light.clip(0, 1)
    return np.where(light < 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)


class CvvdpRun:
    """One encode's run. It is also the source of frames that the package reads from."""

    def __init__(self, viewing: ViewingConditions, threads: int) -> None:
        torch.set_num_threads(threads)
        self._viewing, self._model = viewing, viewing.model
        geometry = viewing.format.geometry
        self._size = geometry.height, geometry.width
        self._pyramid = cvvdp_metric.weber_contrast_pyr(
            geometry.width,
            geometry.height,
            self._model.pix_per_deg,
            viewing.device,
            self._model.contrast,
        )
        self._model.lpyr = self._pyramid
        self._model.F, _ = self._model.get_temporal_filters(float(viewing.format.rate))
        self._model.filter_len = self._model.F[0].numel()
        self._buffers = cvvdp_metric.cvvdp_frame_buffers()
        self._scores: list[float] = []
        self._shown: list[Any] = []
        self._is_still = False

    def feed(self, reference: Frame, distorted: Frame) -> None:
        sides = zip(self._viewing.sides, (reference, distorted), strict=True)
        self._shown = [side.opponent(frame, self._viewing.device) for side, frame in sides]
        number = len(self._scores)
        self._scores.append(self._score(number, not number % self._viewing.format.step))

    def finish(self) -> FrameTable:
        if len(self._scores) == 1:
            self._is_still = True
            self._scores = [self._score(0, True)]
        return FrameTable({"cvvdp": np.array(self._scores)})

    def close(self) -> None:
        self._buffers = None

    def _score(self, number: int, is_wanted: bool) -> float:
        model, size = self._model, self.get_video_size()
        with torch.inference_mode():
            block = model.read_block_of_frames(
                self, _CHANNELS, self._buffers, 1, _OPPONENT, number, 1
            )
            if not is_wanted:
                return math.nan
            errors, _ = model.process_block_of_frames(
                block, size, size[2], self._pyramid, self._is_still
            )
            # It would take one frame of a video for a still picture.
            return float(model.do_pooling_and_jods(errors.repeat(1, 1, size[2], 1)))

    def get_video_size(self) -> tuple[int, int, int]:
        return (*self._size, 1 if self._is_still else 2)

    def get_batch_size(self) -> int:
        return 1

    def get_reference_frame(self, *_: object, **__: object) -> Any:
        return self._shown[0]

    def get_test_frame(self, *_: object, **__: object) -> Any:
        return self._shown[1]
