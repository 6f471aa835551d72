"""Quantizes a float .tflite file with TensorFlow's converter. It runs in an environment of its own.

The arguments are the model, a .npz file with the samples of each input in turn, and the result.
"""

import sys
from pathlib import Path

import numpy as np
from tensorflow.lite.python import convert
from tensorflow.lite.python.optimize.calibrator import Calibrator

model, samples, output = map(Path, sys.argv[1:])
arrays = list(np.load(samples).values())
calibrated = Calibrator(model.read_bytes()).calibrate(
    lambda: (list(sample) for sample in zip(*arrays, strict=True))
)
output.write_bytes(convert.mlir_quantize(calibrated, fully_quantize=False))
