//===- ChannelHistograms.h - Coarse counts by channel -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CALIBRATION_CHANNELHISTOGRAMS_H
#define QUANTOPT_CALIBRATION_CHANNELHISTOGRAMS_H

#include "quantopt/Calibration/Histogram.h"
#include "quantopt/Kernels/Scan.h"

#include <memory>

namespace quantopt {

struct ThinnedValues;

/// Counts each channel's values by sign, in bins that are at most 12.5% wide,
/// over the eight octaves below the channel's peak. Smaller values count as
/// zero. The order of the samples cannot change the counts.
class ChannelHistograms {
public:
  explicit ChannelHistograms(size_t channels)
      : tops(channels, kWindow),
        counts(std::make_shared<Counts>(channels * kBins)) {}

  /// Adds one sample of finite values. The tails are counted exactly, and the
  /// rest of a large tensor is subsampled.
  void add(const float *values, AxisSplit split, const ChannelSummary &summary);
  void merge(const ChannelHistograms &other);

  /// Moves the counts outside of `range`, which holds zero, to its ends.
  void clip(Range range);

  /// Visits the occupied bins, in no order.
  void forEachBin(size_t channel, BinVisitor visit) const;

  void write(ByteWriter &writer) const;
  static ChannelHistograms read(ByteReader &reader, size_t channels);

private:
  friend class TensorStatistics;

  using Counts = std::vector<uint32_t>;

  static constexpr unsigned kKeyShift = 20;
  static constexpr uint32_t kWindow = 64;
  static constexpr uint32_t kBins = 2 * kWindow;

  static uint32_t getKey(float value) {
    return std::bit_cast<uint32_t>(value) << 1 >> (kKeyShift + 1);
  }
  static uint32_t getBin(uint32_t channel, float value) {
    return channel * kBins + (std::bit_cast<uint32_t>(value) >> 31) * kWindow +
           getKey(value) % kWindow;
  }
  static bool isInWindow(float value, uint32_t top) {
    return getKey(value) + kWindow > top;
  }
  void raise(size_t channel, uint32_t top);
  void raise(const ChannelSummary &summary);
  /// Counts `values`, after `raise` has seen the summary of their sample.
  void add(const ThinnedValues &values);
  void count(size_t channel, float value, uint64_t times);
  /// Each change starts with this, which ends the sharing with any copy.
  void ownCounts();

  /// The key of each channel's last bin.
  std::vector<uint32_t> tops;
  /// The counts, indexed as `[channel][sign][key % kWindow]`. They saturate.
  /// Each trial copies all statistics and changes few, so copies share these.
  std::shared_ptr<Counts> counts;
};

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_CHANNELHISTOGRAMS_H
