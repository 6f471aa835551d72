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

/// A target's prices for the configured class of CPU. Times are in nanoseconds.
class CostModel {
public:
  /// Unset if the target has no costs for that class.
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

/// Returns the speed of the quantized network of `state`, over that of its
/// source.
std::optional<double> estimateSpeed(QuantizeState &state,
                                    const SeenShapes &seen);

/// What running a node in float would add, as a share of the network's time,
/// or of all that the integers gain if that is more. It is negative where float
/// is faster. If the target has no costs, it is the share of the multiply-adds.
struct Slowdown {
  /// Between neighbours that run in float too.
  double inRegion = 0;
  /// Between its present neighbours.
  double alone = 0;
};

/// Returns the slowdown for each node of the quantized network of `state`, by
/// name.
llvm::StringMap<Slowdown> estimateSlowdowns(const QuantizeState &state,
                                            const SeenShapes &seen);

/// Whether the time of the float network of `state` goes to ops that integers
/// cannot speed up, so that those of `quantized` only add casts.
bool areIntegersFutile(const QuantizeState &state,
                       const QuantizeState &quantized, const SeenShapes &seen);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_SPEED_H
