//===- GGUF.h - Reads and writes llama.cpp's files ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_INCLUDE_QUANTOPT_TARGET_GGUF_GGUF_H
#define QUANTOPT_INCLUDE_QUANTOPT_TARGET_GGUF_GGUF_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "quantopt/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace quantopt {

/// Builds the decoder that the file describes. Its weights stay in `file`. If
/// that is one part of a split model, the others must lie beside `path`.
Expected<mlir::OwningOpRef<mlir::ModuleOp>>
importGguf(std::unique_ptr<llvm::MemoryBuffer> file, StringRef path,
           mlir::MLIRContext &context);

/// Fails unless `module` came from `importGguf`.
Error checkCameFromGguf(mlir::ModuleOp module);

/// Fails if more than the weights has changed since `importGguf`.
Error exportGguf(mlir::ModuleOp module, llvm::raw_ostream &os);

} // namespace quantopt

#endif // QUANTOPT_INCLUDE_QUANTOPT_TARGET_GGUF_GGUF_H
