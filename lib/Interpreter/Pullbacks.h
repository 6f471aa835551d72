//===- Pullbacks.h - How gradients pass through each op -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_INTERPRETER_PULLBACKS_H
#define QUANTOPT_LIB_INTERPRETER_PULLBACKS_H

#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Interpreter/Backward.h"
#include "quantopt/Support/Parallel.h"

namespace quantopt {

/// Whether `value` holds floats that are no constants.
bool takesGradient(mlir::Value value);

/// The operand at `index` in one run of a node. As a `ShapeQuery`, it answers
/// for all operands of that run. The tensors that it returns are f32.
struct Operand final : net::ShapeQuery {
  Operand(const NodeRun &run, size_t index, NodeCache &cache)
      : run(run), index(index), cache(cache) {}

  Shape getShape(mlir::Value value) const override;
  Tensor getConstant(mlir::Value value) const override;

  Tensor get(size_t other) const {
    return run.operands[other].convertTo(ElementType::F32);
  }
  Tensor get() const { return get(index); }
  Tensor getResult() const {
    return run.results.front().convertTo(ElementType::F32);
  }
  TensorDesc describe() const {
    return run.operands[index].getDesc().with(ElementType::F32);
  }
  /// Runs the node with `input` in place of this operand.
  Expected<Results> evaluateWith(const Tensor &input) const;

  const NodeRun &run;
  size_t index;
  NodeCache &cache;
};

/// Turns one tensor of a result's gradient into that of an operand.
using Pullback = std::function<Expected<Tensor>(const Tensor &)>;

/// Returns the pullback of a layer, a pool or a reduction, and else null.
Expected<Pullback> findLayerPullback(const Operand &at);

// This arithmetic is on f32 tensors of any layout.

Tensor combine(BinaryKind kind, const Tensor &lhs, const Tensor &rhs);
/// Sums over the axes along which `shape` is broadcast to that of `tensor`.
Tensor sumTo(const Tensor &tensor, ShapeRef shape);

/// Applies `fn` to the elements at each place of `input` and the `others`,
/// which have its shape.
template <typename Fn, typename... Others>
Tensor mapFloats(const Tensor &input, Fn fn, const Others &...others) {
  Tensor result(input.getDesc());
  auto apply = [&](const auto *...from) {
    shareRange(input.getNumElements(), 1, [&](int64_t first, int64_t end) {
      float *__restrict to = result.getData<float>();
      // A copy holds its captures in registers, so the loop can be vectorised.
      auto own = fn;
      for (int64_t i = first; i < end; ++i)
        to[i] = own(from[i]...);
    });
  };
  apply(input.getData<float>(),
        others.convertTo(input.getDesc().layout).template getData<float>()...);
  return result;
}

inline Tensor scale(const Tensor &input, float factor) {
  return mapFloats(input, [factor](float value) { return factor * value; });
}

inline Tensor makeZeros(const TensorDesc &desc) {
  Tensor zeros(desc);
  llvm::fill(zeros.getValues<float>(), 0.0F);
  return zeros;
}

/// These fill in the gradients of the operands of a node that holds no net.
Error pullThroughNode(NodeRun &run, NodeCache &cache);
Error pullThroughRecurrent(NodeRun &run, const net::ShapeQuery &query);

/// Runs a loop, and returns the arguments of its body in each trip.
Expected<std::vector<SmallVector<Tensor>>> traceLoop(const NodeRun &run,
                                                     NodeCache &cache);

} // namespace quantopt

#endif // QUANTOPT_LIB_INTERPRETER_PULLBACKS_H
