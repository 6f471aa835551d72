//===- GGUF.h - Reads and writes llama.cpp's files ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_TARGET_GGUF_GGUF_H
#define QUANTOPT_TARGET_GGUF_GGUF_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "quantopt/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace quantopt {

/// Builds the decoder that the file describes, without copying its weights. If
/// `file` is one part of a split model, the other parts must lie beside `path`.
Expected<mlir::OwningOpRef<mlir::ModuleOp>>
importGguf(std::unique_ptr<llvm::MemoryBuffer> file, StringRef path,
           mlir::MLIRContext &context);

/// Fails unless `module` came from `importGguf`.
Error checkCameFromGguf(mlir::ModuleOp module);

/// Writes the weights of a module that came from `importGguf`. Fails if its
/// sequence of ops has changed, since a GGUF file holds no graph.
Error exportGguf(mlir::ModuleOp module, llvm::raw_ostream &os);

} // namespace quantopt

#endif // QUANTOPT_TARGET_GGUF_GGUF_H
