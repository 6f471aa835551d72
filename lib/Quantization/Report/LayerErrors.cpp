//===- LayerErrors.cpp - Measures each layer against float ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Report/LayerErrors.h"
#include "Analysis/Costs.h"
#include "Analysis/Reach.h"
#include "Analysis/ReadersView.h"
#include "State/Threads.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Interpreter/Interpreter.h"
#include "quantopt/Kernels/Quantize.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Support/Parallel.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

namespace {
/// Runs a network, and keeps what each worker's last run computed.
struct Recorder {
  Error open(func::FuncOp network, unsigned workers) {
    QO_ASSIGN(interpreter, interpretRunnable(network));
    sessions = std::vector(workers, Session(*interpreter));
    tensors.resize(workers);
    return Error::success();
  }

  /// Keeps the dequantized tensor of `value` under `key`.
  Error watch(Value value, Value key) {
    std::optional<QuantParams> params;
    if (isQuantized(value.getType()))
      params = getQuantParams(value.getType());
    return interpreter->getHooks()
        .add(getTensorName(value),
             [this, key, params](const Tensor &tensor, const RunInfo &info) {
               tensors[info.worker][key] =
                   params ? dequantize(tensor, *params) : tensor.clone();
             })
        .takeError();
  }

  Expected<std::vector<Tensor>> run(const Sample &sample, const RunInfo &info) {
    tensors[info.worker].clear();
    return sessions[info.worker].run(sample, info);
  }

  std::unique_ptr<Interpreter> interpreter;
  std::vector<Session> sessions;
  std::vector<DenseMap<Value, Tensor>> tensors;
};
} // namespace

/// Returns an empty result for tensors that cannot be compared, as when a mask
/// holds infinities or a shape depends on data.
static Closeness compare(const Tensor &actual, const Tensor &reference) {
  if (!actual || !reference || actual.getShape() != reference.getShape())
    return {};
  Closeness closeness = Closeness::measure(actual, reference);
  return std::isfinite(closeness.reference + closeness.error) ? closeness
                                                              : Closeness();
}

static void measureLayer(LayerError &layer,
                         const DenseMap<Value, Tensor> &references,
                         const DenseMap<Value, Tensor> &actuals,
                         NodeCache *cache) {
  Tensor actual = actuals.lookup(layer.reference);
  auto compare = [&](const Tensor &ours, const Tensor &theirs) {
    return ::compare(layer.readers.apply(ours), layer.readers.apply(theirs));
  };
  layer.accumulated = compare(actual, references.lookup(layer.reference));
  Operation *node = layer.reference.getDefiningOp();
  SmallVector<Tensor> operands;
  for (Value operand : llvm::map_range(node->getOperands(), getOrigin)) {
    operands.push_back(actuals.lookup_or(
        operand, references.lookup_or(operand, getConstant(operand))));
    if (!operands.back())
      return;
  }
  // Operands from both networks may not fit together.
  std::optional<Results> ideal =
      llvm::expectedToOptional(evaluateNode(node, operands, cache));
  if (!ideal)
    return;
  layer.own = compare(actual, ideal->front());
}

static void accumulate(NetworkErrors &total, const NetworkErrors &part) {
  for (auto [sum, term] : llvm::zip_equal(total.outputs, part.outputs))
    sum += term;
  for (auto [sum, term] : llvm::zip_equal(total.layers, part.layers)) {
    sum.accumulated += term.accumulated;
    sum.own += term.own;
  }
}

/// Each worker holds all tensors of both networks, so `memory_budget` limits
/// the number of workers.
static Expected<unsigned> countWorkers(QuantizeState &state,
                                       SampleSource &samples) {
  if (samples.size() == 0)
    return makeError("there are no samples to run");
  QO_ASSIGN(Sample sample, samples.fetch(0)());
  QO_ASSIGN(std::unique_ptr<Interpreter> interpreter,
            interpretRunnable(*state.getReference()));
  QO_ASSIGN(std::shared_ptr<const Plan> plan,
            inContext(samples.getName(0),
                      interpreter->getProgram().getPlanFor(sample)));
  size_t bytes = 1;
  for (const Plan::Step &step : plan->steps)
    if (!step.kernel)
      bytes += 2 * plan->slots[step.uses[0].index].desc.getByteSize();
  size_t room = (state.getConfig().memoryBudget << 20) / bytes;
  return getNumWorkers(getNumThreads(state),
                       std::clamp<size_t>(room, 1, samples.size()));
}

Expected<NetworkErrors> quantopt::measureErrors(QuantizeState &state,
                                                SampleSourcePtr samples) {
  func::FuncOp reference = *state.getReference();
  QO_ASSIGN(unsigned workers, countWorkers(state, *samples));
  Recorder floats, integers;
  QO_TRY(floats.open(reference, workers));
  QO_TRY(integers.open(state.getNetwork(), workers));

  llvm::StringMap<Value> byName;
  for (Value value : getNamedValues(state.getNetwork()))
    if (isF32Tensor(value) || isQuantized(value.getType()))
      byName[getTensorName(value)] = value;
  NodeSet unrunnable = findUnrunnable(reference);
  NetworkErrors total{.outputs =
                          SmallVector<Closeness>(reference.getNumResults())};
  for (Value value : getNamedValues(reference)) {
    QO_TRY(floats.watch(value, value));
    Value actual = byName.lookup(getTensorName(value));
    if (!actual || unrunnable.contains(value.getDefiningOp()) ||
        !isF32Tensor(value) || !value.getDefiningOp<NodeOpInterface>())
      continue;
    QO_TRY(integers.watch(actual, value));
    total.layers.push_back({.reference = value,
                            .actual = actual,
                            .readers = ReadersView(value, state)});
  }

  // The cache holds a second packed copy of the weights, so it is used only if
  // there is room.
  bool keepsWeights = 4 * countBytes(reference) <=
                      static_cast<double>(state.getConfig().memoryBudget << 20);
  NodeCache cache;
  std::vector<NetworkErrors> bySample(samples->size(), total);
  QO_TRY(forEachSample(
      *samples,
      {workers, "Measuring", Host::get(*reference.getContext()).progress},
      [&](size_t index, const Sample &sample, const RunInfo &info) -> Error {
        QO_ASSIGN(std::vector<Tensor> expected, floats.run(sample, info));
        QO_ASSIGN(std::vector<Tensor> outputs, integers.run(sample, info));
        bySample[index].outputs =
            llvm::map_to_vector(llvm::seq(outputs.size()), [&](size_t output) {
              return compare(outputs[output], expected[output]);
            });
        for (LayerError &layer : bySample[index].layers)
          measureLayer(layer, floats.tensors[info.worker],
                       integers.tensors[info.worker],
                       keepsWeights ? &cache : nullptr);
        return Error::success();
      }));
  for (const NetworkErrors &part : bySample)
    accumulate(total, part);
  return total;
}
