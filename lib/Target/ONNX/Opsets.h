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

/// The first with per-axis quantization. We write none before it.
inline constexpr int kLowestOpset = 13;
inline constexpr int kNewestOpset = 29;

/// By domain. ONNX's own is the empty one.
using Opsets = std::map<std::string, int64_t>;

/// Those of the model, and of its functions.
Opsets readOpsets(const ModelProto &model);

/// Those of the file that `module` was imported from, if any.
Opsets readSourceOpsets(mlir::ModuleOp module);

/// Imports those that the nodes of `model` use, and sets its IR version.
void declareOpsets(const Opsets &opsets, ModelProto &model);

/// An opset in which `node` means what it does in `spelledFor`. Runtimes lag
/// behind the latest opsets, so it is one of those only if the op needs that.
int64_t findNeededOpset(NodeProto &node, int64_t spelledFor);

/// What `upgradeNode` needs of the graph that it writes to.
struct UpgradeContext {
  /// Returns the name of a new initializer.
  llvm::function_ref<std::string(const llvm::Twine &, const Tensor &)>
      addConstant;
  /// Null unless a tensor of that name is an initializer.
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
