//===- FitBlocks.cpp - Fitting layer by layer -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Weights/BlockWeights.h"

#include "Analysis/Attention.h"
#include "Analysis/Reach.h"
#include "State/Threads.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/NestedOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Interpreter/PlanBuilder.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Support/Job.h"
#include "quantopt/Support/Parallel.h"

// All samples advance from one layer to the next together. So memory holds only
// the tensors that later layers still need, and the weights of one stretch.

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

using Tensors = DenseMap<Value, Tensor>;

namespace {

/// One sample's tensors: in float, and after the quantized layers.
using Run = std::array<Tensors, 2>;

/// Counts the layers for the progress bar.
struct Tally {
  const ProgressCallback &progress;
  size_t done, total;
};

class NetFitter {
public:
  NetFitter(Block &body, std::vector<Run> runs, BlockWeights &weights,
            const NodeSet &unrunnable, unsigned threads, Tally &tally)
      : body(body), runs(std::move(runs)), weights(weights),
        unrunnable(unrunnable), threads(threads), tally(tally) {}

  Error run() {
    findNeeded();
    for (Operation &op : body) {
      if (wantsFit(&op)) {
        QO_TRY(runPending());
        QO_TRY(fitReaders(op.getOperand(0)));
      } else if (isa<IfOp>(op) && holdsFit(&op)) {
        QO_TRY(runPending());
        QO_TRY(fitBranches(cast<IfOp>(op)));
      }
      if (toRun.contains(&op))
        pending.push_back(&op);
    }
    return Error::success();
  }

private:
  bool wantsFit(Operation *op) const {
    return weights.wantsFit(op) && !unrunnable.contains(op) &&
           !isConstant(op->getOperand(0));
  }

  bool holdsFit(Operation *op) const {
    return op
        ->walk([&](Operation *inner) {
          return wantsFit(inner) ? WalkResult::interrupt()
                                 : WalkResult::advance();
        })
        .wasInterrupted();
  }

  /// What leads to no layer, such as the scores of all tokens, is never run.
  void findNeeded() {
    for (Operation &op : llvm::reverse(body)) {
      if (!isa<ConstantOp>(op) &&
          llvm::any_of(op.getResults(), [&](Value result) {
            return lastReader.contains(result);
          }))
        toRun.insert(&op);
      if (toRun.contains(&op) || holdsFit(&op))
        for (Value operand : op.getOperands())
          lastReader.try_emplace(operand, &op);
    }
  }

  Error runSide(Tensors &known, const Tensors &constants,
                const DenseMap<Operation *, Tensor> &own,
                NodeCache &cache) const {
    for (Operation *op : pending) {
      auto operands =
          llvm::map_to_vector(op->getOperands(), [&](Value operand) {
            return known.lookup_or(operand, constants.lookup(operand));
          });
      if (Tensor quantized = own.lookup(op))
        operands[1] = quantized;
      QO_ASSIGN(Results results, evaluateNode(op, operands, &cache));
      for (auto [result, tensor] : llvm::zip_equal(op->getResults(), results))
        if (lastReader.contains(result))
          known[result] = tensor;
      for (Value operand : op->getOperands())
        if (lastReader.lookup(operand) == op)
          known.erase(operand);
    }
    return Error::success();
  }

  Error runPending() {
    Tensors constants;
    for (Operation *op : pending)
      for (Value operand : op->getOperands())
        if (isConstant(operand) && !constants.contains(operand))
          constants[operand] = getConstant(operand);
    std::array<NodeCache, 2> caches;
    const DenseMap<Operation *, Tensor> none;
    size_t count = 2 * runs.size();
    QO_TRY(
        runInParallel(count, getNumWorkers(threads, count), [&](size_t index) {
          return [&, sample = index / 2, side = index % 2](unsigned) -> Error {
            QO_TRY(checkNotCancelled());
            return runSide(runs[sample][side], constants,
                           side == 0 ? none : fitted, caches[side]);
          };
        }));
    for (Operation *op : std::exchange(pending, {}))
      fitted.erase(op);
    return Error::success();
  }

  /// Layers with one input share its moments.
  Error fitReaders(Value input) {
    auto layers =
        llvm::filter_to_vector(input.getUsers(), [&](Operation *user) {
          return wantsFit(user) && user->getOperand(0) == input;
        });
    // The order of the uses is no part of the graph.
    llvm::sort(layers, std::mem_fn(&Operation::isBeforeInBlock));
    if (tally.progress)
      tally.progress("Fitting '" + getTensorName(layers.front()->getResult(0)) +
                         "'",
                     std::min(tally.done, tally.total - 1), tally.total);
    tally.done += layers.size();

    InputMoments moments(runs.front()[0].at(input).getShape().back(), threads);
    for (const Run &run : runs)
      if (run[0].at(input).getShape() == run[1].at(input).getShape())
        moments.add(run[1].at(input).convertTo(Layout::RowMajor),
                    run[0].at(input).convertTo(Layout::RowMajor));
    if (moments.isEmpty())
      return Error::success();
    for (Operation *layer : layers) {
      Expected<Tensor> real = weights.fit(layer, moments);
      if (!real)
        return atNode(layer, real.takeError());
      fitted[layer] = *real;
    }
    return Error::success();
  }

  /// A merged decoder reads whole prompts in its second branch, and has the
  /// same weights in the first.
  Error fitBranches(IfOp op) {
    for (bool holds : {false, true}) {
      Block &branch = op->getRegion(holds ? 0 : 1).front();
      std::vector<Run> inner;
      for (const Run &run : runs) {
        auto read = [&](size_t side, Value value) {
          return run[side].lookup_or(value, getConstant(value));
        };
        if (read(0, op.getCondition()).toVector<uint8_t>() !=
            std::vector<uint8_t>{holds})
          continue;
        for (auto [side, known] : llvm::enumerate(inner.emplace_back()))
          for (auto [argument, operand] : llvm::zip_equal(
                   branch.getArguments(), op->getOperands().drop_front()))
            known[argument] = read(side, operand);
      }
      if (!inner.empty())
        QO_TRY(NetFitter(branch, std::move(inner), weights, unrunnable, threads,
                         tally)
                   .run());
    }
    return Error::success();
  }

  Block &body;
  std::vector<Run> runs;
  BlockWeights &weights;
  const NodeSet &unrunnable;
  unsigned threads;
  Tally &tally;

  NodeSet toRun;
  DenseMap<Value, Operation *> lastReader;
  SmallVector<Operation *> pending;
  /// The weights of the quantized layers that have yet to run.
  DenseMap<Operation *, Tensor> fitted;
};

} // namespace

Error quantopt::fitBlocks(BlockWeights &weights, SampleSourcePtr samples,
                          const QuantizeState &state) {
  func::FuncOp network = state.getNetwork();
  size_t total = llvm::count_if(getAllOps(network.front()), [&](Operation *op) {
    return weights.wantsFit(op);
  });
  if (total == 0)
    return Error::success();
  {
    QO_ASSIGN(std::unique_ptr<Interpreter> interpreter,
              interpretRunnable(network));
    QO_ASSIGN(samples, hidePadding(samples, network, *interpreter,
                                   getNumThreads(state)));
  }
  std::vector<Run> runs(samples->size());
  for (auto [index, run] : llvm::enumerate(runs)) {
    QO_ASSIGN(Sample sample, samples->fetch(index)());
    for (auto [input, tensor] : llvm::zip_equal(network.getArguments(), sample))
      run[0][input] = run[1][input] = tensor;
  }
  Tally tally{Host::get(*network.getContext()).progress, 0, total};
  Error error = NetFitter(network.front(), std::move(runs), weights,
                          findUnrunnable(network), getNumThreads(state), tally)
                    .run();
  if (tally.progress)
    tally.progress("Fitting", error ? 0 : total, error ? 0 : total);
  return error;
}
