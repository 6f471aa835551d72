//===- Statistics.cpp - What calibration remembers ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/Statistics.h"

#include "Thinning.h"

#include "quantopt/Kernels/Scan.h"

#include <cfloat>
#include <cmath>

using namespace quantopt;

static constexpr uint64_t kFormatVersion = 1;

static float toFiniteFloat(double value) {
  return static_cast<float>(std::clamp<double>(value, -FLT_MAX, FLT_MAX));
}

void ChannelStatistics::merge(const ChannelStatistics &other) {
  range.widen(other.range);
  count += other.count;
  sum.merge(other.sum);
  sumOfSquares.merge(other.sumOfSquares);
  sumOfPeaks.merge(other.sumOfPeaks);
}

double ChannelStatistics::getMean() const {
  return count ? sum.get() / static_cast<double>(count) : 0;
}

double ChannelStatistics::getMeanSquare() const {
  return count ? sumOfSquares.get() / static_cast<double>(count) : 0;
}

TensorStatistics::TensorStatistics(ChannelLayout layout)
    : layout(layout), channels(layout.count) {
  if (layout.hasHistograms)
    channelHistograms.emplace(layout.count);
}

/// Summarises the finite values, and overwrites the others with zero.
static ChannelSummary summarizeFinite(llvm::MutableArrayRef<float> values,
                                      AxisSplit split,
                                      std::vector<uint64_t> &counts) {
  ChannelSummary summary(split.extent);
  for (auto [index, value] : llvm::enumerate(values)) {
    size_t c = index / split.inner % split.extent;
    if (!std::isfinite(value)) {
      value = 0;
      --counts[c];
      continue;
    }
    summary.min[c] = std::min(summary.min[c], value);
    summary.max[c] = std::max(summary.max[c], value);
    summary.sum[c] = toFiniteFloat(summary.sum[c] + value);
    summary.sumOfSquares[c] =
        toFiniteFloat(summary.sumOfSquares[c] + value * value);
  }
  return summary;
}

void TensorStatistics::addToHistograms(ArrayRef<float> values, AxisSplit split,
                                       const ChannelSummary &summary,
                                       bool byChannel) {
  // A smaller tensor is not thinned, since a percentile needs enough values.
  constexpr size_t kLeastThinned = 1 << 15;
  bool isThinned = values.size() >= kLeastThinned;
  if (!isThinned)
    histogram.add(values);
  if (byChannel)
    channelHistograms->raise(summary);
  else if (!isThinned)
    return;
  thinOut(values.data(), split, summary, [&](const ThinnedValues &some) {
    if (byChannel)
      channelHistograms->add(some);
    if (isThinned) {
      histogram.add(some.outliers);
      histogram.addEach(some.pixels, some.step);
    }
  });
}

Error TensorStatistics::add(const Tensor &tensor, Detail detail) {
  AxisSplit split{.outer = tensor.getNumElements()};
  if (layout.axis) {
    if (*layout.axis >= tensor.getRank() ||
        tensor.getShape()[*layout.axis] != std::ssize(channels))
      return makeError(
          "expected {0} channels along axis {1}, but got shape {2}",
          layout.count, *layout.axis, formatShape(tensor.getShape()));
    split = tensor.getDesc().splitAt(*layout.axis);
  }

  Tensor values = tensor.convertTo(ElementType::F32);
  ChannelSummary summary = summarizeChannels(values.getData<float>(), split);
  std::vector<uint64_t> counts(channels.size(), split.outer * split.inner);
  if (!llvm::all_of(summary.sumOfSquares,
                    [](float sum) { return std::isfinite(sum); })) {
    values = values.clone();
    summary = summarizeFinite(values.getValues<float>(), split, counts);
    numNonFinite += values.getNumElements() - llvm::sum_of(counts);
  }

  Range extremes;
  for (auto [c, channel] : llvm::enumerate(channels)) {
    Range range{summary.min[c], summary.max[c]};
    extremes.widen(range);
    channel.range.widen(range);
    channel.sumOfPeaks.add(range.getMagnitude());
    channel.count += counts[c];
    channel.sum.add(summary.sum[c]);
    channel.sumOfSquares.add(summary.sumOfSquares[c]);
  }
  if (!extremes.isEmpty()) {
    ++numSamples;
    sumOfMins.add(extremes.min);
    sumOfMaxes.add(extremes.max);
    if (detail != Detail::Totals)
      addToHistograms(values.getValues<float>(), split, summary,
                      channelHistograms && detail == Detail::ChannelHistograms);
  }
  return Error::success();
}

void TensorStatistics::mergeWholeTensor(const TensorStatistics &other) {
  histogram.merge(other.histogram);
  numNonFinite += other.numNonFinite;
}

Error TensorStatistics::merge(const TensorStatistics &other) {
  if (layout != other.layout)
    return makeError("the statistics differ in their channels");
  for (auto [channel, more] : llvm::zip_equal(channels, other.channels))
    channel.merge(more);
  if (channelHistograms && other.channelHistograms)
    channelHistograms->merge(*other.channelHistograms);
  mergeWholeTensor(other);
  numSamples += other.numSamples;
  sumOfMins.merge(other.sumOfMins);
  sumOfMaxes.merge(other.sumOfMaxes);
  return Error::success();
}

void TensorStatistics::pool(const TensorStatistics &other) {
  Range extremes = getMeanExtremes();
  extremes.widen(other.getMeanExtremes());
  setMeanExtremes(extremes);
  ChannelStatistics total = getTotal();
  total.merge(other.getTotal());
  layout = {};
  channels = {total};
  channelHistograms.reset();
  mergeWholeTensor(other);
}

TensorStatistics TensorStatistics::withoutChannels() const {
  TensorStatistics result;
  result.channels = {getTotal()};
  result.mergeWholeTensor(*this);
  std::tie(result.numSamples, result.sumOfMins, result.sumOfMaxes) =
      std::tie(numSamples, sumOfMins, sumOfMaxes);
  return result;
}

void TensorStatistics::setMeanExtremes(Range extremes) {
  sumOfMins = sumOfMaxes = ExactSum();
  numSamples = extremes.isEmpty() ? 0 : 1;
  if (extremes.isEmpty())
    return;
  sumOfMins.add(extremes.min);
  sumOfMaxes.add(extremes.max);
}

/// Scales the mean extremes of `source` as its range was scaled, since the
/// extremes of each sample are not kept by channel.
void TensorStatistics::scaleExtremesOf(const TensorStatistics &source) {
  Range from = source.getRange();
  Range to = getRange();
  Range mean = source.getMeanExtremes();
  if (to.isEmpty() || mean.isEmpty())
    return;
  auto follow = [&](double value, double before, double after) {
    return toFiniteFloat(std::clamp<double>(
        before == 0 ? after : value * after / before, to.min, to.max));
  };
  setMeanExtremes(
      {follow(mean.min, from.min, to.min), follow(mean.max, from.max, to.max)});
}

/// Fills these statistics with the channels of `source` from `first` on, each
/// multiplied by its entry in `factors`.
void TensorStatistics::addScaledChannels(const TensorStatistics &source,
                                         size_t first,
                                         ArrayRef<float> factors) {
  auto getKey = [](double value) {
    return std::bit_cast<uint32_t>(toFiniteFloat(std::abs(value))) >>
           Histogram::kKeyShift;
  };
  Range whole;
  for (auto [into, from, factor] : llvm::zip(
           channels, ArrayRef(source.channels).drop_front(first), factors)) {
    if (from.range.isEmpty())
      continue;
    into.range = {toFiniteFloat(from.range.min * factor),
                  toFiniteFloat(from.range.max * factor)};
    into.count = from.count;
    into.sum.add(toFiniteFloat(from.sum.get() * factor));
    into.sumOfSquares.add(
        toFiniteFloat(from.sumOfSquares.get() * factor * factor));
    whole.widen(into.range);
  }
  // Each coarse bin spreads evenly over the fine bins that it covers. For each
  // sign, `changes` holds the steps of the density, from the largest magnitude
  // down.
  constexpr uint32_t kDepth = 24 * 128;
  uint32_t top = getKey(whole.getMagnitude());
  std::array changes{std::vector<double>(kDepth + 1),
                     std::vector<double>(kDepth + 1)};
  for (auto [index, factor] : llvm::enumerate(factors)) {
    Range range = source.channels[first + index].range;
    if (range.isEmpty() || !source.channelHistograms)
      continue;
    source.channelHistograms->forEachBin(
        first + index,
        [&, factor = factor](double low, double high, uint64_t count) {
          auto locate = [&](double value) {
            return std::min(
                top - std::min(top, getKey(std::clamp<double>(value, range.min,
                                                              range.max) *
                                           factor)),
                kDepth - 1);
          };
          auto [outer, inner] = std::minmax({locate(low), locate(high)});
          double density = static_cast<double>(count) / (inner - outer + 1);
          changes[low < 0][outer] += density;
          changes[low < 0][inner + 1] -= density;
        });
  }
  for (uint32_t sign : {0, 1}) {
    double density = 0;
    double owed = 0.5;
    for (uint32_t depth = 0; depth < std::min(kDepth, top); ++depth) {
      density += changes[sign][depth];
      owed += density;
      if (owed < 1)
        continue;
      histogram.add(std::bit_cast<float>(sign << 31 |
                                         (top - depth) << Histogram::kKeyShift),
                    static_cast<uint64_t>(owed));
      owed -= std::floor(owed);
    }
  }
}

TensorStatistics TensorStatistics::rescale(ArrayRef<float> factors) const {
  assert(channelHistograms && factors.size() == channels.size());
  TensorStatistics result({layout.axis, layout.count});
  result.addScaledChannels(*this, 0, factors);
  result.numNonFinite = numNonFinite;
  result.scaleExtremesOf(*this);
  return result;
}

void TensorStatistics::clip(Range range) {
  auto limit = [&](Range values) {
    return values.isEmpty()
               ? values
               : Range{std::clamp(values.min, range.min, range.max),
                       std::clamp(values.max, range.min, range.max)};
  };
  for (ChannelStatistics &channel : channels) {
    Range before = std::exchange(channel.range, limit(channel.range));
    if (channel.range.getMagnitude() == before.getMagnitude())
      continue;
    double peaks = std::min(std::exchange(channel.sumOfPeaks, {}).get(),
                            static_cast<double>(numSamples) *
                                channel.range.getMagnitude());
    channel.sumOfPeaks.add(toFiniteFloat(peaks));
  }
  Range extremes = limit(getMeanExtremes());
  sumOfMins = sumOfMaxes = ExactSum();
  if (numSamples != 0) {
    sumOfMins.add(
        toFiniteFloat(static_cast<double>(numSamples) * extremes.min));
    sumOfMaxes.add(
        toFiniteFloat(static_cast<double>(numSamples) * extremes.max));
  }
  histogram.clip(range);
  if (channelHistograms)
    channelHistograms->clip(range);
}

TensorStatistics TensorStatistics::extractChannel(size_t channel) const {
  assert(channelHistograms && channel < channels.size());
  TensorStatistics result;
  result.addScaledChannels(*this, channel, 1.0F);
  result.scaleExtremesOf(*this);
  return result;
}

ChannelStatistics TensorStatistics::getTotal() const {
  ChannelStatistics total;
  for (const ChannelStatistics &channel : channels)
    total.merge(channel);
  return total;
}

Range TensorStatistics::getRange() const {
  Range range;
  for (const ChannelStatistics &channel : channels)
    range.widen(channel.range);
  return range;
}

Range TensorStatistics::getMeanExtremes() const {
  if (numSamples == 0)
    return {};
  auto samples = static_cast<double>(numSamples);
  return {toFiniteFloat(sumOfMins.get() / samples),
          toFiniteFloat(sumOfMaxes.get() / samples)};
}

double TensorStatistics::getMeanPeak(size_t channel) const {
  return numSamples ? channels[channel].sumOfPeaks.get() /
                          static_cast<double>(numSamples)
                    : 0;
}

std::string TensorStatistics::serialize() const {
  ByteWriter writer;
  writer.write(kFormatVersion);
  writer.write(layout.axis ? *layout.axis + 1 : 0);
  writer.write(layout.count);
  writer.write(layout.hasHistograms);
  for (const ChannelStatistics &channel : channels) {
    writer.writeFloat(channel.range.min);
    writer.writeFloat(channel.range.max);
    writer.write(channel.count);
    channel.sum.write(writer);
    channel.sumOfSquares.write(writer);
    channel.sumOfPeaks.write(writer);
  }
  writer.write(numNonFinite);
  writer.write(numSamples);
  sumOfMins.write(writer);
  sumOfMaxes.write(writer);
  histogram.write(writer);
  if (channelHistograms)
    channelHistograms->write(writer);
  return std::move(writer.bytes);
}

Expected<TensorStatistics> TensorStatistics::deserialize(StringRef bytes) {
  ByteReader reader(bytes);
  if (reader.read() > kFormatVersion)
    return makeError("the statistics are in a newer format; upgrade quant-opt");
  ChannelLayout layout;
  if (uint64_t axis = reader.read())
    layout.axis = axis - 1;
  layout.count = std::max<size_t>(reader.readCount(), 1);
  layout.hasHistograms = reader.read(1);
  reader.require(layout.axis || layout.count == 1);

  TensorStatistics result(layout);
  for (ChannelStatistics &channel : result.channels) {
    Range &range = channel.range;
    range.min = reader.readFloat();
    range.max = reader.readFloat();
    reader.require(range == Range() ||
                   (std::isfinite(range.min) && std::isfinite(range.max) &&
                    !range.isEmpty()));
    channel.count = reader.read();
    channel.sum = ExactSum::read(reader);
    channel.sumOfSquares = ExactSum::read(reader);
    channel.sumOfPeaks = ExactSum::read(reader);
  }
  result.numNonFinite = reader.read();
  result.numSamples = reader.read();
  result.sumOfMins = ExactSum::read(reader);
  result.sumOfMaxes = ExactSum::read(reader);
  result.histogram = Histogram::read(reader);
  if (layout.hasHistograms)
    result.channelHistograms = ChannelHistograms::read(reader, layout.count);
  if (!reader.require(reader.isAtEnd()))
    return makeError("the statistics are damaged; calibrate again");
  return result;
}
