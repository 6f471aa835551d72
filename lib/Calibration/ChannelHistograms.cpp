//===- ChannelHistograms.cpp - Coarse counts by channel -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/ChannelHistograms.h"
#include "llvm/Support/MathExtras.h"
#include <array>
#include <cmath>
#include <numeric>

using namespace quantopt;

static void addSaturating(uint32_t &bin, uint64_t times) {
  bin = std::min<uint64_t>(bin + times, UINT32_MAX);
}

void ChannelHistograms::raise(size_t channel, uint32_t top) {
  for (uint32_t key = std::max(tops[channel], top - std::min(top, kWindow)) + 1;
       key <= top; ++key)
    for (size_t sign : {0, 1})
      counts[channel * kBins + sign * kWindow + key % kWindow] = 0;
  tops[channel] = std::max(tops[channel], top);
}

LLVM_ATTRIBUTE_ALWAYS_INLINE void
ChannelHistograms::count(size_t channel, float value, uint64_t times) {
  // A branch would be a coin toss after a ReLU.
  addSaturating(counts[getBin(channel, value)],
                times * isInWindow(value, tops[channel]));
}

/// Counts each outlier of a sample once. Of the other values, it counts those
/// of every `step`th pixel `step` times.
class ChannelHistograms::SampleCounter {
public:
  SampleCounter(ChannelHistograms &histograms, AxisSplit split,
                const ChannelSummary &summary)
      : histograms(histograms), channels(split.extent), inner(split.inner),
        length(split.outer * split.inner),
        // An odd step does not line up with an image's columns, and a start
        // that depends on the values favours no position.
        step(std::min<size_t>(length / 8, 61) | 1),
        next(std::bit_cast<uint32_t>(summary.sumOfSquares[0]) % step),
        lows(channels, -INFINITY), highs(channels, INFINITY), bins(channels),
        weights(channels) {
    for (size_t c = 0; c < channels && step != 1; ++c) {
      constexpr float kDeviations = 3;
      float mean = summary.sum[c] / static_cast<float>(length);
      float variance =
          summary.sumOfSquares[c] / static_cast<float>(length) - mean * mean;
      float reach = kDeviations * std::sqrt(std::max(0.0F, variance)) +
                    std::abs(mean) / 64;
      lows[c] = mean - reach;
      highs[c] = mean + reach;
    }
  }

  void countPixels(const float *values) {
    // Several pixels make one row, so that few channels still fill vectors.
    size_t width =
        channels < kChunk / kLanes ? std::lcm(channels, kLanes) : channels;
    for (size_t column = channels; column < width; ++column) {
      lows.push_back(lows[column - channels]);
      highs.push_back(highs[column - channels]);
    }
    size_t pixels = llvm::alignTo(kChunk, kLanes * width) / channels;
    for (size_t first = 0; first < length; first += pixels) {
      size_t end = std::min(length, first + pixels);
      ArrayRef chunk(values + first * channels, (end - first) * channels);
      forEachOutlier(chunk, lows, highs, [&](uint32_t at) {
        histograms.count(at % static_cast<uint32_t>(channels), chunk[at], 1);
      });
      for (; next < end; next += step)
        countPixel(values + next * channels);
    }
  }

  void countPlanes(const float *values) {
    std::vector<float> pixel(channels);
    for (; next < length; next += step) {
      const float *first =
          values + next / inner * channels * inner + next % inner;
      for (size_t c = 0; c < channels; ++c)
        pixel[c] = first[c * inner];
      countPixel(pixel.data());
    }
    std::array<float, kLanes> low, high;
    for (size_t plane = 0; plane < length / inner * channels; ++plane) {
      size_t c = plane % channels;
      low.fill(lows[c]);
      high.fill(highs[c]);
      for (size_t first = 0; first < inner; first += kChunk) {
        ArrayRef chunk(values + plane * inner + first,
                       std::min(kChunk, inner - first));
        forEachOutlier(chunk, low, high,
                       [&](uint32_t at) { histograms.count(c, chunk[at], 1); });
      }
    }
  }

private:
  static constexpr size_t kChunk = 4096;
  static constexpr size_t kLanes = 16;

  /// The bins are seldom in a cache. A loop that does nothing else waits for
  /// many of them at once.
  void countPixel(const float *pixel) {
    const uint32_t *tops = histograms.tops.data();
    for (size_t c = 0; c < channels; ++c) {
      float value = pixel[c];
      bins[c] = getBin(c, value);
      weights[c] = step * (value < lows[c] ? 0 : 1) *
                   (value > highs[c] ? 0 : 1) *
                   (isInWindow(value, tops[c]) ? 1 : 0);
    }
    for (size_t c = 0; c < channels; ++c)
      addSaturating(histograms.counts[bins[c]], weights[c]);
  }

  /// The bounds repeat along `values`.
  template <typename Visit>
  void forEachOutlier(ArrayRef<float> values, ArrayRef<float> low,
                      ArrayRef<float> high, Visit visit) const {
    if (step == 1)
      return;
    thread_local std::vector<uint32_t> positions;
    positions.resize(std::max(positions.size(), values.size() + kPackSlack));
    size_t rows = values.size() / low.size();
    for (uint32_t at :
         ArrayRef(positions.data(),
                  findOutliers(values.data(), rows, low.size(), low.data(),
                               high.data(), positions.data())))
      visit(at);
    for (size_t at = rows * low.size(), column = 0; at < values.size();
         ++at, ++column)
      if (values[at] < low[column] || values[at] > high[column])
        visit(at);
  }

  ChannelHistograms &histograms;
  const size_t channels, inner, length;
  const uint32_t step;
  size_t next;
  /// Of the values that are no outliers.
  std::vector<float> lows, highs;
  std::vector<uint32_t> bins, weights;
};

void ChannelHistograms::add(const float *values, AxisSplit split,
                            const ChannelSummary &summary) {
  for (size_t c = 0; c < tops.size(); ++c)
    if (summary.min[c] <= summary.max[c])
      raise(c, getKey(std::max(-summary.min[c], summary.max[c])));
  SampleCounter counter(*this, split, summary);
  if (split.inner == 1)
    counter.countPixels(values);
  else
    counter.countPlanes(values);
}

void ChannelHistograms::merge(const ChannelHistograms &other) {
  for (size_t channel = 0; channel < tops.size(); ++channel) {
    raise(channel, other.tops[channel]);
    other.forEachBin(channel, [&](double low, double, uint64_t times) {
      count(channel, static_cast<float>(low), times);
    });
  }
}

void ChannelHistograms::clip(Range range) {
  ChannelHistograms clipped(tops.size());
  for (size_t channel = 0; channel < tops.size(); ++channel) {
    clipped.raise(channel,
                  std::min(tops[channel], getKey(range.getMagnitude())));
    forEachBin(channel, [&](double low, double, uint64_t times) {
      clipped.count(channel,
                    std::clamp(static_cast<float>(low), range.min, range.max),
                    times);
    });
  }
  *this = std::move(clipped);
}

void ChannelHistograms::forEachBin(size_t channel, BinVisitor visit) const {
  for (uint32_t key = tops[channel] - kWindow + 1; key <= tops[channel];
       ++key) {
    double inner = std::bit_cast<float>(key << kKeyShift);
    double outer = std::bit_cast<float>(((key + 1) << kKeyShift) - 1);
    const uint32_t *bin = &counts[channel * kBins + key % kWindow];
    if (bin[0] != 0)
      visit(inner, outer, bin[0]);
    if (bin[kWindow] != 0)
      visit(-outer, -inner, bin[kWindow]);
  }
}

void ChannelHistograms::write(ByteWriter &writer) const {
  for (uint32_t top : tops)
    writer.write(top);
  writer.writeSparse(ArrayRef(counts));
}

ChannelHistograms ChannelHistograms::read(ByteReader &reader, size_t channels) {
  ChannelHistograms histograms(channels);
  for (size_t channel = 0; channel < channels; ++channel)
    histograms.raise(channel,
                     reader.read(getKey(std::numeric_limits<float>::max())));
  reader.readSparse(llvm::MutableArrayRef(histograms.counts));
  return histograms;
}
