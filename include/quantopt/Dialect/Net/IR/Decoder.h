//===- Decoder.h - What tells a language model ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_DECODER_H
#define QUANTOPT_DIALECT_NET_IR_DECODER_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace quantopt::net {

/// Returns the position of the output that holds the logits of tokens. Such an
/// output has rank 3, and its last axis is as long as an embedding table. If
/// several qualify, the one named "logits" wins, or else the first.
std::optional<size_t> findScores(mlir::func::FuncOp network);

/// These are the names that exporters give to the keys and values of attention,
/// and to the other states of a decoder.
inline bool isCacheInput(llvm::StringRef name) {
  return name.starts_with("past");
}
inline bool isCacheOutput(llvm::StringRef name) {
  return name.starts_with("present");
}

/// Whether `network` returns logits and a cache, as a model that writes one
/// token at a time does.
bool isDecoder(mlir::func::FuncOp network);

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_DECODER_H
