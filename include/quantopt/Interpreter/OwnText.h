//===- OwnText.h - Lets a decoder write its samples -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_INTERPRETER_OWNTEXT_H
#define QUANTOPT_INTERPRETER_OWNTEXT_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "quantopt/Support/Progress.h"
#include "quantopt/Support/Tensor.h"

namespace quantopt {

/// Whether `network` is a decoder that can write with nothing but its tokens.
bool canWriteOwnText(mlir::func::FuncOp network);

/// Each row has the shape `[1, length]`.
struct OwnText {
  std::vector<Tensor> rows;
  /// Marks the rows that are meant to be code. Fitting uses them to test how
  /// well the other rows generalize.
  std::vector<bool> isOfOtherKind;
};

/// Lets the decoder write about `numTokens` tokens of prose, code and chat. The
/// text is the same for any number of threads.
Expected<OwnText> writeOwnText(mlir::func::FuncOp decoder, int64_t numTokens,
                               unsigned threads,
                               const ProgressCallback &progress);

} // namespace quantopt

#endif // QUANTOPT_INTERPRETER_OWNTEXT_H
