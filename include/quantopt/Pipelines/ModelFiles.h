//===- ModelFiles.h - Models by file extension ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_PIPELINES_MODELFILES_H
#define QUANTOPT_PIPELINES_MODELFILES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "quantopt/Support/Error.h"
#include "quantopt/Target/ONNX/ONNX.h"

namespace mlir {
class MlirOptMainConfig;
} // namespace mlir

namespace quantopt {

/// Lists the extension of each format, as in ".onnx, .tosa or .mlir".
std::string listModelExtensions();

/// Returns `path` if it is a file. For a folder it returns the model that its
/// `genai_config.json` names, or else its ONNX files without their variants.
Expected<std::vector<std::string>> findModelFiles(StringRef path);

/// Fails if the job writes a file for each model, such as a report, since the
/// models of `folder` would write over each other's. `writer` names the option
/// for the models themselves.
Error checkNoFileIsShared(StringRef folder, StringRef writer);

/// Reads a file in the format that its extension names, or the only model in a
/// folder. `options` apply to ONNX.
Expected<mlir::OwningOpRef<mlir::ModuleOp>>
loadModel(StringRef source, mlir::MLIRContext &context,
          const ImportOptions &options = {});

/// Writes the format that the extension names, or MLIR text for an unknown
/// extension. The extension of a format that we cannot write is an error. If
/// the model's `source` was a folder, `path` may name a folder too.
Error saveModel(mlir::ModuleOp module, StringRef path, StringRef source = "");

/// Writes the folder `path`, with `modules` in the places of the files that
/// `findModelFiles` finds in `source`.
Error saveModels(ArrayRef<mlir::ModuleOp> modules, StringRef path,
                 StringRef source);

/// Writes ONNX, whatever the extension of `path`.
Error saveOnnx(mlir::ModuleOp module, StringRef path);

/// Runs the passes of `config`, and writes a line for each name that an
/// override can select.
Error listNodes(StringRef input, StringRef output,
                mlir::DialectRegistry &registry,
                const mlir::MlirOptMainConfig &config);

/// Does what `mlir-opt` does, but chooses the formats by their extensions, and
/// never leaves a partial output. Each model of a folder goes through the
/// passes in its turn. Failures of the passes go to MLIR's diagnostics, and
/// come back as an error with no message.
Error optimizeFile(StringRef source, StringRef output,
                   mlir::DialectRegistry &registry,
                   mlir::MlirOptMainConfig config);

} // namespace quantopt

#endif // QUANTOPT_PIPELINES_MODELFILES_H
