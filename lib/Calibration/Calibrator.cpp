//===- Calibrator.cpp - From values to step sizes -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/Calibrator.h"

#include <cmath>

using namespace quantopt;

bool Calibrator::checkCalibReady() const {
  return failure.empty() && llvm::any_of(shares, [](const auto &entry) {
           return !entry.second.statistics.getRange().isEmpty();
         });
}

Expected<HookHandle> Calibrator::prepare(HookRegistry &hooks,
                                         std::optional<ChannelLayout> layout) {
  if (handle.isActive())
    return makeError(
        "the calibrator of '{0}' is prepared already; update it, or "
        "remove its hook",
        quantizer.getTensorName());
  std::optional<size_t> axis = quantizer.getGranularity().axis;
  channelLayout = layout.value_or(ChannelLayout{
      axis, static_cast<size_t>(getNumElements(quantizer.getShape())),
      axis.has_value()});
  shares.clear();
  nonFiniteSamples.clear();
  failure.clear();
  QO_ASSIGN(handle,
            hooks.add(quantizer.getTensorName(),
                      [this](const Tensor &tensor, const RunInfo &info) {
                        observe(tensor, info);
                      }));
  return handle;
}

/// Adds the samples of a batch one by one, so that batching changes nothing.
static Error addBatch(TensorStatistics &statistics, const Tensor &tensor,
                      int64_t batchSize, TensorStatistics::Detail detail) {
  TensorDesc desc = tensor.getDesc();
  if (desc.getRank() < 2 || desc.shape[0] % batchSize != 0 ||
      statistics.getLayout().axis == 0U)
    return statistics.add(tensor, detail);
  desc.shape[0] /= batchSize;
  for (int64_t index = 0; index < batchSize; ++index)
    QO_TRY(statistics.add(
        Tensor::borrow(desc, tensor.getData() + index * desc.getByteSize()),
        detail));
  return Error::success();
}

void Calibrator::observe(const Tensor &tensor, const RunInfo &info) {
  // Workers share statistics to save memory, unless the tensor is so much
  // larger than its statistics that they would wait long for each other.
  bool isLarge = static_cast<size_t>(tensor.getNumElements()) >=
                 512 * (channelLayout.count + 64);
  unsigned workersPerShare = isLarge ? 1 : 4;
  std::unique_lock lock(mutex);
  Share &share =
      shares.try_emplace(info.worker / workersPerShare, channelLayout)
          .first->second;
  lock.unlock();

  std::scoped_lock turn(share.mutex);
  TensorStatistics &statistics = share.statistics;
  uint64_t nonFinite = statistics.getNumNonFinite();
  Error error = addBatch(statistics, tensor, info.batchSize, detail);

  lock.lock();
  if (error)
    failure = toString(std::move(error));
  // A mask is infinite in every sample, so the list of names is bounded.
  constexpr size_t kMaxNamedSamples = 16;
  if (statistics.getNumNonFinite() != nonFinite)
    nonFiniteSamples.insert(info.sample.str());
  if (nonFiniteSamples.size() > kMaxNamedSamples)
    nonFiniteSamples.erase(std::prev(nonFiniteSamples.end()));
}

Expected<TensorStatistics> Calibrator::takeStatistics() {
  handle.remove();
  if (!failure.empty())
    return makeError("tensor '{0}': {1}", quantizer.getTensorName(), failure);
  if (shares.empty())
    return TensorStatistics(channelLayout);
  TensorStatistics merged = std::move(shares.begin()->second.statistics);
  for (const auto &entry : llvm::drop_begin(shares))
    QO_TRY(merged.merge(entry.second.statistics));
  shares.clear();
  return merged;
}

Error Calibrator::update() {
  if (failure.empty() && !checkCalibReady())
    return makeError(
        "the calibrator of '{0}' has seen no value; prepare it and "
        "run samples first",
        quantizer.getTensorName());
  QO_ASSIGN(TensorStatistics statistics, takeStatistics());
  return update(statistics);
}

Range Calibrator::chooseRange(const TensorStatistics &statistics) const {
  Range observed = statistics.getRange();
  if (observed.isEmpty())
    return {0, 0};
  Range range = computeRange(statistics);
  auto ratio = static_cast<float>(config.minClipRatio);
  if (ratio > 0 && observed.min < 0)
    range.min = std::min(range.min, observed.min * ratio);
  if (ratio > 0 && observed.max > 0)
    range.max = std::max(range.max, observed.max * ratio);
  return range;
}

Error Calibrator::update(const TensorStatistics &statistics) {
  ShapeRef shape = quantizer.getShape();
  std::optional<size_t> axis = quantizer.getGranularity().axis;
  if (axis && statistics.getLayout() !=
                  ChannelLayout{axis, static_cast<size_t>(shape[0]), true})
    return makeError("the statistics of '{0}' have no histograms for {1} "
                     "channels along axis {2}",
                     quantizer.getTensorName(), shape[0], *axis);
  if (getScheme().isSymmetric() && !getScheme().qType.isSigned &&
      statistics.getRange().min < 0)
    return makeError("'{0}' has negative values, which symmetric {1} cannot "
                     "hold; use a signed type, or affine mode",
                     quantizer.getTensorName(), getScheme().qType.str());

  std::vector<float> mins, maxes;
  for (int64_t channel = 0; channel < getNumElements(shape); ++channel) {
    Range range = axis ? chooseRange(statistics.extractChannel(channel))
                       : chooseRange(statistics);
    mins.push_back(range.min);
    maxes.push_back(range.max);
  }
  handle.remove();
  return updateWithMaxMin(Tensor::copyOf<float>(shape, maxes),
                          Tensor::copyOf<float>(shape, mins));
}

Error Calibrator::updateWithMaxMin(const Tensor &max,
                                   const std::optional<Tensor> &min) {
  const std::string &name = quantizer.getTensorName();
  if (!min && !getScheme().isSymmetric())
    return makeError("the quantizer of '{0}' is affine, so it needs a minimum",
                     name);
  Tensor low = min.value_or(max);
  for (ShapeRef shape : {max.getShape(), low.getShape()})
    if (shape != quantizer.getShape())
      return makeError("the quantizer of '{0}' has shape {1}, but the bounds "
                       "have shape {2}",
                       name, formatShape(quantizer.getShape()),
                       formatShape(shape));

  GroupRanges groups{.granularity = quantizer.getGranularity()};
  for (auto [from, to] :
       llvm::zip(low.toVector<float>(), max.toVector<float>())) {
    if (!std::isfinite(from) || !std::isfinite(to) || from > to)
      return makeError("[{0}, {1}] is no range for '{2}'", from, to, name);
    groups.ranges.push_back({from, to});
  }
  quantizer.params = getScheme().computeQParams(groups, config.scaleMin);
  return Error::success();
}
