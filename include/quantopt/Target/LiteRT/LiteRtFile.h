//===- LiteRtFile.h - The .tflite file ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_TARGET_LITERT_LITERTFILE_H
#define QUANTOPT_TARGET_LITERT_LITERTFILE_H

#include "quantopt/Support/Error.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

// The reader and the writer only translate. In the module, each op of the file
// is an opaque `net.composite`, as Conversion/LiteRt.h describes.

namespace quantopt {

/// Reads a function for each signature. `path` names the file in locations.
Expected<mlir::OwningOpRef<mlir::ModuleOp>>
importLiteRt(StringRef bytes, StringRef path, mlir::MLIRContext &context);

/// Writes a subgraph for each function of `module`, and a signature for each
/// public one.
Error exportLiteRt(mlir::ModuleOp module, llvm::raw_ostream &os);

} // namespace quantopt

#endif // QUANTOPT_TARGET_LITERT_LITERTFILE_H
