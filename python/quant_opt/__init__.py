"""Post-training quantization of ONNX models.

result = quant_opt.quantize("model.onnx", samples)
result.save("model.int8.onnx")
"""

import importlib

from quant_opt._core import Error
from quant_opt._core import version as __version__

# The commands import this package, and would wait for NumPy and `typing` in vain.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from quant_opt._calibration import (
        DynamicRangeCalibrator,
        QParams,
        QuantizedArray,
        QuantScheme,
        Statistics,
    )
    from quant_opt._evaluation import RunnableModel
    from quant_opt._model import QuantizationWarning, Result, calibrate, quantize
else:

    def __getattr__(name: str) -> object:
        for home in ("_calibration", "_evaluation", "_model") if name in __all__ else ():
            if found := getattr(importlib.import_module(f"quant_opt.{home}"), name, None):
                return found
        raise AttributeError(f"module 'quant_opt' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return __all__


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
