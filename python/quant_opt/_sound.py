"""Turns sound files into the features that a model was published with."""

import os
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from quant_opt._arrays import Array, Inputs, to_array
from quant_opt._core import Error
from quant_opt._extras import import_extra

# Whisper takes no longer sound, and other models' memory grows with the square of the length.
LONGEST_SECONDS = 30


def _load_extractor(path: str) -> Any:
    # transformers would advise installing PyTorch, which features do not need.
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")
    loader = import_extra("sound", "transformers").AutoFeatureExtractor
    try:
        extractor = loader.from_pretrained(
            Path(path).absolute().parent, local_files_only=True, trust_remote_code=False
        )
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].partition(". ")[0]
        raise Error(
            f"{path}: transformers finds no features of sound here ({cause}); put the model's own "
            "file there, or give arrays"
        ) from error
    if not getattr(extractor, "sampling_rate", None):
        raise Error(f"{path}: has no 'sampling_rate', so the model takes no sound; give arrays")
    return extractor


class Preprocessor:
    def __init__(self, path: str, inputs: Inputs) -> None:
        self._soundfile = import_extra("sound", "soundfile")
        self._soxr = import_extra("sound", "soxr")
        self._extractor = _load_extractor(path)
        self._names = [name for name, _, _ in inputs]
        # A model that takes the wave itself may have been exported for one length.
        shape = inputs[0][1] if self._extractor.model_input_names[0] == "input_values" else []
        self._length = shape[1] if len(shape) == 2 and shape[1] > 0 else None

    def cut(self, path: str) -> list[tuple[int, int]]:
        """Cuts the file into equal pieces that the model can take. Returns their frame ranges."""
        try:
            info = self._soundfile.info(path)
        except RuntimeError as error:
            raise Error(
                f"{path}: cannot be read as sound; convert it to WAV, FLAC, MP3 or Ogg"
            ) from error
        if info.frames == 0:
            raise Error(f"{path}: holds no sound; remove it")
        seconds = self._length / self._extractor.sampling_rate if self._length else LONGEST_SECONDS
        count = int(np.ceil(info.frames / (seconds * info.samplerate)))
        return list(pairwise(info.frames * index // count for index in range(count + 1)))

    def prepare(self, path: str, piece: tuple[int, int]) -> dict[str, Array]:
        channels, rate = self._soundfile.read(
            path, start=piece[0], stop=piece[1], dtype="float32", always_2d=True
        )
        wave, wanted = channels.mean(axis=1), self._extractor.sampling_rate
        if rate != wanted:
            wave = self._soxr.resample(wave, rate, wanted)
        options: dict[str, Any] = {"sampling_rate": wanted, "return_tensors": "np"}
        if self._length:
            options |= {"padding": "max_length", "max_length": self._length, "truncation": True}
        if "attention_mask" in self._names:
            options["return_attention_mask"] = True
        features = self._extractor(wave, **options)
        main = self._extractor.model_input_names[0]
        taken = [main, *(name for name in self._names if name in features)]
        return {name: to_array(features[name]) for name in taken}
