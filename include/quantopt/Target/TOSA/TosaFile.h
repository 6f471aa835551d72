//===- TosaFile.h - TOSA's own file format ----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_TARGET_TOSA_TOSAFILE_H
#define QUANTOPT_TARGET_TOSA_TOSAFILE_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "quantopt/Support/Error.h"

namespace quantopt {

/// Writes the network of `module`, which must be in TOSA 1.0, as a flatbuffer.
/// A remark tells what the integers of its inputs and outputs stand for.
Error exportTosa(mlir::ModuleOp module, llvm::raw_ostream &os);

/// Reads a .tosa file into the TOSA dialect. `path` names it in locations.
Expected<mlir::OwningOpRef<mlir::ModuleOp>>
importTosa(StringRef bytes, StringRef path, mlir::MLIRContext &context);

} // namespace quantopt

#endif // QUANTOPT_TARGET_TOSA_TOSAFILE_H
