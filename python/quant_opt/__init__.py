"""Post-training quantization of ONNX models.

result = quant_opt.quantize("model.onnx", samples)
result.save("model.int8.onnx")
"""

from quant_opt._calibration import (
    DynamicRangeCalibrator,
    QParams,
    QuantizedArray,
    QuantScheme,
    Statistics,
)
from quant_opt._core import Error
from quant_opt._core import version as __version__
from quant_opt._evaluation import RunnableModel
from quant_opt._model import QuantizationWarning, Result, calibrate, quantize

__all__ = [
    "DynamicRangeCalibrator",
    "Error",
    "QParams",
    "QuantScheme",
    "QuantizationWarning",
    "QuantizedArray",
    "Result",
    "RunnableModel",
    "Statistics",
    "__version__",
    "calibrate",
    "quantize",
]
