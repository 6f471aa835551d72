//===- ExportedValues.h - The tensors and casts of each value ---*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_ONNX_EXPORTEDVALUES_H
#define QUANTOPT_LIB_TARGET_ONNX_EXPORTEDVALUES_H

#include "GraphWriter.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"

namespace quantopt::onnx {

/// Holds the names of the ONNX tensors that stand for one value.
struct Exported {
  /// The names of the value's tensors start with this.
  std::string baseName;
  /// This tensor holds the plain elements, or the quantized integers.
  std::string stored;
  /// This tensor holds the floats of a quantized value. It is empty until a
  /// node needs them.
  std::string real;
  std::string scale, zeroPoint;
  bool isFourBit = false;
};

/// The values of one graph. Their initializers and casts are written on demand.
class ExportedValues {
public:
  explicit ExportedValues(GraphWriter &writer) : writer(writer) {}

  void bind(mlir::Value value, Exported exported) {
    values[value] = std::move(exported);
  }
  /// Records that `tensor`, once clamped and quantized, is `result`.
  void define(mlir::Value result, llvm::StringRef baseName, std::string tensor,
              Clamp clamp = {});

  /// Returns the tensors of `value`. A constant is written at its first use,
  /// and is named after that use.
  Exported &lookUp(mlir::Value value, const llvm::Twine &useName);
  std::string readStored(mlir::Value value, const llvm::Twine &useName);
  std::string readReal(mlir::Value value, const llvm::Twine &useName);

private:
  /// Adds a QuantizeLinear or DequantizeLinear with the parameters of `value`.
  std::string addCast(llvm::StringRef opType, const std::string &input,
                      mlir::Value value, Exported &exported);

  GraphWriter &writer;
  llvm::DenseMap<mlir::Value, Exported> values;
  llvm::DenseMap<std::pair<mlir::Attribute, mlir::Type>, mlir::Value> constants;
};

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_EXPORTEDVALUES_H
