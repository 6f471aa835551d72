//===- ChannelHistograms.cpp - Coarse counts by channel -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/ChannelHistograms.h"
#include "llvm/Support/MathExtras.h"
#include <cmath>

using namespace quantopt;

void ChannelHistograms::raise(size_t channel, uint32_t top) {
  for (uint32_t key = std::max(tops[channel], top - std::min(top, kWindow)) + 1;
       key <= top; ++key)
    for (size_t sign : {0, 1})
      counts[channel * kBins + sign * kWindow + key % kWindow] = 0;
  tops[channel] = std::max(tops[channel], top);
}

LLVM_ATTRIBUTE_ALWAYS_INLINE void
ChannelHistograms::count(size_t channel, float value, uint64_t times) {
  uint32_t key = getKey(value);
  uint32_t &bin =
      counts[channel * kBins +
             (std::bit_cast<uint32_t>(value) >> 31) * kWindow + key % kWindow];
  // A branch would be a coin toss after a ReLU.
  bin = std::min<uint64_t>(bin + times * (key + kWindow > tops[channel]),
                           UINT32_MAX);
}

void ChannelHistograms::add(const float *values, AxisSplit split,
                            const ChannelSummary &summary) {
  size_t channels = split.extent;
  size_t length = split.outer * split.inner;
  std::vector<float> lows(channels), highs(channels);
  for (size_t c = 0; c < channels; ++c) {
    if (summary.min[c] <= summary.max[c])
      raise(c, getKey(std::max(-summary.min[c], summary.max[c])));
    constexpr float kDeviations = 3;
    float mean = summary.sum[c] / static_cast<float>(length);
    float variance =
        summary.sumOfSquares[c] / static_cast<float>(length) - mean * mean;
    float reach =
        kDeviations * std::sqrt(std::max(0.0F, variance)) + std::abs(mean) / 64;
    lows[c] = mean - reach;
    highs[c] = mean + reach;
  }
  auto isOutlier = [&](size_t c, float value) {
    return value < lows[c] || value > highs[c];
  };

  // An odd step does not line up with an image's columns, and a start that
  // depends on the values favours no position.
  size_t step = std::min<size_t>(length / 8, 61) | 1;
  size_t inner = split.inner;
  for (size_t at = std::bit_cast<uint32_t>(summary.sumOfSquares[0]) % step;
       at < length; at += step) {
    const float *next = values + at / inner * channels * inner + at % inner;
    for (size_t c = 0; c < channels; ++c, next += inner)
      count(c, *next, step == 1 ? 1 : step * (1 - isOutlier(c, *next)));
  }
  if (step == 1)
    return;

  constexpr size_t kChunk = 4096;
  constexpr size_t kLeastWidth = 4;
  if (inner != 1 || channels < kLeastWidth) {
    for (int64_t outer = 0; outer < split.outer; ++outer)
      for (size_t c = 0; c < channels; ++c)
        for (const float *end = values + inner; values != end; ++values)
          if (isOutlier(c, *values))
            count(c, *values, 1);
    return;
  }
  size_t rows = llvm::divideCeil(kChunk, channels);
  std::vector<uint32_t> positions(rows * channels + kPackSlack);
  for (size_t first = 0; first < length;
       first += rows, values += rows * channels) {
    size_t size = findOutliers(values, std::min(rows, length - first), channels,
                               lows.data(), highs.data(), positions.data());
    for (uint32_t position : ArrayRef(positions).take_front(size))
      count(position % static_cast<uint32_t>(channels), values[position], 1);
  }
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
