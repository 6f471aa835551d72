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

/// The failure to read something that is valid ONNX. A node that fails so is
/// passed through.
struct Unsupported final : llvm::ErrorInfo<Unsupported, llvm::StringError> {
  // NOLINTNEXTLINE(readability-identifier-naming): LLVM looks it up by name.
  static inline char ID = 0;
  explicit Unsupported(const llvm::Twine &message)
      : ErrorInfo(message, llvm::inconvertibleErrorCode()) {}
};

template <typename... Args>
Error unsupported(const char *format, Args &&...args) {
  return llvm::make_error<Unsupported>(
      llvm::formatv(format, std::forward<Args>(args)...).str());
}

/// Whether it is a type of ONNX's that we have no tensors of, such as text.
bool isForeignType(int64_t dataType);

/// Moves the external data of `proto`, if it has any, into it.
Error loadExternalData(TensorProto &proto, StringRef modelPath);

Expected<ElementType> fromDataType(int64_t dataType);
int toDataType(ElementType type);

/// Takes the elements out of `proto`, or maps them from a file in the folder
/// of `modelPath`. Four-bit types take one byte for each element.
Expected<Tensor> takeTensor(TensorProto &proto, StringRef modelPath);

inline Tensor makeScalar(double value, ElementType type) {
  return Tensor::copyOf<double>({}, value).convertTo(type);
}

/// Sets the type and the shape of `proto`, and returns the bytes for it.
Tensor describeTensor(const Tensor &tensor, bool asFourBit, TensorProto &proto);

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_TENSORS_H
