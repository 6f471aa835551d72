//===- FileFormats.h - The formats of model files ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_PIPELINES_FILEFORMATS_H
#define QUANTOPT_LIB_PIPELINES_FILEFORMATS_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"
#include "quantopt/Support/Files.h"

namespace quantopt {

enum class FileFormat : uint8_t { Text, Bytecode, Onnx, Tosa };

/// By the extension. Fails for that of a format that we neither read nor write.
Expected<FileFormat> getFileFormat(StringRef path);

/// Whether MLIR's own parser and printer serve it.
inline bool isMlir(FileFormat format) { return format <= FileFormat::Bytecode; }

struct ModelFile {
  FileFormat format;
  std::unique_ptr<llvm::MemoryBuffer> buffer;
};

/// Text comes without a byte order mark, and is safe to parse.
Expected<ModelFile> readModelFile(StringRef path);

/// Fails if `module` must not become a runtime's file: it is only calibrated,
/// or has ranges from random samples that nobody asked for.
Error checkCanDeploy(mlir::ModuleOp module);

/// Fails if what `passes` leave cannot be written in `format`.
Error checkCanHold(FileFormat format, mlir::OpPassManager &passes);

/// Removes the locations that name the file which a quantized model was read
/// from, since bytecode would store them. Those of a front end stay.
void forgetSourcePath(mlir::ModuleOp module);

/// Adds the passes that leave the network of `module` in TOSA.
Error addPassesToTosa(mlir::ModuleOp module, mlir::OpPassManager &passes);

/// What to do about MLIR that did not parse, if it is another compiler's.
/// Otherwise empty.
StringRef explainUnparsed(StringRef contents);

} // namespace quantopt

#endif // QUANTOPT_LIB_PIPELINES_FILEFORMATS_H
