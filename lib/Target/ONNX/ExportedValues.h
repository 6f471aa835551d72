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

/// How one value appears in the graph.
struct Exported {
  /// What the names of its tensors start with.
  std::string baseName;
  /// The plain elements, or the stored integers.
  std::string stored;
  /// What ops read: `stored`, or its DequantizeLinear once that is needed.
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

  /// Constants are written at their first use, and named after it.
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
