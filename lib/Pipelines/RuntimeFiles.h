//===- RuntimeFiles.h - Files that only a runtime will see ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_PIPELINES_RUNTIMEFILES_H
#define QUANTOPT_LIB_PIPELINES_RUNTIMEFILES_H

#include "FileFormats.h"
#include "mlir/IR/BuiltinOps.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/InstalledRuntime.h"

namespace quantopt {

/// Writes `module` in `format`, with the ports of the float model. Unlike
/// `writeCopy`, it also takes a module on which the passes have not finished.
Error writeUnfinished(const FileFormat &format, mlir::ModuleOp module,
                      llvm::raw_ostream &os, CompanionWriter writeCompanion);

/// Writes `module` with `writeUnfinished`, and calls `use` on the file, which
/// lasts only for that call. The file lies in memory, unless the weights need a
/// file of their own.
Error withRuntimeFile(mlir::ModuleOp module, const InstalledRuntime &runtime,
                      llvm::function_ref<void(const RuntimeFile &)> use);

/// Records the file that the float model came from, so that the check can time
/// it in a runtime as the baseline.
void noteFloatFile(StringRef path, mlir::MLIRContext &context);

} // namespace quantopt

#endif // QUANTOPT_LIB_PIPELINES_RUNTIMEFILES_H
