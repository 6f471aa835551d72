//===- Backward.cpp - The gradients of a network's tensors ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// 1. The nodes of a net run one by one, and a tape keeps their results. When
//    those outgrow the budget, the tape drops all that no later node reads.
// 2. The nodes are visited again from the last. Each turns the gradients of its
//    results into those of its operands. If it finds a tensor dropped, the
//    nodes since the drop before it run again.
// 3. A node that holds a net repeats these steps for each run of that net.

#include "quantopt/Interpreter/Backward.h"

#include "Pullbacks.h"
#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/NestedOps.h"
#include "quantopt/Interpreter/EncodedRows.h"
#include "quantopt/Interpreter/Program.h"
#include "quantopt/Kernels/Resample.h"
#include "quantopt/Support/Job.h"
#include "quantopt/Support/Recycler.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

void quantopt::addGradient(Gradient &sum, const Gradient &more) {
  if (sum.empty()) {
    sum = more;
    return;
  }
  for (auto [ours, theirs] : llvm::zip(sum, more))
    ours = combine(BinaryKind::Add, ours, theirs);
}

bool quantopt::takesGradient(Value value) {
  Type type = getElementTypeOrSelf(value);
  return (isa<FloatType>(type) || isQuantized(type)) && !isFixed(value);
}

/// Returns the net that `node` runs exactly once for its results, or null.
static Block *findOnlyRun(Operation *node, ArrayRef<Tensor> operands) {
  if (!isa<CompositeOp, IfOp, SubgraphOp>(node) || node->getRegion(0).empty())
    return nullptr;
  bool takesElse = isa<IfOp>(node) && !*operands.front().getData<bool>();
  return &node->getRegion(takesElse ? 1 : 0).front();
}

namespace {

/// Holds the tensors of one run of a net, apart from its constants.
class Tape {
public:
  Tape(Block &body, ArrayRef<Tensor> arguments, NodeCache &cache)
      : cache(cache) {
    for (auto [value, tensor] : llvm::zip_equal(body.getArguments(), arguments))
      tensors[value] = tensor;
    for (Operation &op : body)
      if (op.getNumResults() != 1 || !isFixed(op.getResult(0)))
        nodes.push_back(&op);
    for (auto [index, node] : llvm::enumerate(nodes))
      for (Value operand : node->getOperands())
        lastReaders[operand] = index;
    nodes.pop_back();
  }

  Error record(size_t budget) {
    size_t bytes = 0;
    for (size_t index : llvm::seq(nodes.size())) {
      if (bytes > budget) {
        for (Operation *node :
             ArrayRef(nodes).slice(starts.back(), index - starts.back()))
          for (Value result : node->getResults())
            if (lastReaders.lookup(result) < index)
              tensors.erase(result);
        starts.push_back(index);
        bytes = 0;
      }
      QO_TRY(evaluate(nodes[index]));
      for (Value result : nodes[index]->getResults())
        bytes += tensors.at(result).getBytes().size();
    }
    return Error::success();
  }

  /// Takes the last node off the tape, and returns its results.
  Expected<Results> pop() {
    if (nodes.size() == starts.back()) {
      starts.pop_back();
      for (Operation *node : llvm::drop_begin(nodes, starts.back()))
        QO_TRY(evaluate(node));
    }
    Results results;
    for (Value result : nodes.pop_back_val()->getResults()) {
      results.push_back(tensors.at(result));
      tensors.erase(result);
    }
    return results;
  }

  /// Weights are decoded or widened for each reader, so that few exist at once.
  Expected<SmallVector<Tensor>> readOperands(Operation *node) const {
    SmallVector<Tensor> operands;
    for (OpOperand &use : node->getOpOperands()) {
      Tensor &tensor = operands.emplace_back(tensors.lookup(use.get()));
      if (!isFixed(use.get()) || isDecodedByRows(use))
        continue;
      Operation *source = use.get().getDefiningOp();
      if (isConstant(use.get())) {
        tensor = getConstant(use.get());
        continue;
      }
      QO_ASSIGN(SmallVector<Tensor> parts, readOperands(source));
      QO_ASSIGN(Results decoded, evaluateNode(source, parts));
      tensor = decoded.front();
    }
    return operands;
  }

  SmallVector<Operation *> nodes;

private:
  Error evaluate(Operation *node) {
    QO_ASSIGN(SmallVector<Tensor> operands, readOperands(node));
    Results results;
    // A nested net runs through a plan, which keeps few of its tensors at once.
    if (Block *body = findOnlyRun(node, operands)) {
      QO_ASSIGN(
          results,
          Executor(*getProgram(*body, cache))
              .run(ArrayRef(operands).take_back(body->getNumArguments()), {}));
    } else {
      QO_ASSIGN(results, evaluateNode(node, operands, &cache));
    }
    for (auto [value, tensor] : llvm::zip_equal(node->getResults(), results))
      tensors[value] = tensor;
    return Error::success();
  }

  NodeCache &cache;
  DenseMap<Value, Tensor> tensors;
  DenseMap<Value, size_t> lastReaders;
  /// Each stretch of nodes starts at one of these, and is kept or dropped
  /// whole.
  SmallVector<size_t> starts{0};
};

} // namespace

Expected<Gradients> BackwardPass::run(Block &body, ArrayRef<Tensor> arguments,
                                      Seed seed) {
  QO_TRY(checkNotCancelled());
  Recycler recycler;
  Tape tape(body, arguments, cache);
  QO_TRY(tape.record(budget));

  DenseMap<Value, Gradient> gradients;
  auto add = [&](ValueRange values, const Gradients &more) {
    for (auto [value, gradient] : llvm::zip_equal(values, more))
      if (!gradient.empty() && takesGradient(value) &&
          gradient.front().getNumElements() != 0)
        addGradient(gradients[value], gradient);
  };
  auto take = [&](Value value) { return std::exchange(gradients[value], {}); };
  {
    QO_ASSIGN(SmallVector<Tensor> results,
              tape.readOperands(body.getTerminator()));
    add(body.getTerminator()->getOperands(), seed(results));
  }
  while (!tape.nodes.empty()) {
    NodeRun step{tape.nodes.back()};
    QO_ASSIGN(step.results, tape.pop());
    step.resultGradients =
        llvm::map_to_vector<2>(step.node->getResults(), take);
    if (llvm::all_of(step.resultGradients, std::mem_fn(&Gradient::empty)))
      continue;
    QO_ASSIGN(step.operands, tape.readOperands(step.node));
    step.operandGradients.resize(step.operands.size());
    QO_TRY(pullBack(step));
    QO_TRY(visit(step));
    add(step.node->getOperands(), step.operandGradients);
  }
  return llvm::map_to_vector<2>(body.getArguments(), take);
}

Error BackwardPass::pullBack(NodeRun &step) {
  Operation *node = step.node;
  if (isa<LoopOp>(node))
    return pullThroughLoop(step);
  Block *body = findOnlyRun(node, step.operands);
  if (!body)
    return pullThroughNode(step, cache);
  size_t count = body->getNumArguments();
  QO_ASSIGN(Gradients passed,
            run(*body, ArrayRef(step.operands).take_back(count),
                [&](ArrayRef<Tensor>) { return step.resultGradients; }));
  llvm::move(passed, step.operandGradients.end() - count);
  return Error::success();
}

Error BackwardPass::pullThroughLoop(NodeRun &step) {
  // The trip count and the condition come before the carried operands.
  constexpr size_t kFirstCarried = 2;
  auto loop = cast<LoopOp>(step.node);
  size_t numCarried = loop.getCarried();
  QO_ASSIGN(auto trips, traceLoop(step, cache));
  MutableArrayRef<Gradient> sums =
      MutableArrayRef(step.operandGradients).drop_front(kFirstCarried);
  std::copy_n(step.resultGradients.begin(), numCarried, sums.begin());
  for (int64_t trip : llvm::reverse(llvm::seq(std::ssize(trips)))) {
    Gradients yielded(1);
    for (Gradient &carried : sums.take_front(numCarried))
      yielded.push_back(std::exchange(carried, {}));
    for (const Gradient &stacked :
         llvm::drop_begin(step.resultGradients, numCarried))
      yielded.push_back(llvm::map_to_vector<0>(stacked, [&](const Tensor &all) {
        Shape shape(all.getShape());
        shape.front() = 1;
        Tensor part({ElementType::F32, shape});
        gatherAlong(all.convertTo(Layout::RowMajor), 0, trip, part);
        return part.reshape(all.getShape().drop_front());
      }));
    QO_ASSIGN(Gradients passed, run(loop.getBody().front(), trips[trip],
                                    [&](ArrayRef<Tensor>) { return yielded; }));
    for (auto [sum, more] :
         llvm::zip_equal(sums, llvm::drop_begin(passed, kFirstCarried)))
      addGradient(sum, more);
  }
  return Error::success();
}
