//===- ModelSerializer.h - Writes a model's bytes ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_ONNX_MODELSERIALIZER_H
#define QUANTOPT_LIB_TARGET_ONNX_MODELSERIALIZER_H

#include "Tensors.h"

#include "llvm/ADT/DenseMap.h"

namespace quantopt::onnx {

/// Holds the elements of the outermost graph's initializers outside the model,
/// which saves a copy.
using LooseWeights = llvm::DenseMap<const TensorProto *, Tensor>;

/// Writes the bytes that protobuf would write if `model` held `weights` itself.
/// This destroys the graph of `model`.
Error serializeModel(ModelProto &model, const LooseWeights &weights,
                     llvm::raw_ostream &os);

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_MODELSERIALIZER_H
