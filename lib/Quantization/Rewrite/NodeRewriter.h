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

/// What the quantizing walk carries along an edge.
struct Wire {
  /// The value in the float graph, which has the name and the scale group.
  mlir::Value source;
  /// What holds its elements now.
  mlir::Value value;
  /// The elements of both, if the walk runs its nodes.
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

  /// Returns what holds the first result, or null if the node still does.
  Expected<mlir::Value> rewrite(mlir::Operation *node, ArrayRef<Wire> inputs);

  /// Returns the floats that the network hands out for `wire`.
  Expected<mlir::Value> rewriteOutput(const Wire &wire);

  /// The wire's elements in the type that they had before the walk.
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

  // The nodes with weights, in Layers.cpp.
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
