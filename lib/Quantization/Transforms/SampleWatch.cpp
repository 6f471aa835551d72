//===- SampleWatch.cpp - What the samples themselves show -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/SampleWatch.h"

#include "Analysis/Attention.h"
#include "Analysis/FragileNodes.h"
#include "Analysis/Reach.h"
#include "State/Parts.h"
#include "quantopt/Dialect/Net/IR/Decoder.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Support/Names.h"

using namespace mlir;
using namespace quantopt;

/// A peak this many times higher leaves the other samples 4 of their 8 bits.
static constexpr float kOutlierGap = 16;
/// Outliers are at most one sample in so many.
static constexpr size_t kSamplesPerOutlier = 4;

SampleWatch::SampleWatch(SampleSource &source, const QuantizeState &state,
                         Witnesses *wanted)
    : source(source), state(state), wanted(wanted),
      inputs(net::getInputSpecs(state.getNetwork())), peaks(inputs.size()) {}

SampleSource::Loader SampleWatch::fetch(size_t index) {
  Loader load = source.fetch(index);
  if (!load)
    return nullptr;
  return [this, load, name = getName(index)]() -> Expected<Sample> {
    QO_ASSIGN(Sample sample, load());
    note(sample, name);
    return sample;
  };
}

/// So that it does not matter how the samples were batched.
static std::vector<Sample> splitRows(const Sample &batch,
                                     ArrayRef<InputSpec> inputs) {
  for (auto [tensor, input] : llvm::zip_equal(batch, inputs))
    if (tensor.getRank() < 2 || !isDynamic(input.shape[0]) ||
        tensor.getShape()[0] != batch[0].getShape()[0])
      return {batch};
  if (batch.empty() || batch[0].getShape()[0] < 2)
    return {batch};
  std::vector<Sample> rows(batch[0].getShape()[0]);
  for (const Tensor &tensor : batch) {
    TensorDesc desc = tensor.getDesc();
    desc.shape[0] = 1;
    for (auto [index, row] : llvm::enumerate(rows))
      row.push_back(
          Tensor::borrow(desc, tensor.getData() + index * desc.getByteSize()));
  }
  return rows;
}

static bool canRun(func::FuncOp network, const Sample &sample) {
  auto interpreter = llvm::expectedToOptional(interpretRunnable(network));
  return interpreter &&
         !errorToBool(Session(**interpreter).run(sample, {}).takeError());
}

void SampleWatch::note(const Sample &batch, StringRef name) {
  std::vector<Sample> rows = splitRows(batch, inputs);
  // A dynamic first axis need not be a batch.
  if (rows.size() > 1 && state.getConfig().check != QuantConfig::Check::Off) {
    std::call_once(rowTrial, [&] {
      takesRows = canRun(state.getNetwork(), rows.front());
    });
    if (!takesRows)
      rows = {batch};
  }
  for (auto [index, row] : llvm::enumerate(rows)) {
    Witnesses one =
        Witnesses::of(row, state.getConfig().check != QuantConfig::Check::Off);
    std::scoped_lock lock(mutex);
    witnesses.merge(one);
    if (wanted)
      wanted->fillFrom(one);
    for (auto [list, range] : llvm::zip_equal(peaks, one.inputRanges))
      if (range.getMagnitude() > 0)
        list.emplace_back(
            range.getMagnitude(),
            rows.size() == 1
                ? name.str()
                : llvm::formatv("{0}, row {1}", name, index).str());
  }
}

static DenseSet<Value> findMasks(func::FuncOp network) {
  DenseSet<Value> masks;
  for (auto find : {findMaskedAttention, findMaskedMaxima})
    for (const MaskedAttention &masked : find(network))
      masks.insert_range(masked.masks);
  return masks;
}

void SampleWatch::warnOfOutliers() {
  func::FuncOp network = state.getNetwork();
  for (auto [input, value, list] :
       llvm::zip_equal(inputs, network.getArguments(), peaks)) {
    if (!net::isF32Tensor(value))
      continue;
    llvm::sort(list, std::greater());
    size_t count = list.size() / kSamplesPerOutlier;
    while (count > 0 && list[count - 1].first < kOutlierGap * list[count].first)
      --count;
    if (count == 0)
      continue;
    auto names = llvm::to_vector_of<StringRef>(
        llvm::make_second_range(ArrayRef(list).take_front(count)));
    emitWarning(state.getModule().getLoc())
        << llvm::formatv(
               "input '{0}' reaches {1} in {2}, but only {3} in the other "
               "{4} samples, which get too few steps; prepare all samples "
               "alike, or leave those out",
               input.name, llvm::format("%g", list.front().first),
               formatNames(names, 3), llvm::format("%g", list[count].first),
               list.size() - count)
               .str();
  }
}

static Error checkNotZero(const QuantizeState &state,
                          const Witnesses &witnesses) {
  func::FuncOp network = state.getNetwork();
  Location loc = state.getModule().getLoc();
  if (!witnesses.inputRanges.empty() &&
      llvm::all_of(witnesses.inputRanges,
                   [](Range range) { return range == Range{0, 0}; })) {
    constexpr StringRef kMessage =
        "every sample is all zeros, which tells nothing "
        "of the ranges; check how they were saved";
    const QuantConfig &config = state.getConfig();
    if (config.goal.isSet() || config.check == QuantConfig::Check::Fail)
      return llvm::createStringError(kMessage);
    emitWarning(loc, kMessage);
    return Error::success();
  }
  DenseSet<Value> masks = findMasks(network);
  // A decoder's states start as zeros, and blocks take no range from them.
  bool takesNoRanges = state.getConfig().node.hasDynamicBlocks();
  std::vector<std::string> names;
  for (Value input : network.getArguments())
    if (isAlwaysZero(input, state) && !masks.contains(input) &&
        !(takesNoRanges && net::isCacheInput(net::getTensorName(input))))
      names.push_back(net::getTensorName(input));
  if (!names.empty())
    emitWarning(loc)
        << (names.size() == 1 ? "input " : "inputs ")
        << formatNames(llvm::to_vector_of<StringRef>(names), 3)
        << (names.size() == 1 ? " is" : " are")
        << " zero in every sample, so the ranges behind may be too narrow; for "
           "a state, run the float model step by step, and save the states "
           "that "
           "it gives as samples";
  return Error::success();
}

Error quantopt::checkSamples(QuantizeState &state) {
  const QuantConfig &config = state.getConfig();
  const auto &witnesses = state.getParts().evidence.witnesses;
  const auto &layers = state.getStatistics().getLayers();
  if (witnesses && witnesses->numSamples == 0 &&
      llvm::all_of(llvm::make_second_range(layers),
                   [](const TensorStatistics &each) {
                     return each.getNumSamples() == 0;
                   }))
    return makeError("no sample was run, so there are no ranges; check '{0}'",
                     config.shard.count > 1 ? "shard" : "data");
  if (!witnesses || witnesses->areGenerated)
    return Error::success();
  Location loc = state.getModule().getLoc();
  if (config.shard.count > 1)
    emitWarning(loc)
        << "only shard " << config.shard.index << "/" << config.shard.count
        << " was run; save each shard with 'statistics.save_path', and "
           "quantize with all of them in 'statistics.load_path'";
  else if (witnesses->numSamples == 1)
    emitWarning(loc, "the ranges come from one sample, so others will be "
                     "clipped; give 32 or more");
  return checkNotZero(state, *witnesses);
}
