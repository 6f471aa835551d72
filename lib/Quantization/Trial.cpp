//===- Trial.cpp - Tries a configuration out ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Trial.h"

#include "Attention.h"
#include "Phases.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Support/Parallel.h"

using namespace mlir;
using namespace quantopt;

Expected<std::unique_ptr<Trial>> Trial::run(QuantizeState &base,
                                            const QuantConfig &config,
                                            const SampleSourcePtr &toFit) {
  std::unique_ptr<Trial> trial(new Trial(base));
  QuantizeState &state = trial->state;
  trial->inherited = net::getResources(base.getNetwork());
  QO_TRY(state.load());
  QO_TRY(state.setConfig(config));
  QO_TRY(attachNodeConfigs(state));
  state.getStatistics() = base.getStatistics();
  state.getGivenSamples() = base.getGivenSamples();
  QO_TRY(rewriteNetwork(state, toFit));
  return trial;
}

Trial::~Trial() {
  DenseSet<Attribute> own = net::getResources(*module);
  if (state.getReference())
    own.insert_range(net::getResources(*state.getReference()));
  for (Attribute resource : own)
    if (!inherited.contains(resource))
      net::releaseResource(resource);
}

void Trial::moveInto(QuantizeState &base) { base.takeNetwork(state); }

Error Judge::run(func::FuncOp network,
                 function_ref<void(size_t, Outputs)> consume) const {
  QO_ASSIGN(std::unique_ptr<Interpreter> interpreter,
            Interpreter::create(network));
  std::vector<Session> sessions(getNumWorkers(threads, samples->size()),
                                Session(*interpreter));
  return forEachSample(
      *samples, {threads},
      [&](size_t index, const Sample &sample, const RunInfo &info) -> Error {
        QO_ASSIGN(Outputs outputs, sessions[info.worker].run(sample, info));
        consume(index, std::move(outputs));
        return Error::success();
      });
}

/// At most so many evenly spread elements, which bounds the memory.
static Tensor thinOut(const Tensor &output) {
  constexpr int64_t kMaxElements = 1 << 18;
  Tensor real = output.convertTo(ElementType::F32);
  std::vector<float> kept;
  for (int64_t at = 0, step = real.getNumElements() / kMaxElements | 1;
       at < real.getNumElements(); at += step)
    kept.push_back(real.getData<float>()[at]);
  return Tensor::vectorOf<float>(kept);
}

Expected<Judge> Judge::create(QuantizeState &state, SampleSourcePtr samples) {
  Judge judge;
  judge.samples = std::move(samples);
  judge.threads = getNumThreads(state);
  judge.reference.resize(judge.samples->size());
  QO_TRY(judge.run(state.getNetwork(), [&](size_t sample, Outputs outputs) {
    llvm::append_range(judge.reference[sample],
                       llvm::map_range(outputs, thinOut));
  }));
  return judge;
}

Expected<Judge::Verdict> Judge::judge(func::FuncOp network) const {
  std::vector closeness(network.getNumResults(),
                        std::vector<Closeness>(reference.size()));
  std::vector<std::vector<int64_t>> classes(reference.size());
  QO_TRY(run(network, [&](size_t sample, Outputs outputs) {
    if (!outputs.empty())
      classes[sample] = findTopClasses(outputs.front());
    for (auto [each, output, expected] :
         llvm::zip_equal(closeness, outputs, reference[sample]))
      if (Tensor actual = thinOut(output);
          isFloat(output.getElementType()) &&
          actual.getShape() == expected.getShape())
        each[sample] = Closeness::measure(actual, expected);
  }));
  Verdict verdict;
  for (const std::vector<Closeness> &output : closeness) {
    Closeness total;
    for (const Closeness &sample : output)
      if (std::isfinite(sample.reference))
        total += sample;
    verdict.noises.push_back(total.reference == 0 ? 0
                             : std::isfinite(total.error)
                                 ? total.error / total.reference
                                 : HUGE_VAL);
  }
  for (const std::vector<int64_t> &rows : classes)
    llvm::append_range(verdict.classes, rows);
  return verdict;
}

double Judge::Verdict::getWorstSqnr() const {
  return noises.empty() ? HUGE_VAL
                        : -10 * std::log10(*llvm::max_element(noises));
}

namespace {
struct Candidate {
  QuantConfig config;
  /// By how much its noise must be less.
  double handicap = 1;
};
} // namespace

/// The given configuration first, and then other ways to set what is still at
/// its default.
static std::vector<Candidate> listCandidates(const QuantConfig &config) {
  using Mode = CalibrationConfig::Mode;
  std::vector<Candidate> candidates{{config}};
  if (config.node.weightOnly ||
      config.node.calibration != NodeConfig().calibration)
    return candidates;
  // The statistics have seen the samples, which flatters ranges that clip.
  for (auto [mode, handicap] :
       {std::pair(Mode::Histogram, 1.6), {Mode::Max, 1.0}})
    candidates.emplace_back(Candidate{config, handicap})
        .config.node.calibration.mode = mode;
  return candidates;
}

Error quantopt::quantizeWithEffort(QuantizeState &state) {
  QO_ASSIGN(SampleSplit samples, splitSamples(state));
  // No weight is fitted to the samples yet, so more of them can judge.
  constexpr size_t kMaxJudging = 32;
  QO_ASSIGN(Judge wide,
            Judge::create(state, takeSamples(samples.all, kMaxJudging)));
  QO_ASSIGN(Judge judge, Judge::create(state, samples.setAside));
  auto measure = [](const Judge &by, const Trial &trial) -> Expected<double> {
    QO_ASSIGN(Judge::Verdict verdict, by.judge(trial.getNetwork()));

    return verdict.getNoise();
  };

  std::unique_ptr<Trial> best;
  double least = HUGE_VAL;
  auto keepIfBetter = [&](std::unique_ptr<Trial> trial) -> Error {
    QO_ASSIGN(double noise, measure(judge, *trial));
    if (!best || noise < least)
      std::tie(best, least) = std::pair(std::move(trial), noise);
    return Error::success();
  };

  std::vector<Candidate> candidates = listCandidates(state.getConfig());
  const QuantConfig *chosen = nullptr;
  double toBeat = HUGE_VAL;
  for (const auto &[config, handicap] : candidates) {
    QO_ASSIGN(std::unique_ptr<Trial> trial, Trial::run(state, config));
    QO_ASSIGN(double noise,
              candidates.size() == 1 ? 0.0 : measure(wide, *trial));
    if (chosen && noise * handicap >= toBeat)
      continue;
    toBeat = noise * handicap;
    chosen = &config;
    QO_TRY(keepIfBetter(std::move(trial)));
  }
  QO_ASSIGN(std::unique_ptr<Trial> fitted,
            Trial::run(state, *chosen, samples.toFit));
  QO_TRY(keepIfBetter(std::move(fitted)));
  best->moveInto(state);
  return Error::success();
}
