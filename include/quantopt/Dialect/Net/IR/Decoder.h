//===- Decoder.h - What tells a language model ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_DECODER_H
#define QUANTOPT_DIALECT_NET_IR_DECODER_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace quantopt::net {

/// The position of the output that scores tokens: it has rank 3, and ends in an
/// axis with an entry for each row of an embedding table. Of several, it is
/// the one named "logits", or else the first.
std::optional<size_t> findScores(mlir::func::FuncOp network);

/// These are the names that exporters give to the keys and values of attention,
/// and to the other states of a decoder.
inline bool isCacheInput(llvm::StringRef name) {
  return name.starts_with("past");
}
inline bool isCacheOutput(llvm::StringRef name) {
  return name.starts_with("present");
}

/// Whether it scores tokens and returns a cache, to write one token at a time.
bool isDecoder(mlir::func::FuncOp network);

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_DECODER_H
