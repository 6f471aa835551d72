//===- Judge.cpp - Compares networks with the float one -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Search/Judge.h"

#include "Analysis/Costs.h"
#include "State/Threads.h"
#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Interpreter/Interpreter.h"
#include "quantopt/Support/Parallel.h"
#include <bit>
#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// `reference` is that of the float network, unless this is.
static Judge::Reading takeReading(const Tensor &output, const Tap &tap,
                                  const Judge::Reading *reference) {
  constexpr int64_t kMaxKept = 1 << 18;
  Tensor real = output.convertTo(ElementType::F32);
  Judge::Reading reading{Shape(real.getShape())};
  int64_t count = real.getNumElements();
  for (int64_t at = 0, step = count / kMaxKept | 1; at < count; at += step)
    reading.values.push_back(real.getData<float>()[at]);
  if (tap.scoresTokens && (!reference || reference->shape == reading.shape))
    reading.draws =
        TokenDraws::take(real, reference ? &reference->draws : nullptr);
  return reading;
}

static Closeness compareValues(const Judge::Reading &actual,
                               const Judge::Reading &reference) {
  Closeness sums;
  // Where a shape depends on data, rounding may change it.
  if (actual.shape != reference.shape)
    return sums;
  for (auto [ours, theirs] : llvm::zip_equal(actual.values, reference.values)) {
    double x = theirs;
    double y = ours;
    if (!std::isfinite(x))
      continue;
    sums.reference += x * x;
    if (!std::isfinite(y)) {
      sums.error = HUGE_VAL;
      continue;
    }
    sums.actual += y * y;
    sums.product += x * y;
    sums.error += (x - y) * (x - y);
  }
  return sums;
}

Closeness quantopt::compare(const Judge::Reading &actual,
                            const Judge::Reading &reference) {
  return actual.shape == reference.shape && !reference.draws.likeliest.empty()
             ? actual.draws.compareWith(reference.draws)
             : compareValues(actual, reference);
}

// A goal is stated in the dB of the outputs themselves.
Judge::Judge(const QuantizeState &state, func::FuncOp network,
             SampleSourcePtr samples)
    : samples(std::move(samples)), threads(getNumThreads(state)),
      taps(state.getConfig().goal.isSet() ? findTaps(network)
                                          : findTokenTaps(network)),
      floats(cutAt(network, taps)) {}

Expected<Judge::Readings> Judge::read(func::FuncOp cut, NodeCache &cache,
                                      size_t first, size_t end,
                                      const HookRegistry *hooks) const {
  SampleSourcePtr some = sliceSamples(samples, first, end, 1);
  Program program(cut.front(), cache);
  arenas.resize(getNumWorkers(threads, some->size()));
  std::vector<Executor> executors;
  for (Tensor &arena : arenas)
    executors.emplace_back(program, std::exchange(arena, {}));
  Readings readings(some->size());
  HookRegistry none;
  QO_TRY(forEachSample(
      *some, {threads},
      [&](size_t index, const Sample &sample, const RunInfo &info) -> Error {
        QO_ASSIGN(Results outputs,
                  executors[info.worker].run(
                      sample, {hooks && index == 0 ? hooks : &none, info}));
        bool isKnown = first + index < reference.size();
        for (auto [at, tap, output] : llvm::enumerate(taps, outputs))
          readings[index].push_back(takeReading(
              output, tap, isKnown ? &reference[first + index][at] : nullptr));
        if (!outputs.empty()) {
          Reading &main = readings[index].front();
          main.classes = taps.front().scoresTokens
                             ? main.draws.likeliest
                             : findTopClasses(outputs.front());
        }
        return Error::success();
      }));
  for (auto [arena, executor] : llvm::zip_equal(arenas, executors))
    arena = std::move(executor).takeArena();
  return readings;
}

/// Those whose shapes tell the multiply-adds.
static SmallVector<Value> listSizedValues(func::FuncOp network) {
  SmallVector<Value> values = getNamedValues(network);
  network.walk([&](WeightedOpInterface op) {
    if (op->getParentOfType<CompositeOp>())
      values.append({op.getInput(), op->getResult(0)});
  });
  return values;
}

Error Judge::readReference(size_t end) {
  if (end <= reference.size())
    return Error::success();

  HookRegistry hooks;
  for (Value value :
       reference.empty() ? listSizedValues(*floats) : SmallVector<Value>()) {
    std::string name = getTensorName(value);
    hooks.declare(name);
    QO_TRY(hooks
               .add(name,
                    [this, name](const Tensor &tensor, const RunInfo &) {
                      shapes[name] = Shape(tensor.getShape());
                    })
               .takeError());
  }
  NodeCache cache;
  QO_ASSIGN(Readings more, read(*floats, cache, reference.size(), end, &hooks));
  if (reference.empty())
    for (const auto &[name, node] : indexNodes(*floats))
      multiplyAdds[name] = countMultiplyAdds(node, shapes);
  llvm::move(more, std::back_inserter(reference));
  return Error::success();
}

Error Judge::extend(Verdict &verdict, func::FuncOp network, size_t end) {
  end = std::min(end, samples->size());
  verdict.closeness.resize(taps.size());
  if (end <= verdict.numSamples)
    return Error::success();
  QO_TRY(readReference(end));
  NodeCache cache;
  OwningOpRef<func::FuncOp> cut = cutAt(network, taps);
  QO_ASSIGN(Readings readings, read(*cut, cache, verdict.numSamples, end));
  for (const std::vector<Reading> &sample : readings) {
    if (!taps.empty() && taps.front().scoresTokens)
      verdict.scores +=
          compareValues(sample.front(), reference[verdict.numSamples].front());
    for (auto [each, actual, expected] : llvm::zip_equal(
             verdict.closeness, sample, reference[verdict.numSamples++]))
      each.push_back(compare(actual, expected));
    if (!sample.empty())
      llvm::append_range(verdict.classes, sample.front().classes);
  }
  return Error::success();
}

Expected<Judge::Verdict> Judge::judge(func::FuncOp network, size_t numSamples) {
  Verdict verdict;
  QO_TRY(extend(verdict, network, numSamples));
  return verdict;
}

Expected<double> Judge::measureStability() {
  QO_TRY(readReference(1));
  QO_ASSIGN(Sample sample, samples->fetch(0)());
  for (Tensor &input : sample) {
    if (input.getElementType() != ElementType::F32)
      continue;
    input = input.clone();
    // Whole numbers may be masks or sizes, which no rounding touches.
    for (auto [index, value] : llvm::enumerate(input.getValues<float>()))
      if (value != std::trunc(value))
        value *= 1 + (std::popcount(index) % 2 == 0 ? 0x1p-16F : -0x1p-16F);
  }
  NodeCache cache;
  Program program(floats->front(), cache);
  QO_ASSIGN(Results outputs, Executor(program).run(sample, {}));
  Verdict verdict;
  for (auto [tap, output, expected] :
       llvm::zip_equal(taps, outputs, reference.front()))
    verdict.closeness.push_back(
        {compare(takeReading(output, tap, &expected), expected)});
  return verdict.getWorstSqnr();
}

double Judge::Verdict::getTapNoise(size_t tap, size_t count) const {
  Closeness total;
  for (const Closeness &sample : ArrayRef(closeness[tap]).take_front(count))
    total += sample;
  if (!std::isfinite(total.error))
    return HUGE_VAL;
  return total.reference == 0 ? 0 : total.error / total.reference;
}

double Judge::Verdict::getNoise(size_t count) const {
  double noise = 0;
  for (size_t tap : llvm::seq(closeness.size()))
    noise += getTapNoise(tap, count);
  return noise;
}

double Judge::Verdict::getWorstSqnr() const {
  double worst = 0;
  for (size_t tap : llvm::seq(closeness.size()))
    worst = std::max(worst, getTapNoise(tap));
  return -10 * std::log10(worst);
}
