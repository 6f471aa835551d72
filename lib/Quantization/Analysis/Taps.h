//===- Taps.h - Where two networks are compared ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_ANALYSIS_TAPS_H
#define QUANTOPT_LIB_QUANTIZATION_ANALYSIS_TAPS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "quantopt/Support/Error.h"

namespace quantopt {

/// Identifies an output, or a tensor that stands in for an output. The tensor
/// is found through its reader, whose operands no pass rescales.
struct Tap {
  std::string name;
  /// This is the name of the reading node, or empty for the network's return.
  std::string reader;
  unsigned operand = 0;
  /// The tensor scores the next token, so only its probabilities matter.
  bool scoresTokens = false;
};

/// Returns a tap for each float output. After a choice, such as of the best
/// boxes, one misplaced row would look like a huge error. So such an output is
/// replaced by the floats that it is chosen from.
std::vector<Tap> findTaps(mlir::func::FuncOp network);

/// Works like `findTaps`, but for a language model it puts the scores of the
/// tokens first, and leaves out the caches.
std::vector<Tap> findTokenTaps(mlir::func::FuncOp network);

/// Returns the baseline of each tap that is a residual sum. The baseline is the
/// operand that no layer has touched, such as an input.
std::vector<std::optional<Tap>> findBaselines(mlir::func::FuncOp network,
                                              ArrayRef<Tap> taps);

/// Returns a copy of `network` that computes only the floats at `taps`.
mlir::OwningOpRef<mlir::func::FuncOp> cutAt(mlir::func::FuncOp network,
                                            ArrayRef<Tap> taps);

/// Maps the name of its first result to each node that holds no nested net.
llvm::StringMap<mlir::Operation *> indexNodes(mlir::func::FuncOp network);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_TAPS_H
