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

/// An output, or a tensor that stands in for one. It is known by its reader,
/// whose operands no pass rescales.
struct Tap {
  std::string name;
  /// The name of the node. Empty for the network's return.
  std::string reader;
  unsigned operand = 0;
  /// Whether it scores the next token, so that only its probabilities matter.
  bool scoresTokens = false;
};

/// The float outputs. After a choice, such as of the best boxes, one row out of
/// place would look like ruin. So such an output gives way to the floats that
/// it is chosen from.
std::vector<Tap> findTaps(mlir::func::FuncOp network);

/// The same, but a language model is judged by its tokens, and not its caches.
/// Their scores come first.
std::vector<Tap> findTokenTaps(mlir::func::FuncOp network);

/// Returns for each tap what it is a correction to, if it adds the result of
/// layers to something that no layer has touched, such as an input.
std::vector<std::optional<Tap>> findBaselines(mlir::func::FuncOp network,
                                              ArrayRef<Tap> taps);

/// A copy of `network` that returns the floats at `taps`, and does no more.
mlir::OwningOpRef<mlir::func::FuncOp> cutAt(mlir::func::FuncOp network,
                                            ArrayRef<Tap> taps);

/// Each node that holds no others, by the name of its first result.
llvm::StringMap<mlir::Operation *> indexNodes(mlir::func::FuncOp network);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_TAPS_H
