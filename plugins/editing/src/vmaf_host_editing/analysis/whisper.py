"""Timed words from a Whisper model. Only this imports the `whisper` extra."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from vmaf_host_editing.analysis.store import Facts, Word
from vmaf_host_editing.media.output_streams import contents_of
from vmaf_host_editing.media.sound import SampleReader, Samples, read_sound

_RATE = 16_000
_WINDOW, _SHORTEST_WINDOW = 30 * _RATE, 20 * _RATE
_STEP = _RATE // 50
_SILENT = 1e-3
# Given music, noise or silence, Whisper makes words up, but says that there is no speech.
_NO_SPEECH_THRESHOLD = 0.5


class Transcriber:
    def __init__(self, name: str, threads: int) -> None:
        import torch
        import transformers

        torch.set_num_threads(threads)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._torch = torch
        self._pipeline = transformers.pipeline(
            "automatic-speech-recognition",
            model=name,
            dtype="float32",
            trust_remote_code=False,
            model_kwargs={"use_safetensors": True},
        )
        if self._pipeline.model.config.model_type != "whisper":
            raise ValueError(f"{name} is not a Whisper model")

    def words(self, path: Path, facts: Facts, tick: Callable[[float], None]) -> list[Word]:
        words: list[Word] = []
        for start, samples in _windows(path, facts):
            tick(start)
            loudness = _loudness(samples)
            if (
                loudness.max(initial=0) < _SILENT
                or self._no_speech_probability(samples) > _NO_SPEECH_THRESHOLD
            ):
                continue
            heard = self._pipeline(
                {"raw": samples, "sampling_rate": _RATE}, return_timestamps="word"
            )
            for chunk in heard["chunks"]:
                first, last = _tightened(chunk["timestamp"], loudness)
                words.append(Word(round(start + first, 3), round(start + last, 3), chunk["text"]))
        return words

    def _no_speech_probability(self, samples: Samples) -> float:
        model, tokens = self._pipeline.model, self._pipeline.model.generation_config
        heard = self._pipeline.feature_extractor(samples, sampling_rate=_RATE, return_tensors="pt")
        opening = self._torch.tensor([[tokens.decoder_start_token_id]], device=model.device)
        with self._torch.inference_mode():
            logits = model(heard.input_features.to(model.device), decoder_input_ids=opening).logits
        no_speech = tokens.no_timestamps_token_id - 1
        return float(logits[0, -1].softmax(-1)[no_speech])


def _windows(path: Path, facts: Facts) -> Iterator[tuple[float, Samples]]:
    """Yield windows of sound, each with its start in seconds.

    A window lasts up to 30 s, as the model takes, and is cut at the quietest moment near its end.
    """
    track = contents_of(path, facts).of_kind("audio")[0]
    reader = SampleReader(read_sound(path, track, "stereo", facts.first_timestamp, 0, _RATE), 2)
    buffered = np.zeros(0, np.float32)
    done, total = 0, round(facts.duration * _RATE)
    while done < total:
        buffered = np.concatenate(
            [buffered, reader.read(min(_WINDOW, total - done) - len(buffered)).mean(0)]
        )
        cut = len(buffered)
        if done + cut < total:
            lasting = np.convolve(_loudness(buffered[_SHORTEST_WINDOW:]), np.ones(10), "valid")
            cut = _SHORTEST_WINDOW + (int(lasting.argmin()) + 5) * _STEP
        yield done / _RATE, buffered[:cut]
        buffered, done = buffered[cut:], done + cut


def _loudness(samples: Samples) -> Any:
    steps = samples[: len(samples) // _STEP * _STEP].reshape(-1, _STEP)
    return np.sqrt(np.square(steps).mean(1))


def _tightened(stamps: tuple[float, float | None], loudness: Any) -> tuple[float, float]:
    """Return the start and end of a word's audible part, in seconds.

    The model stretches a word over the silence beside it, which would hide every pause.
    """
    ends = (len(loudness) if each is None else round(each * _RATE / _STEP) for each in stamps)
    first, last = (min(each, len(loudness) - 1) for each in ends)
    part = loudness[first : max(first + 1, last)]
    audible = np.flatnonzero(part >= part.max() / 20)
    start, stop = first + audible[0], first + audible[-1] + 1
    return float(start * _STEP / _RATE), float(stop * _STEP / _RATE)
