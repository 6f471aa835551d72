//===- ImportForeign.h - Nodes that we cannot read --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_ONNX_IMPORTFOREIGN_H
#define QUANTOPT_LIB_TARGET_ONNX_IMPORTFOREIGN_H

#include "NodeReader.h"

namespace quantopt::onnx {

/// Creates an opaque composite. `inputs` are the node's, with null for absent
/// ones, and then its captures. `types` are those of the outputs that it has.
/// Returns a value or null for each output.
Expected<SmallVector<Value>>
createOpaque(ImportContext &context, NodeProto &node, const std::string &name,
             ArrayRef<Value> inputs, ArrayRef<mlir::Type> types,
             StringRef reason);

/// For a tensor of a type that we lack. It takes the elements out of `tensor`.
Expected<Value> createForeignConstant(ImportContext &context,
                                      TensorProto &tensor);

/// For an input that is no tensor of numbers.
Value createForeignInput(ImportContext &context, StringRef name);

/// Saves the weights of a layer whose input has no known type. Mostly the layer
/// tells that type, which this then sets. A MatMul may not, so this builds it
/// on flattened rows, and returns its result.
Expected<Value> importOnUnknown(ImportContext &context, const NodeProto &node,
                                const std::string &name, ArrayRef<Value> inputs,
                                mlir::Type result);

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_IMPORTFOREIGN_H
