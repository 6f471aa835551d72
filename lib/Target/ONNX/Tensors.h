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

// These data types are newer than the schema that we build with.
inline constexpr int kUInt4 = 21;
inline constexpr int kInt4 = 22;

inline bool isFourBit(int dataType) {
  return dataType == kUInt4 || dataType == kInt4;
}

/// This error marks valid ONNX that the importer cannot model. A node that
/// fails with it is passed through.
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

/// Whether `dataType` is an ONNX type that `Tensor` cannot hold, such as text.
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

/// Sets the type and the shape of `proto`, and returns the bytes that belong in
/// its raw data.
Tensor describeTensor(const Tensor &tensor, bool asFourBit, TensorProto &proto);

/// Sets the type, the shape and the raw data of `proto`.
void storeTensor(const Tensor &tensor, bool asFourBit, TensorProto &proto);

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_TENSORS_H
