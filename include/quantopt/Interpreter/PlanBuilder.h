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

  /// Static for each operand, and for the result of a `NodeOpInterface`.
  Shape getShape(mlir::Value value) const override;
  Tensor getConstant(mlir::Value value) const override;

  /// The elements of an operand as they are stored, in any layout.
  Slot getStored(mlir::Value value) const { return slotOf.at(value); }
  /// The numbers that an operand stands for, dequantized if need be.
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
  /// A tensor for exactly one step to write.
  Slot addTensor(TensorDesc desc);
  void addStep(ArrayRef<Slot> reads, ArrayRef<Slot> writes, Kernel kernel);

  /// Adds a step that expands constants. It runs in each run, just before its
  /// first reader, so that few such tensors exist at once.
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
  /// may be called on blocks of the tensors, in turn with the node's other such
  /// steps.
  Slot addElementwise(ArrayRef<Slot> reads, TensorDesc desc, BlockKernel kernel,
                      std::optional<size_t> wholeAxis = {});

  /// The same for `fn(input, output)`, whose output has elements of `type`.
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
  /// shapes that depend on data. Unless the types tell them, readers are slow.
  Error addOpaqueStep(OpaqueKernel kernel);

  /// Makes a net of the current node compute that node's results, in this plan.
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
  /// Of the results of the steps that ran at once.
  int64_t foldedBytes = 0;
  /// The first failure of such a step, or of a limit.
  std::optional<std::string> failure;
  /// By the slot that they write, until that is read.
  llvm::DenseMap<unsigned, Plan::Step> lateSteps;
  /// The late steps of the current node that its next ones may absorb.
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
