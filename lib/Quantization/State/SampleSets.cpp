//===- SampleSets.cpp - The samples that each pass runs -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "State/SampleSets.h"
#include "State/OwnSamples.h"
#include "State/Parts.h"
#include "State/Threads.h"
#include "quantopt/Dialect/Net/IR/Decoder.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Interpreter/Interpreter.h"
#include "quantopt/Interpreter/States.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Quantization/SampleOptions.h"
#include "quantopt/Support/SampleStream.h"
#include "llvm/ADT/SmallSet.h"

using namespace mlir;
using namespace quantopt;

func::FuncOp quantopt::getFloatNetwork(const QuantizeState &state) {
  const OwningOpRef<func::FuncOp> &reference =
      state.getParts().subject.reference;
  return reference ? *reference : state.getNetwork();
}

Expected<SampleSourcePtr> quantopt::openSamples(const SampleProvider &open,
                                                const QuantizeState &state) {
  func::FuncOp network = getFloatNetwork(state);
  return openWithStates(open, network, net::getInputSpecs(network),
                        state.getConfig().state,
                        Host::get(*network.getContext()).loadPart);
}

SampleProvider quantopt::readSamples(StringRef path,
                                     const QuantizeState &state) {
  SampleFileOptions options =
      getSampleFileOptions(state.getModule(), state.getConfig());
  if (StringRef model = net::getSourceFile(getFloatNetwork(state));
      !model.empty())
    options.models.push_back(model.str());
  return [path = path.str(), options](ArrayRef<InputSpec> inputs) {
    return openSamples(path, inputs, options);
  };
}

Expected<SampleSourcePtr> quantopt::openSamples(StringRef path,
                                                const QuantizeState &state) {
  return openSamples(readSamples(path, state), state);
}

static Expected<SampleSourcePtr> openNamedSamples(QuantizeState &state) {
  Evidence &evidence = state.getParts().evidence;
  evidence.areSamplesGenerated = false;
  auto generate = [&] {
    constexpr size_t kGeneratedSamples = 16;
    evidence.areSamplesGenerated = true;
    return makeRandomSamples(net::getInputSpecs(state.getNetwork()),
                             kGeneratedSamples);
  };
  if (state.getConfig().wantsNoise())
    return generate();
  if (std::string path = state.getSamplesPath(); !path.empty())
    return openSamples(path, state);

  if (wantsOwnText(state)) {
    QO_ASSIGN(const OwnSamples *own, getOwnSamples(state));
    return own->toCalibrate;
  }
  // Real statistics must not be mixed with noise.
  if (state.hasImportedStatistics() || !state.getConfig().loadPaths.empty())
    return makeError("this runs samples, which statistics cannot stand in for; "
                     "give 'data' too");
  if (SampleSourcePtr kept = getWitnesses(state)) {
    emitWarning(state.getModule().getLoc())
        << "the calibration samples are out of reach, so the " << kept->size()
        << " that the statistics keep stand in; give 'data', or let no other "
           "pass come between --calibrate and --quantize";
    return kept;
  }
  emitWarning(state.getModule().getLoc(),
              "no calibration data was given, so random samples stand in, and "
              "the ranges are good for a smoke test only; use "
              "--calibrate=data=PATH");
  return generate();
}

/// Returns all given samples, and on first use opens those that the
/// configuration names. The state keeps them.
static Expected<SampleSourcePtr> findSamples(QuantizeState &state) {
  if (!state.getGivenSamples()) {
    QO_ASSIGN(state.getGivenSamples(), openNamedSamples(state));
  }
  return state.getGivenSamples();
}

SampleSourcePtr quantopt::getWitnesses(const QuantizeState &state) {
  const auto &witnesses = state.getParts().evidence.witnesses;
  if (!witnesses || !witnesses->hasSamples() || witnesses->areGenerated)
    return nullptr;
  return makeMemorySamples(witnesses->getSamples());
}

Expected<bool> quantopt::hasRealSamples(QuantizeState &state) {
  QO_TRY(findSamples(state).takeError());
  return !state.getParts().evidence.areSamplesGenerated;
}

static SampleSource::Rereads getRereads(const QuantConfig &config) {
  using enum SampleSource::Rereads;
  if (config.goal.isSet() || config.measuresError)
    return SameOrder;
  return config.effort == QuantConfig::Effort::High ? AnyOrder : None;
}

Expected<SampleSourcePtr>
quantopt::streamCalibrationSamples(QuantizeState &state) {
  const QuantConfig &config = state.getConfig();
  int64_t limit = config.maxCalibDataSize.value_or(INT64_MAX);
  if (config.node.calibration.getCalibratorName() == "distribution")
    limit = std::min(limit, config.fastDistSamples);
  QO_ASSIGN(SampleSourcePtr samples, findSamples(state));
  samples->announce(limit, getRereads(config));
  return sliceSamples(samples, config.shard.index, limit, config.shard.count);
}

Expected<SampleSourcePtr>
quantopt::openCalibrationSamples(QuantizeState &state) {
  QO_ASSIGN(SampleSourcePtr samples, streamCalibrationSamples(state));
  QO_TRY(countSamples(*state.getGivenSamples()));
  return samples;
}

namespace {
/// Keeps the samples of lowest hash that fit into some memory.
class SampleReservoir {
public:
  explicit SampleReservoir(size_t capacity) : capacity(capacity) {}

  void offer(const Sample &sample, StringRef name) {
    uint64_t hash = hashSample(sample);
    std::scoped_lock lock(mutex);
    if (hash > lowestDropped)
      return;
    kept.emplace(hash, std::pair(sample, name));
    for (bytes += getSize(sample); bytes > capacity && kept.size() > 1;) {
      auto last = kept.extract(std::prev(kept.end()));
      bytes -= getSize(last.mapped().first);
      lowestDropped = last.key();
    }
  }

  SampleSourcePtr getSamples() const {
    std::vector<Sample> samples;
    std::vector<std::string> names;
    for (const auto &[sample, name] : llvm::make_second_range(kept)) {
      samples.push_back(sample);
      names.push_back(name);
    }
    return makeMemorySamples(std::move(samples), std::move(names));
  }

private:
  static size_t getSize(const Sample &sample) {
    return llvm::sum_of(llvm::map_range(
        sample, [](const Tensor &tensor) { return tensor.getBytes().size(); }));
  }

  std::mutex mutex;
  std::multimap<uint64_t, std::pair<Sample, std::string>> kept;
  size_t capacity;
  size_t bytes = 0;
  uint64_t lowestDropped = UINT64_MAX;
};
} // namespace

/// Returns the input of a decoder that takes the encoder's result. It
/// identifies the steps of one clip or sentence, which are too alike to judge
/// each other.
static std::optional<size_t> findEncodedInput(const QuantizeState &state) {
  std::optional<size_t> found;
  for (auto [index, input] :
       llvm::enumerate(net::getInputSpecs(getFloatNetwork(state))))
    if (input.name == "encoder_hidden_states" ||
        (!found && net::isCacheInput(input.name) &&
         StringRef(input.name).contains("encoder")))
      found = index;
  return found;
}

/// Sets aside the first `count` of `samples`, and the other steps that a
/// decoder has taken on the same input.
static SampleSplit setAside(SampleSourcePtr samples, size_t count,
                            const QuantizeState &state) {
  if (std::optional<size_t> encoded = findEncodedInput(state)) {
    llvm::SmallSet<uint64_t, 8> sources;
    std::vector<Sample> first, rest;
    for (size_t index : llvm::seq(samples->size())) {
      Sample sample = cantFail(samples->fetch(index)());
      uint64_t source = hashSample({sample[*encoded]});
      if (first.size() < count)
        sources.insert(source);
      (sources.contains(source) ? first : rest).push_back(std::move(sample));
    }
    if (!rest.empty()) {
      count = first.size();
      llvm::append_range(first, rest);
      samples = makeMemorySamples(std::move(first));
    }
  }
  return {samples, sliceSamples(samples, count, SIZE_MAX, 1),
          count == 0 ? samples : takeSamples(samples, count)};
}

Expected<SampleSourcePtr> quantopt::collectSamples(QuantizeState &state) {
  QO_ASSIGN(SampleSourcePtr samples, streamCalibrationSamples(state));
  SampleReservoir reservoir((state.getConfig().memoryBudget << 20) / 8);
  SmallVector<SampleSourcePtr, 2> sources{samples};
  if (wantsOwnText(state)) {
    QO_ASSIGN(const OwnSamples *own, getOwnSamples(state));
    if (own->toCalibrate == state.getGivenSamples())
      sources.clear();
    sources.push_back(own->all);
  }
  for (const SampleSourcePtr &source : sources)
    QO_TRY(
        forEachSample(*source, {getNumThreads(state)},
                      [&](size_t, const Sample &sample, const RunInfo &info) {
                        reservoir.offer(sample, info.sample);
                        return Error::success();
                      }));
  samples = reservoir.getSamples();
  if (samples->size() == 0)
    return makeError("there are no samples to run");
  return samples;
}

/// Whether more samples should be set aside for judging. Fitting 8-bit weights
/// gains about 1 dB, which takes many samples to tell from chance. Convolutions
/// can spare those samples, since each sample has many positions.
static bool needsMoreJudging(QuantizeState &state) {
  int64_t surplus = 0;
  for (Operation *node : net::getAllOps(state.getBody())) {
    auto op = dyn_cast<net::WeightedOpInterface>(node);
    if (!op)
      continue;
    bool isFine = state.getNodeConfig(node->getResult(0)).weights.bits >= 8;
    surplus += isFine && op.slidesWindow() ? 1 : -1;
  }
  return surplus > 0;
}

SampleSourcePtr SampleSplit::copyUnfitted() const {
  std::vector<Sample> samples;
  for (size_t index : llvm::seq(all->size() - toFit->size()))
    samples.push_back(cantFail(all->fetch(index)()));
  return samples.empty() ? nullptr : makeMemorySamples(std::move(samples));
}

static size_t countSetAside(QuantizeState &state, size_t size) {
  constexpr size_t kMaxSetAside = 32;
  if (!state.getConfig().node.hasDynamicBlocks())
    return std::min(size / (needsMoreJudging(state) ? 2 : 5), kMaxSetAside);
  // Only the check needs samples set aside, and a few prompts give it many
  // tokens.
  constexpr size_t kLeastSamples = 4, kParts = 16, kMostPrompts = 8;
  if (size < kLeastSamples ||
      state.getConfig().check == QuantConfig::Check::Off)
    return 0;
  size_t least = findEncodedInput(state) && size > kLeastSamples ? 2 : 1;
  return std::clamp(size / kParts, least, kMostPrompts);
}

Expected<SampleSplit> quantopt::splitForFitting(QuantizeState &state) {
  std::optional<SampleSplit> &split = state.getParts().evidence.split;
  if (!split) {
    QO_ASSIGN(SampleSourcePtr samples, collectSamples(state));
    split = setAside(samples, countSetAside(state, samples->size()), state);
  }
  return *split;
}
