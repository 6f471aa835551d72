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

/// Respells a node of ONNX's domain for a later opset. `addConstant` returns
/// the name of a new initializer.
Error upgradeNode(
    NodeProto &node, int64_t from, int64_t to,
    llvm::function_ref<std::string(const llvm::Twine &, const Tensor &)>
        addConstant);

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_OPSETS_H
