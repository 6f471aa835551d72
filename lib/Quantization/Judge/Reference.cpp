//===- Reference.cpp - What the judge learns from the float network -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// 1. The judge *surveys* a few samples. They tell the work of one run, and the
//    kind of each part of the outputs.
// 2. It keeps the float network's readings of each sample that it is asked for.
// 3. It joins the samples into the other uses that the model allows.

#include "Analysis/Costs.h"
#include "Analysis/Reach.h"
#include "Analysis/StatePaths.h"
#include "Judge/Judge.h"
#include "State/Parts.h"
#include "State/Threads.h"
#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Support/Job.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// Work is counted in multiply-adds, of which a core does some 30 in each
/// nanosecond. The first budget is always granted to single samples, and the
/// second to each other use.
static constexpr double kFreeWork = 1.5e9, kFreeWorkOfUse = 6e9;
/// The check may also run one sample for this many that calibration has run.
static constexpr size_t kCalibratedPerJudged = 8;

Judge::Judge(const QuantizeState &state, func::FuncOp network,
             SampleSourcePtr samples, Mode mode)
    : state(state), original(network), mode(mode),
      threads(getNumThreads(state)),
      taps(mode == Mode::Plain ? findTaps(network) : findTokenTaps(network)),
      singles{.starts = std::move(samples)} {
  // The statistics that identify a state belong to the float network.
  const auto &origin = state.getParts().subject.origin;
  links = findStates(origin ? *origin : state);
  NodeSet unrunnable = findUnrunnable(network);
  reachesAll = unrunnable.empty();
  if (mode == Mode::Plain || llvm::any_of(links, [&](StateLink link) {
        return unrunnable.contains(network.front()
                                       .getTerminator()
                                       ->getOperand(link.output)
                                       .getDefiningOp());
      }))
    links.clear();
  std::vector<Tap> all = taps;
  for (StateLink link : links)
    all.push_back({.operand = link.output});
  for (std::optional<Tap> &baseline : findBaselines(network, taps)) {
    baselines.push_back(baseline ? std::optional(all.size()) : std::nullopt);
    if (baseline)
      all.push_back(std::move(*baseline));
  }
  floats = cutAt(network, all);
}

OwningOpRef<func::FuncOp> Judge::cut(func::FuncOp network) const {
  std::vector<Tap> all = taps;
  for (StateLink link : links)
    all.push_back({.operand = link.output});
  return cutAt(network, all);
}

size_t Judge::countAffordable() const {
  constexpr size_t kLeastSamples = 16;
  // A sample that gives only a few numbers tells little, so it takes more.
  constexpr size_t kFewNumbers = 16, kSamplesOfFewNumbers = 48;
  const auto &witnesses = state.getParts().evidence.witnesses;
  size_t numCalibrated = witnesses ? witnesses->numSamples : 0;
  bool tellsLittle =
      !singles.reference.empty() &&
      llvm::all_of(singles.reference.front(), [](const Reading &reading) {
        return reading.values.size() < kFewNumbers;
      });
  return std::max(
      {kLeastSamples, static_cast<size_t>(kFreeWork / work),
       numCalibrated / kCalibratedPerJudged,
       tellsLittle ? std::min(numCalibrated, kSamplesOfFewNumbers) : 0});
}

/// Returns the values whose shapes tell the multiply-adds.
static SmallVector<Value> listSizedValues(func::FuncOp network) {
  SmallVector<Value> values = getNamedValues(network);
  network.walk([&](WeightedOpInterface op) {
    if (op->getParentOfType<CompositeOp>())
      values.append({op.getInput(), op->getResult(0)});
  });
  return values;
}

static bool isDetections(const OutputPart &part) {
  return part.kind == OutputKind::Detections;
}

Error Judge::findParts(ArrayRef<std::vector<Tensor>> surveyed) {
  for (auto [index, tap] : llvm::enumerate(taps))
    parts.push_back(
        {.tap = index, .name = tap.name, .measure = measurePlainly()});
  if (mode == Mode::Plain)
    return Error::success();

  QO_ASSIGN(auto kinds, parseKinds(state.getConfig(), taps));
  // A state matters by what it does to the other outputs.
  auto isState = [&](const Tap &tap) {
    return tap.reader.empty() && llvm::any_of(links, [&](StateLink link) {
             return link.output == tap.operand;
           });
  };
  bool areAllStates = llvm::all_of(taps, isState);
  llvm::StringMap<Operation *> nodes = indexNodes(original);
  for (auto [index, tap, kind] : llvm::enumerate(taps, kinds)) {
    if (isState(tap) && !areAllStates && !kind)
      continue;
    if (tap.scoresTokens && !kind)
      kind = OutputKind::Tokens;
    Operation *reader = tap.reader.empty() ? original.front().getTerminator()
                                           : nodes.lookup(tap.reader);
    if (!reader)
      continue;
    Value value = reader->getOperand(tap.operand);
    auto withMeasure = [&, index = index, &tap = tap,
                        &kind = kind](OutputPart part, Value source) {
      KindClues clues{source, tap.reader.empty() ? nullptr : reader,
                      baselines[index].has_value()};
      for (const std::vector<Tensor> &results : surveyed)
        clues.values.push_back(
            part.cutFrom(results[index].convertTo(ElementType::F32)));
      chooseMeasure(part, clues, kind);
      return part;
    };
    std::vector<OutputPart> pieces;
    if (!kind)
      for (const auto &[part, source] : splitOutput(parts[index], value))
        pieces.push_back(withMeasure(part, source));
    // The levels of a detector's scores have too few objects to count alone.
    if (pieces.empty() ||
        (pieces.size() > 1 && llvm::all_of(pieces, isDetections)))
      pieces = {withMeasure(parts[index], value)};
    llvm::append_range(parts, pieces);
  }
  auto graded = llvm::drop_begin(parts, taps.size());
  // What a detector says of each cell counts only where there is an object.
  if (llvm::any_of(graded, isDetections))
    for (OutputPart &part : graded)
      if (!kinds[part.tap] &&
          (part.kind == OutputKind::Numbers ||
           (part.kind == OutputKind::Classes && part.begin != part.end))) {
        part.kind = OutputKind::Numbers;
        part.measure = measureBoxes();
      }
  return Error::success();
}

Error Judge::survey(const Runner &runner, size_t end) {
  constexpr size_t kFirstSamples = 4, kSamplesIfCheap = 64;
  // A node, an element and a byte of weights each cost this many multiply-adds.
  constexpr double kPerNode = 3e4, kPerElement = 16, kPerByte = 2;
  isSurveyed = true;
  // A decoder's scores are too large to keep, and their kind is known.
  bool keepsResults = taps.empty() || !taps.front().scoresTokens;
  if (!keepsResults)
    QO_TRY(findParts({}));
  std::vector<std::vector<Tensor>> surveyed;
  auto runUpTo = [&](size_t count, const HookRegistry *hooks) {
    size_t first = surveyed.size();
    surveyed.resize(std::max(first, std::min(count, singles.starts->size())));
    singles.reference.resize(surveyed.size());
    return run(
        runner, singles, first, surveyed.size(),
        [&](size_t index, std::vector<Tensor> results) {
          if (keepsResults)
            surveyed[index] = std::move(results);
          else
            singles.reference[index] = takeReadings(results, nullptr);
        },
        hooks);
  };

  HookRegistry hooks;
  for (Value value : listSizedValues(*floats)) {
    std::string name = getTensorName(value);
    hooks.declare(name);
    QO_TRY(hooks
               .add(name,
                    [this, name](const Tensor &tensor, const RunInfo &) {
                      shapes[name] = Shape(tensor.getShape());
                    })
               .takeError());
  }
  QO_TRY(runUpTo(std::min(end, kFirstSamples), &hooks));
  work += kPerByte * countBytes(*floats);
  for (const auto &[name, node] : indexNodes(*floats)) {
    multiplyAdds[name] = countMultiplyAdds(node, shapes);
    work += multiplyAdds[name] + kPerNode +
            kPerElement * countElements(node->getResult(0), shapes);
  }
  if (!keepsResults)
    return Error::success();

  QO_TRY(
      runUpTo(std::min(kSamplesIfCheap, static_cast<size_t>(kFreeWork / work)),
              nullptr));
  QO_TRY(findParts(surveyed));
  for (auto [readings, results] : llvm::zip_equal(singles.reference, surveyed))
    readings = takeReadings(std::exchange(results, {}), nullptr);
  return Error::success();
}

Error Judge::readReference(Scenario &scenario, size_t end) {
  if (end == 0 || scenario.countRunsBefore(end) <= scenario.reference.size())
    return Error::success();
  NodeCache cache;
  Runner runner = makeRunner(*floats, cache);
  if (!isSurveyed)
    QO_TRY(survey(runner, end));
  // Only single samples are read a few at a time.
  size_t first = scenario.reference.size();
  if (first >= end)
    return Error::success();
  scenario.reference.resize(scenario.countRunsBefore(end));
  return run(runner, scenario, first, end,
             [&](size_t index, const std::vector<Tensor> &results) {
               scenario.reference[index] = takeReadings(results, nullptr);
             });
}

/// Keeps a scenario only if the float network can run it.
Error Judge::addScenario(Expected<std::optional<Scenario>> made) {
  if (!made) {
    consumeError(made.takeError());
  } else if (std::optional<Scenario> &scenario = *made) {
    if (!errorToBool(readReference(*scenario, scenario->starts->size())))
      scenarios.push_back(std::move(*scenario));
  }
  return checkNotCancelled();
}

Error Judge::findScenarios() {
  constexpr size_t kMaxSteps = 2048, kTokens = 96;
  constexpr double kLongest = 500, kLeastGrowth = 2;
  if (std::exchange(hasScenarios, true) || singles.reference.empty() ||
      parts.size() == taps.size())
    return Error::success();
  size_t affordable =
      std::max(countAffordable(), static_cast<size_t>(kFreeWorkOfUse / work));
  std::vector<InputSpec> inputs = getInputSpecs(original);
  bool isOpen = llvm::any_of(
      inputs, [](const InputSpec &input) { return !isStatic(input.shape); });
  if (links.empty() && !isOpen)
    return Error::success();
  std::vector<Sample> samples;
  for (size_t index :
       llvm::seq(links.empty() ? std::min(affordable, singles.starts->size())
                               : singles.starts->size())) {
    QO_ASSIGN(samples.emplace_back(), singles.starts->fetch(index)());
  }

  if (!links.empty() && taps.front().scoresTokens) {
    size_t numTokens = 0;
    for (const std::vector<Reading> &readings : singles.reference)
      numTokens += readings[taps.size()].classes.size();
    // Prompts have enough tokens of their own, and single steps do not.
    if (numTokens >= 2 * kTokens)
      return Error::success();
    return addScenario(makeWriting(samples, original, links, kTokens));
  }
  if (!links.empty()) {
    NodeCache cache;
    Runner runner = makeRunner(*floats, cache);
    Expected<std::optional<Scenario>> stream = makeStream(
        samples, links, std::min(affordable, kMaxSteps),
        [&](const Sample &frame) -> Expected<std::vector<Tensor>> {
          QO_ASSIGN(std::vector<Tensor> results,
                    runner.run(frame, {}, nullptr));
          return ArrayRef(results).slice(taps.size(), links.size()).vec();
        });
    runner = {};
    return addScenario(std::move(stream));
  }

  // Only a static range can be outgrown, and sound is long already.
  if (!state.getConfig().node.keepsFloatTensors() &&
      llvm::none_of(parts, [](const OutputPart &part) {
        return part.kind == OutputKind::Sound;
      })) {
    double mean = findMeanLength(samples, inputs);
    // A table of positions may end sooner.
    double length = std::min(kLongest, mean * static_cast<double>(affordable));
    while (mean > 0 && length >= kLeastGrowth * mean && scenarios.empty()) {
      QO_TRY(addScenario(
          makeLongInput(samples, inputs, static_cast<int64_t>(length))));
      length /= 2;
    }
  }
  // The float network runs the batches only once a network rounds dynamically.
  // They repeat samples that have run alone, so they get about half the work.
  constexpr size_t kFewRows = 16, kMostRows = 32;
  if (std::optional<Scenario> batches =
          makeBatches(samples, inputs,
                      countAffordable() / 2 > kFewRows ? kMostRows : kFewRows))
    scenarios.push_back(std::move(*batches));
  return Error::success();
}
