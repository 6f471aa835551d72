//===- ONNX.h - Reading and writing ONNX models ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_TARGET_ONNX_ONNX_H
#define QUANTOPT_TARGET_ONNX_ONNX_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Samples.h"
#include "quantopt/Target/ONNX/Runner.h"
#include <set>

namespace quantopt {

/// Returns the value that the input at `index` will have in every run.
using InputReader = llvm::function_ref<Expected<Tensor>(
    ArrayRef<InputSpec> inputs, size_t index)>;

struct ImportOptions {
  /// Operands such as axes must be constants. With this callback, they may also
  /// be computed from the network's inputs.
  InputReader readInput;
  /// The graph is cut at these tensors before any node is imported.
  std::vector<std::string> inputs, outputs;
  /// This runtime infers the result types of passed-through nodes, where the
  /// model declares none.
  OnnxRunner runner;
};

/// Converts a serialized model of opset 7 or later. `path` names it in
/// locations, and external data is looked for beside it. The context needs
/// `registerNetEvaluators`, as shape arithmetic is folded on the way.
Expected<mlir::OwningOpRef<mlir::ModuleOp>>
importOnnx(StringRef bytes, StringRef path, mlir::MLIRContext &context,
           const ImportOptions &options = {});

/// Returns the files that a serialized model keeps weights in, relative to its
/// folder.
std::set<std::string> listExternalData(StringRef bytes);

/// Makes `runner` evaluate the opaque composites of `context` that have no
/// evaluator of their own.
void runForeignOpsWith(OnnxRunner runner, mlir::MLIRContext &context);

/// Returns the ops that have an importer. An op outside ONNX's own domain has
/// its domain as a prefix.
std::vector<std::string> getSupportedOnnxOps();

/// Writes the float form as it is, and the quantized form as QDQ. The opset is
/// the configured one, or else the lowest from 13 that can express the model.
/// Weights of over 2 GB need `writeCompanion`. This only translates, so run
/// `--spell-for-runtime` first, as `saveModel` does.
Error exportOnnx(mlir::ModuleOp module, llvm::raw_ostream &os,
                 CompanionWriter writeCompanion = nullptr);

/// Reads one tensor of an ONNX test-data folder.
Expected<NamedTensor> readOnnxTensor(StringRef path);

} // namespace quantopt

#endif // QUANTOPT_TARGET_ONNX_ONNX_H
