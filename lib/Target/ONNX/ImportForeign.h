//===- ImportForeign.h - Nodes that we cannot read --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_ONNX_IMPORTFOREIGN_H
#define QUANTOPT_LIB_TARGET_ONNX_IMPORTFOREIGN_H

#include "NodeReader.h"

namespace quantopt::onnx {

/// Creates an opaque composite. `inputs` holds the node's inputs, with null for
/// absent ones, and then its captures. `types` has an entry for each output
/// that is present. Returns a value or null for each output.
Expected<SmallVector<Value>>
createOpaque(ImportContext &context, NodeProto &node, const std::string &name,
             ArrayRef<Value> inputs, ArrayRef<mlir::Type> types,
             StringRef reason);

/// Creates an opaque constant for a tensor of an unsupported type. This takes
/// the elements out of `tensor`.
Expected<Value> createForeignConstant(ImportContext &context,
                                      TensorProto &tensor);

/// Creates the composite that stands for an input that is no tensor of numbers.
Value createForeignInput(ImportContext &context, StringRef name);

/// Lets a layer be quantized although its input has no known type. Most layers
/// imply the input's rank, so this sets the type and returns null. A MatMul may
/// not, so this builds it on flattened rows, and returns its result.
Expected<Value> importOnUnknown(ImportContext &context, const NodeProto &node,
                                const std::string &name, ArrayRef<Value> inputs,
                                mlir::Type result);

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_IMPORTFOREIGN_H
