"""ONNX's operator tests, which its package holds as code."""

import warnings

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases


def to_array(value):
    """Returns None for a sequence, a map or an optional."""
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.ndarray | np.generic) else None


def collect_cases():
    with warnings.catch_warnings(action="ignore"):
        return sorted(collect_testcases(), key=lambda case: case.name)


def write_case(case, folder):
    """Writes the model, and its tensors as an ONNX test-data folder."""
    folder.mkdir()
    onnx.save(case.model, folder / "model.onnx")
    for index, array in enumerate(map(to_array, case.data_sets[0][0])):
        if array is not None:
            onnx.save_tensor(numpy_helper.from_array(array), folder / f"input_{index}.pb")
