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

/// Writes `module` as ONNX, with the bytes that saving it would give. It may
/// also be a float or quantized copy on which the passes have not finished.
Error writeUnfinished(const FileFormat &format, mlir::ModuleOp module,
                      llvm::raw_ostream &os, CompanionWriter writeCompanion);

/// Writes it so and calls `use` on the file, which lasts only for that call. It
/// lies in memory, unless the weights need a file of their own.
Error withRuntimeFile(mlir::ModuleOp module, const InstalledRuntime &runtime,
                      llvm::function_ref<void(const RuntimeFile &)> use);

/// Offers the file that the float model came from as the measure of speed, if a
/// runtime can read it.
void noteFloatFile(StringRef path, mlir::MLIRContext &context);

} // namespace quantopt

#endif // QUANTOPT_LIB_PIPELINES_RUNTIMEFILES_H
