//===- Opsets.h - The versions of ONNX and of other domains -----*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_ONNX_OPSETS_H
#define QUANTOPT_LIB_TARGET_ONNX_OPSETS_H

#include "Tensors.h"
#include "mlir/IR/BuiltinOps.h"
#include <map>

namespace quantopt::onnx {

/// This is the first opset with per-axis quantization, and the oldest that we
/// write.
inline constexpr int kLowestOpset = 13;
inline constexpr int kNewestOpset = 29;

/// Maps each domain to its version. ONNX's own domain is the empty string.
using Opsets = std::map<std::string, int64_t>;

/// Returns the opsets that the model and its functions import.
Opsets readOpsets(const ModelProto &model);

/// Returns the opsets of the file that `module` was imported from, if any.
Opsets readSourceOpsets(mlir::ModuleOp module);

/// Declares the opsets that the nodes of `model` use, and sets its IR version.
void declareOpsets(const Opsets &opsets, ModelProto &model);

/// Returns an opset in which `node` means the same as in `spelledFor`. Runtimes
/// lag behind ONNX, so the result is a recent opset only if that revised the
/// op.
int64_t findNeededOpset(NodeProto &node, int64_t spelledFor);

/// Gives `upgradeNode` access to the graph that it writes to.
struct UpgradeContext {
  /// Returns the name of a new initializer.
  llvm::function_ref<std::string(const llvm::Twine &, const Tensor &)>
      addConstant;
  /// Returns the initializer of that name, or null.
  llvm::function_ref<Tensor(StringRef)> findConstant;
  /// Adds a node of one output.
  llvm::function_ref<NodeProto &(StringRef opType, const llvm::Twine &name,
                                 ArrayRef<std::string> inputs)>
      addNode;
};

/// Respells a node of ONNX's domain for a later opset. The nodes that it adds
/// go to the end of the graph, which then needs sorting.
Error upgradeNode(NodeProto &node, int64_t from, int64_t to,
                  const UpgradeContext &context);

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_OPSETS_H
