//===- MlirFiles.h - Reading and writing MLIR's own formats ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_PIPELINES_MLIRFILES_H
#define QUANTOPT_LIB_PIPELINES_MLIRFILES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "quantopt/Support/Files.h"

namespace quantopt {

/// Parses text or bytecode, and upgrades it to the current version.
Expected<mlir::OwningOpRef<mlir::ModuleOp>>
parseMlir(std::unique_ptr<llvm::MemoryBuffer> file, StringRef path,
          mlir::MLIRContext &context);

/// Returns advice on MLIR that did not parse, if another compiler seems to have
/// written it.
StringRef explainUnparsed(StringRef contents);

/// Returns the record of each network in `module`, which is the attributes of
/// its module, or its `net.parked`.
SmallVector<mlir::DictionaryAttr> listRecords(mlir::ModuleOp module);

/// Returns the `net.stage` of a record, or "" if it has none.
StringRef getStage(mlir::DictionaryAttr record);

/// Removes the locations that name the file which a quantized model was read
/// from, since bytecode would store them. A front end's locations stay.
std::unique_ptr<mlir::Pass> createForgetSourcePathPass();

} // namespace quantopt

#endif // QUANTOPT_LIB_PIPELINES_MLIRFILES_H
