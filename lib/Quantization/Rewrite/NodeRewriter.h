//===- NodeRewriter.h - Gives one node its quantized form -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_REWRITE_NODEREWRITER_H
#define QUANTOPT_LIB_QUANTIZATION_REWRITE_NODEREWRITER_H

#include "Rewrite/Execution.h"
#include "Weights/ModelWeights.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"

namespace quantopt {

/// The quantizing walk carries a wire along each edge.
struct Wire {
  /// This value of the float graph has the name and the scale group.
  mlir::Value source;
  /// This value stands for `source` in the rewritten graph.
  mlir::Value value;
  /// These hold the elements of `source` and of `value`, if the walk runs
  /// nodes.
  Batch reference, actual;

  bool isQuantized() const { return net::isQuantized(value.getType()); }
};

inline void setElementType(mlir::Value value, mlir::Type type) {
  value.setType(net::getTensorType(value).clone(type));
}

/// Rewrites one node in place, and adds the casts that it needs.
class NodeRewriter {
public:
  /// Only `rewrite` needs the `weights`.
  NodeRewriter(QuantizeState &state, mlir::OpBuilder &builder,
               ModelWeights *weights = nullptr);

  /// Returns the value that replaces the first result, or null if it stays.
  Expected<mlir::Value> rewrite(mlir::Operation *node, ArrayRef<Wire> inputs);

  /// Returns the floats that the network hands out for `wire`.
  Expected<mlir::Value> rewriteOutput(const Wire &wire);

  /// Returns the wire's value in the type that it had before the walk.
  mlir::Value restoreType(const Wire &wire);

private:
  mlir::Value toFloat(mlir::Value value);
  Expected<mlir::Type> getType(const QuantParams &params, mlir::Value like);
  Expected<mlir::Value> addConstant(const Tensor &stored,
                                    const QuantParams &params, mlir::Value like,
                                    const llvm::Twine &name);
  Expected<mlir::Type> chooseType(mlir::Value source, const NodeConfig &config);
  Expected<QuantParams> chooseOutputParams(mlir::Value source,
                                           const NodeConfig &config);
  Expected<mlir::Value> readActivation(const Wire &wire,
                                       mlir::Operation *reader);
  Error quantizeParameters(mlir::Operation *norm);
  void readFloats(mlir::Operation *node, ArrayRef<Wire> inputs);
  Expected<mlir::Value> rewriteUnweighted(mlir::Operation *node,
                                          ArrayRef<Wire> inputs,
                                          Placement placement);
  Expected<mlir::Value> rewriteInTable(mlir::Operation *node,
                                       ArrayRef<Wire> inputs,
                                       Placement placement);

  // Layers.cpp defines these methods, which rewrite the nodes with weights.
  Error setWeights(mlir::Operation *node, unsigned operand);
  Expected<mlir::Value> rewriteWeighted(net::WeightedOpInterface op,
                                        ArrayRef<Wire> inputs,
                                        Placement placement);
  Expected<mlir::Value> rewriteFloatLayer(mlir::Operation *node,
                                          ArrayRef<Wire> inputs,
                                          Placement placement);
  mlir::Value computeInHalves(mlir::Operation *node);

  QuantizeState &state;
  mlir::OpBuilder &builder;
  ModelWeights *weights;
  const CalibratorRegistry &calibrators;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_REWRITE_NODEREWRITER_H
