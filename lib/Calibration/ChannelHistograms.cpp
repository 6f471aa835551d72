//===- ChannelHistograms.cpp - Coarse counts by channel -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/ChannelHistograms.h"

#include "Thinning.h"

using namespace quantopt;

static void addSaturating(uint32_t &bin, uint64_t times) {
  bin = std::min<uint64_t>(bin + times, UINT32_MAX);
}

void ChannelHistograms::ownCounts() {
  if (counts.use_count() > 1)
    counts = std::make_shared<Counts>(*counts);
}

void ChannelHistograms::raise(size_t channel, uint32_t top) {
  for (uint32_t key = std::max(tops[channel], top - std::min(top, kWindow)) + 1;
       key <= top; ++key)
    for (size_t sign : {0, 1})
      (*counts)[channel * kBins + sign * kWindow + key % kWindow] = 0;
  tops[channel] = std::max(tops[channel], top);
}

LLVM_ATTRIBUTE_ALWAYS_INLINE void
ChannelHistograms::count(size_t channel, float value, uint64_t times) {
  // A branch would be unpredictable after a ReLU, so this multiplies instead.
  addSaturating((*counts)[getBin(channel, value)],
                times * isInWindow(value, tops[channel]));
}

void ChannelHistograms::raise(const ChannelSummary &summary) {
  ownCounts();
  for (size_t c = 0; c < tops.size(); ++c)
    if (uint32_t top = getKey(std::max(-summary.min[c], summary.max[c]));
        top > tops[c] && summary.min[c] <= summary.max[c])
      raise(c, top);
}

void ChannelHistograms::add(const ThinnedValues &values) {
  // The bins are seldom in a cache. So a few channels at a time count all their
  // pixels, while the bins of the next few channels are prefetched.
  constexpr size_t kGroup = 16;
  size_t channels = tops.size();
  uint32_t *all = counts->data();
  bool prefetches = values.pixels.size() >= 4 * channels;
  size_t numBins = values.hasNegatives ? kBins : kWindow;
  for (size_t first = 0; first < channels; first += kGroup) {
    size_t size = std::min(kGroup, channels - first);
    for (size_t next = first + kGroup;
         prefetches && next < std::min(channels, first + 2 * kGroup); ++next)
      for (size_t bin = 0; bin < numBins; bin += 64 / sizeof(uint32_t))
        __builtin_prefetch(&all[next * kBins + bin], /*write=*/1);
    for (size_t at = first; at < values.pixels.size(); at += channels) {
      uint32_t bins[kGroup], weights[kGroup];
      for (size_t i = 0; i < size; ++i) {
        float value = values.pixels[at + i];
        bins[i] = getBin(first + i, value);
        weights[i] = isInWindow(value, tops[first + i]) ? values.step : 0;
      }
      for (size_t i = 0; i < size; ++i)
        addSaturating(all[bins[i]], weights[i]);
    }
  }
  for (auto [value, channel] :
       llvm::zip_equal(values.outliers, values.channels))
    count(channel, value, 1);
}

void ChannelHistograms::add(const float *values, AxisSplit split,
                            const ChannelSummary &summary) {
  raise(summary);
  thinOut(values, split, summary,
          [&](const ThinnedValues &some) { add(some); });
}

void ChannelHistograms::merge(const ChannelHistograms &other) {
  ownCounts();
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
    const uint32_t *bin = &(*counts)[channel * kBins + key % kWindow];
    if (bin[0] != 0)
      visit(inner, outer, bin[0]);
    if (bin[kWindow] != 0)
      visit(-outer, -inner, bin[kWindow]);
  }
}

void ChannelHistograms::write(ByteWriter &writer) const {
  for (uint32_t top : tops)
    writer.write(top);
  writer.writeSparse(ArrayRef(*counts));
}

ChannelHistograms ChannelHistograms::read(ByteReader &reader, size_t channels) {
  ChannelHistograms histograms(channels);
  for (size_t channel = 0; channel < channels; ++channel)
    histograms.raise(channel,
                     reader.read(getKey(std::numeric_limits<float>::max())));
  reader.readSparse(llvm::MutableArrayRef(*histograms.counts));
  return histograms;
}
