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

/// The elements that initializers of the outermost graph do not hold
/// themselves.
using LooseWeights = llvm::DenseMap<const TensorProto *, Tensor>;

/// Writes the bytes that protobuf would, if the model held them. It uses
/// `model` up.
Error serializeModel(ModelProto &model, const LooseWeights &weights,
                     llvm::raw_ostream &os);

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_MODELSERIALIZER_H
