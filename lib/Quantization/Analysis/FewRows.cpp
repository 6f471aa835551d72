//===- FewRows.cpp - The nodes that calibration has hardly seen -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/FewRows.h"

#include "Analysis/Obstacles.h"
#include "Analysis/Reach.h"
#include "Analysis/ShapeProbe.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

using Reasons = DenseMap<Operation *, StringRef>;

/// Samples differ more than the rows within one do, so both are counted.
static constexpr uint64_t kLeastSamples = 8;
static constexpr uint64_t kLeastRows = 32;
static constexpr StringRef kHardlyReached =
    "too few calibration rows reached it to tell its range";

/// Returns how often the net `block` has run, if any tensor in it is observed.
static std::optional<uint64_t> countRuns(Block &block,
                                         const QuantizeState &state) {
  std::optional<uint64_t> runs;
  auto count = [&](ValueRange values) {
    for (Value value : values)
      if (const TensorStatistics *statistics =
              getPassedValue(value) ? nullptr : state.findStatistics(value))
        runs = std::max({runs.value_or(0), statistics->getNumSamples(),
                         std::min<uint64_t>(statistics->getNumNonFinite(), 1)});
  };
  count(block.getArguments());
  for (Operation &op : block)
    if (isNode(&op))
      count(op.getResults());
  return runs;
}

static void addBranches(ArrayRef<Operation *> ops, uint64_t numSamples,
                        const QuantizeState &state, Reasons &reasons) {
  for (Operation *op : ops) {
    auto holder = dyn_cast<NestingOpInterface>(op);
    if (!holder || holder.runsBodyOnce())
      continue;
    for (Block *nested : getNestedNets(op))
      if (std::optional<uint64_t> runs = countRuns(*nested, state);
          runs && *runs < std::min(kLeastSamples, numSamples))
        for (Operation *node : getAllOps(*nested))
          reasons[node] = *runs == 0 ? kUnreached : kHardlyReached;
  }
}

/// Counts the observed rows of `value`. A row holds one value for each channel.
static uint64_t countRows(Value value, const TensorStatistics &statistics) {
  ShapeRef shape = getTensorType(value).getShape();
  uint64_t width = statistics.getLayout().count;
  if (!statistics.getLayout().axis && shape.size() > 1 && shape.back() > 0)
    width = shape.back();
  return statistics.getTotal().count / std::max<uint64_t>(width, 1);
}

/// Adds the experts that have seen too few rows. The data picks an expert's
/// rows, so an expert is known by a shape that fixed input sizes leave open.
static void addExperts(ArrayRef<Operation *> ops, uint64_t numSamples,
                       const QuantizeState &state, Reasons &reasons) {
  NodeSet behindChoice = findBehind(
      state.getNetwork(),
      llvm::IsaPred<ArgMaxOp, NonMaxSuppressionOp, NonZeroOp, TopKOp>);
  if (behindChoice.empty())
    return;
  constexpr int64_t kExtent = 256;
  ShapeProbe probe(state.getNetwork(), kExtent, kExtent);
  for (Operation *op : ops) {
    if (!behindChoice.contains(op) || op->getNumResults() == 0)
      continue;
    // A layer's weights are rounded for its input.
    Value value = isa<WeightedOpInterface>(op) && isConstant(op->getOperand(1))
                      ? op->getOperand(0)
                      : op->getResult(0);
    const TensorStatistics *statistics = state.findStatistics(value);
    if (!statistics || statistics->getNumNonFinite() != 0 ||
        isStatic(probe.getShape(value)))
      continue;
    uint64_t rows = countRows(value, *statistics);
    uint64_t seen = statistics->getNumSamples();
    // If the probe has failed, an open shape proves nothing. Then only a sample
    // that gave the node no rows shows that the data picks them.
    bool isChosen = probe.fits() || seen < numSamples;
    if (seen == 0)
      reasons.try_emplace(op, kUnreached);
    else if ((isChosen && rows < kLeastRows) ||
             seen < std::min(kLeastSamples, numSamples))
      reasons.try_emplace(op, kHardlyReached);
  }
}

Reasons quantopt::findStarvedNodes(const QuantizeState &state) {
  Block &body = state.getNetwork().front();
  Reasons reasons;
  if (state.getStage() != QuantizeState::Stage::Calibrated)
    return reasons;
  uint64_t numSamples =
      std::max<uint64_t>(countRuns(body, state).value_or(0), 1);
  SmallVector<Operation *> ops = getAllOps(body);
  addBranches(ops, numSamples, state, reasons);
  addExperts(ops, numSamples, state, reasons);
  return reasons;
}
