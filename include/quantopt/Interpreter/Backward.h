//===- Backward.h - The gradients of a network's tensors ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_INTERPRETER_BACKWARD_H
#define QUANTOPT_INTERPRETER_BACKWARD_H

#include "quantopt/Interpreter/NodeCache.h"
#include "quantopt/Interpreter/Plan.h"

namespace mlir {
class Block;
} // namespace mlir

namespace quantopt {

/// A *direction* weighs each element of a network's results, and sums them to
/// one number. A gradient holds the derivatives of that number by a tensor, as
/// one f32 tensor for each direction. It is empty if they are all zero.
using Gradient = SmallVector<Tensor, 0>;
using Gradients = SmallVector<Gradient, 2>;

/// Adds `more` to `sum` in new tensors, since the old ones may be shared.
void addGradient(Gradient &sum, const Gradient &more);

/// Holds one run of a node. The gradients of the operands hold only what passes
/// through this node.
struct NodeRun {
  mlir::Operation *node = nullptr;
  /// An operand that is decoded or widened from constants may be null.
  SmallVector<Tensor> operands;
  Results results;
  Gradients operandGradients, resultGradients;
};

/// Runs a float net forward, and then carries gradients from its results back
/// to its arguments. Roundings count as the identity.
class BackwardPass {
public:
  using Seed = llvm::function_ref<Gradients(ArrayRef<Tensor> results)>;
  using Visitor = llvm::function_ref<Error(const NodeRun &)>;

  /// `visit` sees each run of a node that a gradient reaches, in nested nets
  /// too. If a net's tensors take more than `budget` bytes, most of them are
  /// dropped and computed again.
  BackwardPass(NodeCache &cache, size_t budget, Visitor visit)
      : cache(cache), budget(budget), visit(visit) {}

  /// `seed` gives the gradients of the results.
  Expected<Gradients> run(mlir::Block &body, ArrayRef<Tensor> arguments,
                          Seed seed);

private:
  Error pullBack(NodeRun &run);
  Error pullThroughLoop(NodeRun &run);

  NodeCache &cache;
  size_t budget;
  Visitor visit;
};

} // namespace quantopt

#endif // QUANTOPT_INTERPRETER_BACKWARD_H
