//===- Speed.h - The time that a target is expected to take ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_ANALYSIS_SPEED_H
#define QUANTOPT_LIB_QUANTIZATION_ANALYSIS_SPEED_H

#include "Analysis/Work.h"
#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// Holds a target's prices, in nanoseconds, for the configured class of CPU.
class CostModel {
public:
  /// Returns nothing if the target has no costs for the configured CPU.
  static std::optional<CostModel> of(const QuantizeState &state);

  double getTime(const Work &work) const;
  /// Returns the time of one run of `network`, on the target of `state`.
  double getTime(const QuantizeState &state, mlir::func::FuncOp network,
                 const SeenShapes &seen,
                 Spelling spelling = Spelling::Ours) const;

  bool isMeasured() const { return areMeasured; }

private:
  Work prices;
  bool areMeasured = false;
};

/// Estimates how many times faster the quantized network is than its source.
std::optional<double> estimateSpeed(QuantizeState &state,
                                    const SeenShapes &seen);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_SPEED_H
