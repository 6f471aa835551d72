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
  /// Of the multiply-adds.
  double integerShare = 0;
  llvm::MapVector<StringRef, SmallVector<mlir::Operation *>> floatNodes;

  /// `multiplyAdds` has the counts that a run has shown, by node.
  static Summary of(mlir::func::FuncOp network,
                    const llvm::StringMap<double> &multiplyAdds);
};

/// Of the constants that the quantized network of `state` was made from.
double countBytesBefore(QuantizeState &state);

void reportFloatNodes(ArrayRef<mlir::Operation *> nodes, StringRef reason);

/// The remarks that end `--quantize`. Fails if `check=error` is not met.
Error reportOutcome(QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_VERDICT_SUMMARY_H
