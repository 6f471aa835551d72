//===- Judge.cpp - Compares networks with the float one -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Judge/Judge.h"

#include "State/Parts.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Interpreter/Interpreter.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Support/Job.h"
#include "quantopt/Support/Metrics.h"
#include "quantopt/Support/Parallel.h"

#include "llvm/Support/FormatVariadic.h"
#include <bit>
#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

//===----------------------------------------------------------------------===//
// Running
//===----------------------------------------------------------------------===//

namespace {

/// Borrows the judge's memory while it lives.
struct Workers {
  Workers(Block &body, NodeCache &cache, std::vector<Tensor> &arenas)
      : program(body, cache), arenas(arenas) {
    for (Tensor &arena : arenas)
      executors.emplace_back(program, std::exchange(arena, {}));
  }
  Workers(const Workers &) = delete;
  ~Workers() {
    for (auto [arena, executor] : llvm::zip_equal(arenas, executors))
      if (Tensor own = std::move(executor).takeArena())
        arena = own;
  }

  Program program;
  std::vector<Executor> executors;
  std::vector<Tensor> &arenas;
};

} // namespace

Judge::Runner Judge::makeRunner(func::FuncOp cut, NodeCache &cache) const {
  cache.allowRounding(NodeCache::Rounding::EncodedWeights);
  arenas.resize(getNumWorkers(threads, SIZE_MAX));
  auto workers = std::make_shared<Workers>(cut.front(), cache, arenas);
  return {
      [workers](const Sample &sample, const RunInfo &info,
                const HookRegistry *hooks) -> Expected<std::vector<Tensor>> {
        static const HookRegistry kNone;
        QO_ASSIGN(Results results, workers->executors[info.worker].run(
                                       sample, {hooks ? hooks : &kNone, info}));
        return std::vector<Tensor>(results.begin(), results.end());
      },
      threads};
}

Error Judge::run(const Runner &runner, const Scenario &scenario, size_t first,
                 size_t end, Consumer consume,
                 const HookRegistry *hooks) const {
  if (first >= end)
    return Error::success();
  SampleSourcePtr some = sliceSamples(scenario.starts, first, end, 1);
  return forEachSample(
      *some, {runner.threads},
      [&](size_t index, const Sample &start, const RunInfo &info) -> Error {
        ArrayRef<Sample> sequel;
        if (!scenario.sequels.empty())
          sequel = scenario.sequels[first + index];
        Sample sample = start;
        for (size_t step : llvm::seq(sequel.size() + 1)) {
          QO_ASSIGN(std::vector<Tensor> results,
                    runner.run(sample, info, index == 0 ? hooks : nullptr));
          if (step < sequel.size()) {
            Sample last = std::exchange(sample, sequel[step]);
            carryStates(links,
                        ArrayRef(results).slice(taps.size(), links.size()),
                        last, sample);
          }
          consume(scenario.countRunsBefore(first + index) + step,
                  std::move(results));
        }
        return Error::success();
      });
}

std::vector<Reading>
Judge::takeReadings(ArrayRef<Tensor> results,
                    const std::vector<Reading> *expected) const {
  auto reals = llvm::map_to_vector(llvm::seq(results.size()), [&](size_t at) {
    bool isState = at >= taps.size() && at < taps.size() + links.size();
    return results[at] && !isState ? results[at].convertTo(ElementType::F32)
                                   : Tensor();
  });
  std::vector<Reading> readings(parts.size());
  for (auto [index, part, reading] : llvm::enumerate(parts, readings)) {
    std::optional<size_t> baseline = baselines[part.tap];
    if (reals[part.tap])
      reading = part.measure->read(
          part.cutFrom(reals[part.tap]),
          baseline && !expected ? part.cutFrom(reals[*baseline]) : Tensor(),
          expected ? &(*expected)[index] : nullptr);
  }
  if (!taps.empty() && reals.front() &&
      (mode == Mode::Plain || reals.front().getRank() == 2))
    readings.front().classes = findTopClasses(reals.front());
  return readings;
}

Expected<Readings> Judge::read(func::FuncOp cut, NodeCache &cache,
                               const Scenario &scenario) const {
  Readings readings(scenario.reference.size());
  QO_TRY(run(makeRunner(cut, cache), scenario, 0, scenario.starts->size(),
             [&](size_t index, const std::vector<Tensor> &results) {
               readings[index] =
                   takeReadings(results, &scenario.reference[index]);
             }));
  return readings;
}

//===----------------------------------------------------------------------===//
// Comparing
//===----------------------------------------------------------------------===//

/// A tally has this count if the runner lacks its part.
static constexpr double kAbsent = -1;

Error Judge::tally(const Runner &runner, const Scenario &scenario, size_t first,
                   size_t end, std::vector<std::vector<Tally>> &tallies) const {
  tallies.resize(parts.size());
  for (std::vector<Tally> &each : tallies)
    each.resize(scenario.countRunsBefore(end));
  return run(runner, scenario, first, end,
             [&](size_t index, const std::vector<Tensor> &results) {
               const std::vector<Reading> &expected = scenario.reference[index];
               std::vector<Reading> actual = takeReadings(results, &expected);
               for (auto [part, each, ours, theirs] :
                    llvm::zip_equal(parts, tallies, actual, expected))
                 each[index] = results[part.tap]
                                   ? part.measure->compare(ours, theirs)
                                   : Tally{.count = kAbsent};
               if (!parts.empty())
                 tallies.front()[index].classes = actual.front().classes;
             });
}

void Judge::conclude(const Scenario &scenario,
                     ArrayRef<std::vector<Tally>> tallies,
                     Judgement &judgement) const {
  for (auto [index, part, all] : llvm::enumerate(parts, tallies)) {
    if (all.empty() || all.front().count == kAbsent)
      continue;
    Comparisons runs;
    if (!nudged.empty())
      runs.nudged = nudged[index].front();
    for (auto [run, each] : llvm::enumerate(all))
      if (each.count > 0) {
        runs.tallies.push_back(each);
        runs.expected.push_back(&scenario.reference[run][index]);
      }
    for (size_t sample : llvm::seq(std::max<size_t>(judgement.numSamples, 1)))
      runs.usual.push_back(&singles.reference[sample][index]);
    Finding finding;
    // The plain measure of a tap notices a NaN in any of its parts.
    if (!std::isfinite(Tally::sum(runs.tallies).error +
                       Tally::sum(tallies[part.tap]).error))
      static_cast<Figures &>(finding) = {
          .score = -HUGE_VAL, .noise = HUGE_VAL, .sqnr = -HUGE_VAL};
    else if (!runs.tallies.empty())
      static_cast<Figures &>(finding) = part.measure->conclude(runs);
    finding.part = index;
    finding.name = part.name;
    finding.tap = taps[part.tap].name;
    if (!taps[part.tap].reader.empty())
      finding.relation = reachesAll ? "chosen" : "made";
    finding.kind = part.kind;
    finding.use = scenario.use;
    finding.scope = scenario.use != Use::Samples ? scenario.scope
                    : all.size() == 1 ? "1 sample"
                                      : std::to_string(all.size()) + " samples";
    finding.hasSameShape = !runs.tallies.empty();
    if (index < taps.size() && scenario.use == Use::Samples)
      judgement.plain.push_back(finding);
    if (index >= taps.size() || mode == Mode::Plain)
      judgement.findings.push_back(std::move(finding));
  }
  judgement.sortFindings();
}

void Judge::concludeSamples(Judgement &judgement) const {
  judgement.findings.clear();
  judgement.plain.clear();
  judgement.classes.clear();
  judgement.topClassAgreement.reset();
  if (judgement.tallies.empty())
    return;
  conclude(singles, judgement.tallies, judgement);

  std::vector<int64_t> expected;
  bool isMatrix = true;
  for (auto [tally, readings] :
       llvm::zip(judgement.tallies.front(), singles.reference)) {
    const Shape &shape = readings.front().shape;
    isMatrix = isMatrix && shape.size() == 2 && shape[1] > 1 &&
               shape[1] == singles.reference.front().front().shape[1];
    llvm::append_range(judgement.classes, tally.classes);
    llvm::append_range(expected, readings.front().classes);
  }
  if (isMatrix && !expected.empty() &&
      expected.size() == judgement.classes.size()) {
    double agreeing = 0;
    for (auto [ours, theirs] : llvm::zip_equal(judgement.classes, expected))
      agreeing += ours == theirs;
    judgement.topClassAgreement =
        agreeing / static_cast<double>(expected.size());
  }
}

Error Judge::extend(Judgement &judgement, const Runner &runner, size_t end) {
  end = std::min(end, singles.starts->size());
  if (end <= judgement.numSamples)
    return Error::success();
  QO_TRY(readReference(singles, end));
  if (llvm::any_of(parts, [](const OutputPart &part) {
        return part.kind == OutputKind::Sound;
      }))
    QO_TRY(readNudged());
  QO_TRY(tally(runner, singles, judgement.numSamples, end, judgement.tallies));
  judgement.numSamples = end;
  concludeSamples(judgement);
  return Error::success();
}

/// A use that does far worse than single samples shows only the start of a
/// trend. So embeddings then lose their lenient limits.
static void mindDrift(Judgement &judgement) {
  constexpr double kLeastFall = 6, kLeastSqnr = 18;
  for (Finding &finding : judgement.findings) {
    auto alone = llvm::find_if(judgement.findings, [&](const Finding &each) {
      return each.part == finding.part && each.use == Use::Samples;
    });
    if (finding.kind == OutputKind::Embeddings && finding.sqnr &&
        *finding.sqnr + kLeastFall < alone->sqnr)
      finding.score =
          std::min(finding.score, kPoorScore + *finding.sqnr - kLeastSqnr);
  }
  judgement.sortFindings();
}

Error Judge::addUses(Judgement &judgement, const Runner &runner,
                     ArrayRef<Use> uses) const {
  for (const Scenario &scenario : scenarios) {
    if (!llvm::is_contained(uses, scenario.use))
      continue;
    std::vector<std::vector<Tally>> tallies;
    QO_TRY(tally(runner, scenario, 0, scenario.starts->size(), tallies));
    conclude(scenario, tallies, judgement);
    judgement.uses.push_back(scenario.use);
  }
  mindDrift(judgement);
  return Error::success();
}

Judgement Judge::narrow(const Judgement &judgement, size_t numSamples) const {
  Judgement first{.numSamples = std::min(numSamples, judgement.numSamples),
                  .tallies = judgement.tallies};
  for (std::vector<Tally> &each : first.tallies)
    each.resize(first.numSamples);
  concludeSamples(first);
  return first;
}

//===----------------------------------------------------------------------===//
// Judging
//===----------------------------------------------------------------------===//

Error Judge::extend(Judgement &judgement, func::FuncOp network, size_t end) {
  // The float network's memory is free again before the other one needs it.
  QO_TRY(readReference(singles, std::min(end, singles.starts->size())));
  NodeCache cache;
  OwningOpRef<func::FuncOp> own = cut(network);
  return extend(judgement, makeRunner(*own, cache), end);
}

Expected<Judgement> Judge::judge(func::FuncOp network, size_t numSamples) {
  Judgement judgement;
  QO_TRY(extend(judgement, network, numSamples));
  return judgement;
}

/// Returns how many samples the next round should have run, if `most` are
/// affordable.
static size_t countWanted(const Judgement &judgement, size_t most) {
  // The score of a few samples may be off by about this much.
  constexpr double kDoubt = 3;
  // An alarm or an object that few samples show is worth a longer search.
  constexpr size_t kRareFactor = 8;
  if (llvm::any_of(judgement.findings, std::mem_fn(&Finding::lacksCases)))
    return std::min(2 * judgement.numSamples, kRareFactor * most);
  return judgement.getScore() < kGoodScore + kDoubt ? most : 0;
}

Expected<Judgement> Judge::judgeAsUsed(func::FuncOp network,
                                       std::optional<size_t> numSamples) {
  constexpr size_t kFirstSamples = 4;
  // If more samples than this are affordable, they all run at once.
  constexpr size_t kManySamples = 64;
  size_t size = singles.starts->size();
  QO_TRY(readReference(singles, std::min(kFirstSamples, size)));
  size_t most = numSamples.value_or(countAffordable());
  size_t least = numSamples || most > kManySamples ? most : most / 2;
  QO_TRY(readReference(singles, std::min(least, size)));
  QO_TRY(findScenarios());

  // Only a scale that is found at run time can depend on the batch.
  SmallVector<Use, 3> uses{Use::Stream, Use::LongInput};
  auto batches = llvm::find_if(
      scenarios, [](const Scenario &each) { return each.use == Use::Batch; });
  if (batches != scenarios.end() && !state.getConfig().node.isDynamic &&
      network.walk([](RoundDynamicOp) { return WalkResult::interrupt(); })
          .wasInterrupted()) {
    if (errorToBool(readReference(*batches, batches->starts->size())))
      scenarios.erase(batches);
    QO_TRY(checkNotCancelled());
    uses.push_back(Use::Batch);
  }

  Judgement judgement{.isAsUsed = true};
  {
    NodeCache cache;
    OwningOpRef<func::FuncOp> own = cut(network);
    Runner runner = makeRunner(*own, cache);
    QO_TRY(extend(judgement, runner, least));
    while (!numSamples &&
           judgement.numSamples < std::min(countWanted(judgement, most), size))
      QO_TRY(extend(judgement, runner, countWanted(judgement, most)));
    QO_TRY(addUses(judgement, runner, uses));
  }
  QO_ASSIGN(judgement.evaluation, evaluate(network));
  return judgement;
}

Expected<Judgement> Judge::judgeLike(func::FuncOp network,
                                     const Judgement &other) {
  return other.isAsUsed ? judgeAsUsed(network, other.numSamples)
                        : judge(network, other.numSamples);
}

Expected<Judgement> Judge::judgeLike(const ModelRunner &run,
                                     const Judgement &other) {
  Runner runner{[&](const Sample &sample, const RunInfo &,
                    const HookRegistry *) -> Expected<std::vector<Tensor>> {
    QO_ASSIGN(std::vector<Tensor> outputs, run(sample));
    if (outputs.size() != original.getNumResults())
      return makeError("it returns {0} outputs, not {1}", outputs.size(),
                       original.getNumResults());
    std::vector<Tensor> results;
    for (const Tap &tap : taps)
      results.push_back(tap.reader.empty() ? outputs[tap.operand] : Tensor());
    for (StateLink link : links)
      results.push_back(outputs[link.output]);
    return results;
  }};
  runner.threads = threads;
  QO_TRY(readReference(singles, other.numSamples));
  if (!other.uses.empty())
    QO_TRY(findScenarios());
  for (Scenario &scenario : scenarios)
    if (llvm::is_contained(other.uses, scenario.use))
      QO_TRY(readReference(scenario, scenario.starts->size()));
  Judgement judgement{.isAsUsed = other.isAsUsed};
  QO_TRY(extend(judgement, runner, other.numSamples));
  QO_TRY(addUses(judgement, runner, other.uses));
  return judgement;
}

Expected<std::optional<Evaluation>> Judge::evaluate(func::FuncOp network) {
  const auto &function = Host::get(*original.getContext()).evaluate;
  if (!function)
    return std::nullopt;
  std::optional<double> &exact = *state.getParts().evidence.floatScore;
  if (!exact) {
    OwningOpRef<ModuleOp> module = ModuleOp::create(original.getLoc());
    for (StringRef name : {kVersionAttr, kOnnxAttr, kMetadataAttr})
      if (Attribute value = state.getModule()->getAttr(name))
        (*module)->setAttr(name, value);
    module->push_back(original.clone());
    QO_ASSIGN(exact, function(*module));
  }
  QO_ASSIGN(double score, function(network->getParentOfType<ModuleOp>()));
  return Evaluation{*exact, score};
}

Expected<Scenario> Judge::nudge() const {
  QO_ASSIGN(Sample sample, singles.starts->fetch(0)());
  for (Tensor &input : sample) {
    if (input.getElementType() != ElementType::F32)
      continue;
    input = input.clone();
    // Whole numbers may be masks or sizes, which no rounding touches.
    for (auto [index, value] : llvm::enumerate(input.getValues<float>()))
      if (value != std::trunc(value))
        value *= 1 + (std::popcount(index) % 2 == 0 ? 0x1p-16F : -0x1p-16F);
  }
  return Scenario{.starts = makeMemorySamples({sample}),
                  .reference = {singles.reference.front()}};
}

Error Judge::readNudged() {
  if (!nudged.empty())
    return Error::success();
  QO_ASSIGN(Scenario scenario, nudge());
  NodeCache cache;
  return tally(makeRunner(*floats, cache), scenario, 0, 1, nudged);
}

Expected<double> Judge::measureStability() {
  QO_TRY(readReference(singles, 1));
  QO_TRY(readNudged());
  Judgement judgement;
  conclude(singles, nudged, judgement);
  return judgement.getSqnr();
}

Expected<Scenario> Judge::pickExamples(const Judgement &judgement,
                                       size_t numSamples) const {
  // Other uses take longer than single samples, so they must be this much
  // worse.
  constexpr double kLeastGap = 3;
  numSamples = std::min(numSamples, judgement.numSamples);
  if (judgement.findings.empty())
    return Scenario{.starts = makeMemorySamples({})};
  const Finding &worst = judgement.findings.front();
  auto alone = llvm::find_if(judgement.findings, [](const Finding &each) {
    return each.use == Use::Samples;
  });
  if (worst.score + kLeastGap < alone->score)
    return *llvm::find_if(
        scenarios, [&](const Scenario &each) { return each.use == worst.use; });

  // Half are the first samples, and half the worst of the others.
  ArrayRef<Tally> tallies = judgement.tallies[alone->part];
  auto indices = llvm::to_vector(llvm::seq(judgement.numSamples));
  std::ranges::sort(
      llvm::drop_begin(indices, (numSamples + 1) / 2), {}, [&](size_t index) {
        double error = tallies[index].error;
        return std::pair(std::isnan(error) ? -HUGE_VAL : -error, index);
      });
  indices.resize(numSamples);
  llvm::sort(indices);
  Scenario examples;
  std::vector<Sample> samples;
  for (size_t index : indices) {
    QO_ASSIGN(samples.emplace_back(), singles.starts->fetch(index)());
    examples.reference.push_back(singles.reference[index]);
  }
  examples.starts = makeMemorySamples(std::move(samples));
  return examples;
}
