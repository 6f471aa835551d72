//===- Execution.cpp - Runs nodes while they are quantized ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Rewrite/Execution.h"
#include "Analysis/Reach.h"

#include "State/Threads.h"
#include "Transforms/FitWeights.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Interpreter/EncodedRows.h"
#include "quantopt/Kernels/Quantize.h"
#include "quantopt/Support/Metrics.h"
#include "quantopt/Support/Parallel.h"

using namespace mlir;
using namespace quantopt;

static SmallVector<Batch> toBatches(std::vector<std::vector<Tensor>> tensors) {
  SmallVector<Batch> batches;
  for (std::vector<Tensor> &each : tensors)
    batches.push_back(std::make_shared<std::vector<Tensor>>(std::move(each)));
  return batches;
}

Expected<std::unique_ptr<WalkExecutor>>
WalkExecutor::create(QuantizeState &state, SampleSourcePtr samples) {
  auto executor = std::make_unique<WalkExecutor>();
  executor->threads = getNumThreads(state);
  executor->unrunnable = findUnrunnable(state.getNetwork());
  QO_ASSIGN(std::vector<Sample> loaded,
            loadSamples(state, std::move(samples), /*heedsBudget=*/true));
  executor->numSamples = loaded.size();
  std::vector<std::vector<Tensor>> inputs(state.getNetwork().getNumArguments());
  for (const Sample &sample : loaded)
    for (auto [input, tensor] : llvm::zip_equal(inputs, sample))
      input.push_back(tensor);
  executor->inputs = toBatches(std::move(inputs));
  state.getReference() =
      cast<func::FuncOp>(state.getNetwork()->clone(executor->twins));
  return executor;
}

using Known = llvm::SmallDenseMap<Value, Tensor, 8>;

/// Computes `value`. The recursion covers only the few casts around one node.
static Expected<Tensor> compute(Value value, Known &known, NodeCache &cache) {
  if (Tensor tensor = known.lookup(value))
    return tensor;
  if (Tensor constant = net::getConstant(value))
    return constant;
  Operation *op = value.getDefiningOp();
  SmallVector<Tensor> operands;
  for (OpOperand &operand : op->getOpOperands()) {
    operands.emplace_back();
    if (!isDecodedByRows(operand)) {
      QO_ASSIGN(operands.back(), compute(operand.get(), known, cache));
    }
  }
  QO_ASSIGN(auto results, evaluateNode(op, operands, &cache));
  for (auto [result, tensor] : llvm::zip_equal(op->getResults(), results))
    known[result] = tensor;
  return known[value];
}

Expected<SmallVector<Batch>>
WalkExecutor::run(ValueRange values, ArrayRef<std::pair<Value, Batch>> known) {
  // The cache is local, so that packed weights are freed after this node.
  NodeCache cache;
  std::vector results(values.size(), std::vector<Tensor>(numSamples));
  auto runSample = [&](size_t sample, unsigned) -> Error {
    Known tensors;
    for (const auto &[value, batch] : known)
      if (batch)
        tensors[value] = (*batch)[sample];
    for (auto [result, value] : llvm::zip_equal(results, values)) {
      QO_ASSIGN(result[sample], compute(value, tensors, cache));
    }
    return Error::success();
  };
  QO_TRY(runInParallel(
      numSamples, getNumWorkers(threads, numSamples),
      [&](size_t sample) { return std::bind_front(runSample, sample); }));
  return toBatches(std::move(results));
}

Expected<SmallVector<Batch>> WalkExecutor::runFloat(Operation *node,
                                                    ArrayRef<Batch> operands) {
  Operation *twin = twins.lookup(node);
  SmallVector<std::pair<Value, Batch>> known;
  for (auto [operand, batch] : llvm::zip_equal(twin->getOperands(), operands))
    known.emplace_back(operand, batch);
  return run(twin->getResults(), known);
}

Batch WalkExecutor::toReal(const Batch &batch, Type type) const {
  if (!batch || !net::isQuantized(type))
    return batch;
  QuantParams params = net::getQuantParams(type);
  auto reals = std::make_shared<std::vector<Tensor>>(numSamples);
  forEachInParallel(numSamples, threads, [&](size_t sample, unsigned) {
    (*reals)[sample] = dequantize((*batch)[sample], params);
  });
  return reals;
}

double quantopt::measureSqnr(const Batch &actual, const Batch &reference,
                             const ReadersView &readers) {
  Closeness total;
  // Where a shape depends on data, rounding may change it.
  for (auto [ours, theirs] : llvm::zip_equal(*actual, *reference))
    if (ours.getShape() == theirs.getShape())
      total += Closeness::measure(readers.apply(ours), readers.apply(theirs));
  return total.getSqnr();
}
