//===- Tensors.h - Between ONNX's tensors and ours ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_ONNX_TENSORS_H
#define QUANTOPT_LIB_TARGET_ONNX_TENSORS_H

#include "quantopt/Support/Tensor.h"
#include "schema.pb.h"

namespace quantopt::onnx {

// Data types that are newer than the schema that we build with.
inline constexpr int kUInt4 = 21;
inline constexpr int kInt4 = 22;

inline bool isFourBit(int dataType) {
  return dataType == kUInt4 || dataType == kInt4;
}

/// Four-bit types take one byte for each element.
Expected<ElementType> fromDataType(int64_t dataType);
int toDataType(ElementType type);

/// Takes the elements out of `proto`, or maps them from a file in the folder
/// of `modelPath`.
Expected<Tensor> takeTensor(TensorProto &proto, StringRef modelPath);

/// Sets the type and the shape of `proto`, and returns the bytes for it.
Tensor describeTensor(const Tensor &tensor, bool asFourBit, TensorProto &proto);

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_TENSORS_H
