//===- FakeQuantizer.cpp - Simulated rounding -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/FakeQuantizer.h"

#include "quantopt/Kernels/Quantize.h"

using namespace quantopt;

Expected<Tensor> FakeQuantizer::simulate(const Tensor &tensor) const {
  if (!isCalibrated())
    return makeError("the quantizer of '{0}' is not calibrated", tensorName);
  if (granularity.axis &&
      (*granularity.axis >= tensor.getRank() ||
       granularity.getGroupShape(tensor.getShape()) != shape))
    return makeError(
        "the quantizer of '{0}' needs {1} channels along axis {2}, "
        "but got shape {3}",
        tensorName, shape[0], *granularity.axis,
        formatShape(tensor.getShape()));
  return dequantize(quantize(tensor.convertTo(ElementType::F32), params),
                    params);
}
