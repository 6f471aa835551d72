//===- PlanBuilder.h - What evaluators plan with --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_INTERPRETER_PLANBUILDER_H
#define QUANTOPT_INTERPRETER_PLANBUILDER_H

#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Interpreter/NodeCache.h"
#include "quantopt/Interpreter/Plan.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"

#include <any>
#include <mutex>

namespace quantopt {

class BlockChain;

using NodeSet = llvm::DenseSet<mlir::Operation *>;

/// Builds a plan for any slice of a graph: bind the values that enter it, add
/// its nodes in topological order, and name the values that leave it.
///
/// A step whose inputs are all constant runs at once and leaves a constant. So
/// shape arithmetic costs nothing at run time, and folding needs no evaluator
/// of its own.
class PlanBuilder final : public net::ShapeQuery {
public:
  explicit PlanBuilder(NodeCache &cache) : cache(cache) {}

  //===--------------------------------------------------------------------===//
  // For the owner of the builder
  //===--------------------------------------------------------------------===//

  void bindInput(mlir::Value value, const TensorDesc &desc);
  void bindConstant(mlir::Value value, Tensor stored);
  Error addNode(mlir::Operation *node);
  /// Adds the nodes of a net whose arguments are bound, and shows each named
  /// tensor to its hooks.
  Error addNet(mlir::Block &body, const NodeSet &skipped = {});
  Plan finish(mlir::ValueRange outputs) &&;

  //===--------------------------------------------------------------------===//
  // For evaluators
  //===--------------------------------------------------------------------===//

  /// The shape is static for each operand, and for the result of a
  /// `NodeOpInterface`.
  Shape getShape(mlir::Value value) const override;
  Tensor getConstant(mlir::Value value) const override;
  /// Whether `value` can be read as an operand can, although it is none.
  bool isBound(mlir::Value value) const {
    return slotOf.contains(value) && !isDynamic(value);
  }

  /// Returns an operand's stored elements, in any layout.
  Slot getStored(mlir::Value value) const { return slotOf.at(value); }
  /// Returns an operand's real values, dequantized if need be.
  Slot getReal(mlir::Value value, ElementType type = ElementType::F32);
  void setStored(mlir::Value result, Slot slot) { slotOf[result] = slot; }
  /// Converts or quantizes `slot` to the type of `result`.
  void setReal(mlir::Value result, Slot slot);

  TensorDesc describe(Slot slot) const { return plan.slots[slot.index].desc; }
  Slot convert(Slot slot, Layout layout);
  Slot convert(Slot slot, ElementType type);
  /// Views the elements of `slot`, in row-major order, in another shape.
  Slot reshape(Slot slot, ShapeRef shape);

  Slot addConstant(Tensor tensor);
  /// Adds a tensor that exactly one step must write.
  Slot addTensor(TensorDesc desc);
  void addStep(ArrayRef<Slot> reads, ArrayRef<Slot> writes, Kernel kernel);

  /// Adds a step that runs just before its first reader, and not at all without
  /// one. It runs in each run even if it only expands constants, so that few
  /// such tensors exist at once.
  void addLateStep(ArrayRef<Slot> reads, Slot write, Kernel kernel);

  /// Adds a step that calls `fn(input, output)`, and returns its output.
  template <typename Fn>
  Slot addMap(Slot input, TensorDesc outputDesc, Fn fn) {
    Slot output = addTensor(std::move(outputDesc));
    addStep(input, output, [=](Frame frame) {
      fn(frame[input], frame[output]);
      return Error::success();
    });
    return output;
  }

  using BlockKernel =
      std::function<Error(ArrayRef<Tensor> operands, const Tensor &result)>;
  /// Adds a step that computes each element from those at the same place of the
  /// broadcast `reads`, or from their whole rows along `wholeAxis`. The kernel
  /// may be called on blocks of the tensors, interleaved with the node's other
  /// elementwise steps.
  Slot addElementwise(ArrayRef<Slot> reads, TensorDesc desc, BlockKernel kernel,
                      std::optional<size_t> wholeAxis = {});

  /// Does `addElementwise` for `fn(input, output)`, whose output has elements
  /// of `type`.
  template <typename Fn>
  Slot addElementwiseMap(Slot input, ElementType type, Fn fn,
                         std::optional<size_t> wholeAxis = {}) {
    return addElementwise(
        input, describe(input).with(type),
        [=](ArrayRef<Tensor> operands, const Tensor &result) {
          fn(operands[0], result);
          return Error::success();
        },
        wholeAxis);
  }

  using OpaqueKernel = std::function<Expected<Results>(
      ArrayRef<Tensor> operands, const RunContext &)>;
  /// Adds a step that takes the node's operands and allocates its results, for
  /// shapes that depend on data. If a result's type has no static shape, its
  /// readers are planned again in each run.
  Error addOpaqueStep(OpaqueKernel kernel);

  /// Inlines `body` into this plan, to compute the results of the node that
  /// holds it.
  Error inlineNet(mlir::Block &body);

  NodeCache &getCache() const { return cache; }

private:
  Slot addSlot(Plan::Storage storage, TensorDesc desc);
  Slot addView(Slot slot, TensorDesc desc);
  Tensor getConstant(Slot slot) const;
  bool areConstant(ArrayRef<Slot> slots) const;
  bool isDynamic(mlir::Value value) const;
  void append(Plan::Step step);
  void appendLateSteps(ArrayRef<Slot> reads);
  void addHookPoints(mlir::ValueRange values);
  Error planNode(mlir::Operation *node);

  Error planExternal(mlir::Operation *node);
  Error defer(mlir::Operation *node);
  void keepFailure(Error error);
  Error runNow(ArrayRef<Slot> writes, const Kernel &kernel);

  NodeCache &cache;
  Plan plan;
  llvm::DenseMap<mlir::Value, Slot> slotOf;
  mlir::Operation *current = nullptr;
  Shape resultShape;
  /// Counts the bytes that constant folding has allocated.
  int64_t foldedBytes = 0;
  /// Holds the first error from constant folding or from a limit.
  std::optional<std::string> failure;
  /// Late steps wait here, keyed by the slot that they write, until it is read.
  llvm::DenseMap<unsigned, Plan::Step> lateSteps;
  /// The current node's later elementwise steps may absorb these chains.
  llvm::DenseMap<unsigned, std::shared_ptr<const BlockChain>> chains;
};

/// Whether `PlanBuilder::addNode` knows the op.
bool hasEvaluator(mlir::Operation *op);

/// Runs one op on the stored elements of its operands. The results may share
/// their memory.
Expected<Results> evaluateNode(mlir::Operation *node, ArrayRef<Tensor> operands,
                               NodeCache *cache = nullptr);

} // namespace quantopt

#endif // QUANTOPT_INTERPRETER_PLANBUILDER_H
