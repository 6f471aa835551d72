//===- ReadersView.h - A tensor as its readers see it ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_ANALYSIS_READERSVIEW_H
#define QUANTOPT_LIB_QUANTIZATION_ANALYSIS_READERSVIEW_H

#include "mlir/IR/Value.h"
#include "quantopt/Calibration/Range.h"
#include "quantopt/Support/Tensor.h"

#include <optional>

namespace quantopt {

class QuantizeState;

/// Clips a tensor where its readers are flat, as a hard-swish is below -3. An
/// error that is measured after the clip leaves out what no reader can notice.
class ReadersView {
public:
  /// `value` is a result of a node in a float network.
  ReadersView(mlir::Value value, const QuantizeState &state);

  /// Clips `tensor`, which holds the floats of the value or is null.
  Tensor apply(const Tensor &tensor) const;

private:
  /// This adapter stands between the value and its readers. It may be null.
  mlir::Operation *adapter;
  /// The readers are flat outside this range, if it is set.
  std::optional<Range> live;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_READERSVIEW_H
