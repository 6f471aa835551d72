//===- Judge.cpp - Measures a network against the float one ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Search/Judge.h"

#include "State/Threads.h"
#include "quantopt/Interpreter/Interpreter.h"
#include "quantopt/Support/Parallel.h"

#include <cmath>

using namespace mlir;
using namespace quantopt;

Error Judge::run(func::FuncOp network, size_t numSamples,
                 function_ref<void(size_t, Outputs)> consume) const {
  QO_ASSIGN(std::unique_ptr<Interpreter> interpreter,
            Interpreter::create(network));
  std::vector<Session> sessions(getNumWorkers(threads, samples->size()),
                                Session(*interpreter));
  return forEachSample(
      *takeSamples(samples, numSamples), {threads},
      [&](size_t index, const Sample &sample, const RunInfo &info) -> Error {
        QO_ASSIGN(Outputs outputs, sessions[info.worker].run(sample, info));
        consume(index, std::move(outputs));
        return Error::success();
      });
}

/// At most so many evenly spread elements, which bounds the memory.
static Tensor thinOut(const Tensor &output) {
  constexpr int64_t kMaxKept = 1 << 18;
  Tensor real = output.convertTo(ElementType::F32);
  std::vector<float> kept;
  for (int64_t at = 0, step = real.getNumElements() / kMaxKept | 1;
       at < real.getNumElements(); at += step)
    kept.push_back(real.getData<float>()[at]);
  return Tensor::vectorOf<float>(kept);
}

Expected<Judge> Judge::create(QuantizeState &state, SampleSourcePtr samples) {
  Judge judge;
  judge.samples = std::move(samples);
  judge.threads = getNumThreads(state);
  judge.reference.resize(judge.samples->size());
  QO_TRY(judge.run(state.getNetwork(), SIZE_MAX,
                   [&](size_t sample, Outputs outputs) {
                     llvm::append_range(judge.reference[sample],
                                        llvm::map_range(outputs, thinOut));
                   }));
  return judge;
}

Expected<Judge::Verdict> Judge::judge(func::FuncOp network,
                                      size_t numSamples) const {
  Verdict verdict;
  verdict.closeness.assign(network.getNumResults(),
                           std::vector<Closeness>(reference.size()));
  std::vector<std::vector<int64_t>> classes(reference.size());
  QO_TRY(run(network, numSamples, [&](size_t sample, Outputs outputs) {
    if (!outputs.empty())
      classes[sample] = findTopClasses(outputs.front());
    for (auto [each, output, expected] :
         llvm::zip_equal(verdict.closeness, outputs, reference[sample]))
      if (Tensor actual = thinOut(output);
          isFloat(output.getElementType()) &&
          actual.getShape() == expected.getShape())
        each[sample] = Closeness::measure(actual, expected);
  }));
  for (const std::vector<int64_t> &rows : classes)
    llvm::append_range(verdict.classes, rows);
  return verdict;
}

static double getRelativeNoise(ArrayRef<Closeness> samples) {
  Closeness total;
  for (const Closeness &sample : samples)
    if (std::isfinite(sample.reference))
      total += sample;
  if (total.reference == 0)
    return 0;
  return std::isfinite(total.error) ? total.error / total.reference : HUGE_VAL;
}

double Judge::Verdict::getNoise(size_t numSamples) const {
  double noise = 0;
  for (ArrayRef<Closeness> output : closeness)
    noise += getRelativeNoise(output.take_front(numSamples));
  return noise;
}

double Judge::Verdict::getWorstSqnr() const {
  double worst = 0;
  for (ArrayRef<Closeness> output : closeness)
    worst = std::max(worst, getRelativeNoise(output));
  return -10 * std::log10(worst);
}
