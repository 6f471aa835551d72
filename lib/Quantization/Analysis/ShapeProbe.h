//===- ShapeProbe.h - The shapes for one size of the inputs ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_ANALYSIS_SHAPEPROBE_H
#define QUANTOPT_LIB_QUANTIZATION_ANALYSIS_SHAPEPROBE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"

namespace quantopt {

/// Infers the shapes that a network has if its open input extents take given
/// values. The types alone cannot tell why an extent is dynamic: it may follow
/// the inputs, depend on data, or merely be the -1 of a reshape.
class ShapeProbe final : public net::ShapeQuery {
public:
  /// An open first axis gets the extent `batch`, and any other gets `length`.
  ShapeProbe(mlir::func::FuncOp network, int64_t batch, int64_t length);

  /// An extent is dynamic if it depends on data, or could not be inferred.
  Shape getShape(mlir::Value value) const override;
  /// The results of arithmetic on shapes count as constants too.
  Tensor getConstant(mlir::Value value) const override;

  /// Whether every node has accepted the shapes of its operands.
  bool fits() const { return doesFit; }

private:
  void infer(net::NodeOpInterface node);

  llvm::DenseMap<mlir::Value, Shape> shapes;
  llvm::DenseMap<mlir::Value, Tensor> elements;
  bool doesFit = true;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_SHAPEPROBE_H
