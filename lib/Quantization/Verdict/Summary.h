//===- Summary.h - Sizes, work, and what stays in float -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_VERDICT_SUMMARY_H
#define QUANTOPT_LIB_QUANTIZATION_VERDICT_SUMMARY_H

#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

struct Summary {
  double bytes = 0;
  /// The share of the multiply-adds that the target runs on integers.
  double integerShare = 0;
  llvm::MapVector<StringRef, SmallVector<mlir::Operation *>> floatNodes;

  /// `multiplyAdds` has the counts that a run has shown, by node.
  static Summary of(mlir::func::FuncOp network,
                    const llvm::StringMap<double> &multiplyAdds);
};

/// Returns the bytes of the constants that the network of `state` came with.
double countBytesBefore(QuantizeState &state);

inline constexpr size_t kFewNames = 3;

/// Says in one line that `nodes` stay in float, and names the first of them.
void reportFloatNodes(ArrayRef<mlir::Operation *> nodes, StringRef reason,
                      size_t maxNames = kFewNames);

/// Emits the remarks that end `--quantize`. Fails if `check=error` is not met.
Error reportOutcome(QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_VERDICT_SUMMARY_H
