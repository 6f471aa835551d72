//===- Decoder.h - Builds the graph of a GGUF file ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_GGUF_DECODER_H
#define QUANTOPT_LIB_TARGET_GGUF_DECODER_H

#include "Container.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringSet.h"

namespace quantopt::gguf {

/// These name the node that scores the tokens, and the embedding table that it
/// may be tied to.
inline constexpr StringRef kHead = "output", kTable = "token_embd";

/// Adds the decoder of `file` to `module`, with the inputs and outputs that
/// optimum would give it. The node that reads `X.weight` and `X.bias` is named
/// `X`. Returns the names of the tensors that the graph holds.
Expected<llvm::StringSet<>> buildDecoder(const Container &file,
                                         mlir::ModuleOp module);

} // namespace quantopt::gguf

#endif // QUANTOPT_LIB_TARGET_GGUF_DECODER_H
