//===- Statistics.cpp - What calibration remembers ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/Statistics.h"

#include "quantopt/Kernels/Scan.h"

#include <cfloat>
#include <cmath>
#include <cstring>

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

Error TensorStatistics::add(const Tensor &tensor) {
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
    addHistograms(values.getData<float>(), split);
  }
  return Error::success();
}

void TensorStatistics::addHistograms(const float *values, AxisSplit split) {
  // Half of a ReLU's values are zero, and counting them in one bin would chain
  // each increment to the last. So they are packed away, a few at a time.
  static constexpr size_t kChunk = 1024;
  auto forEachNonZeroRun = [](const float *run, size_t size, auto visit) {
    uint32_t bits[kChunk + kPackSlack];
    for (size_t at = 0; at < size; at += kChunk)
      visit(bits, packNonZero(run + at, std::min(kChunk, size - at), bits));
  };
  size_t total = split.outer * split.extent * split.inner;
  forEachNonZeroRun(values, total, [&](const uint32_t *bits, size_t size) {
    histogram.addRun(bits, size);
  });
  if (!channelHistograms)
    return;

  if (split.inner == 1) {
    std::vector<uint32_t> bits(split.extent);
    for (size_t at = 0; at < total; at += bits.size()) {
      std::memcpy(bits.data(), values + at, bits.size() * sizeof(float));
      channelHistograms->addAcrossChannels(bits.data());
    }
    return;
  }
  for (int64_t plane = 0; plane < split.outer * split.extent; ++plane)
    forEachNonZeroRun(values + plane * split.inner, split.inner,
                      [&](const uint32_t *bits, size_t size) {
                        channelHistograms->addRun(bits, size,
                                                  plane % split.extent);
                      });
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

void TensorStatistics::setMeanExtremes(Range extremes) {
  sumOfMins = sumOfMaxes = ExactSum();
  numSamples = extremes.isEmpty() ? 0 : 1;
  if (extremes.isEmpty())
    return;
  sumOfMins.add(extremes.min);
  sumOfMaxes.add(extremes.max);
}

/// Per-sample extremes are not kept by channel, so they follow the range.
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

void TensorStatistics::addScaledChannel(const TensorStatistics &source,
                                        size_t channel, float factor,
                                        ChannelStatistics &into) {
  const ChannelStatistics &from = source.channels[channel];
  if (from.range.isEmpty() || !source.channelHistograms)
    return;
  into.range = {toFiniteFloat(from.range.min * factor),
                toFiniteFloat(from.range.max * factor)};
  into.count = from.count;
  into.sum.add(toFiniteFloat(from.sum.get() * factor));
  into.sumOfSquares.add(
      toFiniteFloat(from.sumOfSquares.get() * factor * factor));

  // Spreads each coarse bin evenly over the fine bins that it covers.
  constexpr uint64_t kMaxPieces = 16;
  source.channelHistograms->forEachBin(channel, [&](double low, double high,
                                                    uint64_t count) {
    if (low == 0 || high == 0)
      return;
    low = std::max<double>(low, from.range.min) * factor;
    high = std::min<double>(high, from.range.max) * factor;
    uint64_t pieces = std::min(count, kMaxPieces);
    double width = (high - low) / static_cast<double>(pieces);
    uint64_t share = count / pieces;
    uint64_t extra = count % pieces;
    for (uint64_t i = 0; i < pieces; ++i)
      histogram.add(toFiniteFloat(low + (static_cast<double>(i) + 0.5) * width),
                    share + (i < extra ? 1 : 0));
  });
}

TensorStatistics TensorStatistics::rescale(ArrayRef<float> factors) const {
  assert(channelHistograms && factors.size() == channels.size());
  TensorStatistics result({layout.axis, layout.count});
  for (auto [channel, factor] : llvm::enumerate(factors))
    result.addScaledChannel(*this, channel, factor, result.channels[channel]);
  result.numNonFinite = numNonFinite;
  result.scaleExtremesOf(*this);
  return result;
}

TensorStatistics TensorStatistics::extractChannel(size_t channel) const {
  assert(channelHistograms && channel < channels.size());
  TensorStatistics result;
  result.addScaledChannel(*this, channel, 1, result.channels[0]);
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
  result.histogram = Histogram::read(reader, 1);
  if (layout.hasHistograms)
    result.channelHistograms = ChannelHistograms::read(reader, layout.count);
  if (!reader.require(reader.isAtEnd()))
    return makeError("the statistics are damaged; calibrate again");
  return result;
}
