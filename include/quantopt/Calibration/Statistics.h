//===- Statistics.h - What calibration remembers --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CALIBRATION_STATISTICS_H
#define QUANTOPT_CALIBRATION_STATISTICS_H

#include "quantopt/Calibration/ChannelHistograms.h"
#include "quantopt/Calibration/ExactSum.h"
#include "quantopt/Calibration/Histogram.h"
#include "quantopt/Calibration/Range.h"
#include "quantopt/Support/Tensor.h"

namespace quantopt {

/// The extremes and moments of the finite values of one channel.
struct ChannelStatistics {
  Range range;
  uint64_t count = 0;
  ExactSum sum;
  ExactSum sumOfSquares;
  /// Of each sample's largest magnitude.
  ExactSum sumOfPeaks;

  void merge(const ChannelStatistics &other);
  double getMean() const;
  double getMeanSquare() const;
};

/// How `TensorStatistics` tells a tensor's channels apart.
struct ChannelLayout {
  /// Unset: the whole tensor is one channel.
  std::optional<size_t> axis;
  size_t count = 1;
  /// Needed to rescale the channels later, or to clip each on its own.
  bool hasHistograms = false;

  bool operator==(const ChannelLayout &) const = default;
};

/// A summary of all values that one tensor took, whose size does not grow with
/// their number. Every calibration method is a function of it. Neither the
/// order of the samples nor how they are split and merged changes a bit.
class TensorStatistics {
public:
  /// How much `add` gathers. Each includes those before it, and the histograms
  /// that it leaves out stay empty.
  enum class Detail : uint8_t { Totals, Histogram, ChannelHistograms };

  explicit TensorStatistics(ChannelLayout layout = {});

  /// Adds one sample of the tensor. Non-finite values are counted, and
  /// otherwise left out.
  Error add(const Tensor &tensor);
  Error add(const Tensor &tensor, Detail detail);
  /// Adds the samples that `other` has seen of the same tensor.
  Error merge(const TensorStatistics &other);
  /// Adds the values of another tensor, and forgets about channels.
  void pool(const TensorStatistics &other);

  /// Those of any tensor with the same elements. They still merge exactly.
  TensorStatistics withoutChannels() const;

  /// What the statistics would be had each channel been multiplied by its
  /// positive factor, to the resolution of the channel histograms, which it
  /// needs and drops.
  TensorStatistics rescale(ArrayRef<float> factors) const;
  /// Moves the values outside `range`, which holds zero, to its ends. The means
  /// and mean squares stay.
  void clip(Range range);
  /// The statistics of one channel alone. Needs the channel histograms.
  TensorStatistics extractChannel(size_t channel) const;

  const ChannelLayout &getLayout() const { return layout; }
  ArrayRef<ChannelStatistics> getChannels() const { return channels; }
  /// All channels together.
  ChannelStatistics getTotal() const;
  Range getRange() const;
  /// The means of each sample's minimum and maximum.
  Range getMeanExtremes() const;
  /// The mean of each sample's largest magnitude in a channel, as gathered:
  /// pooled and rescaled statistics do not keep it.
  double getMeanPeak(size_t channel) const;
  /// Holds the finite values but the zeros. In a large tensor the tails are
  /// counted exactly, and the rest is estimated from every few values.
  const Histogram &getHistogram() const { return histogram; }
  uint64_t getNumNonFinite() const { return numNonFinite; }
  uint64_t getNumSamples() const { return numSamples; }

  std::string serialize() const;
  static Expected<TensorStatistics> deserialize(StringRef bytes);

private:
  void addToHistograms(ArrayRef<float> values, AxisSplit split,
                       const ChannelSummary &summary, bool byChannel);
  void addScaledChannels(const TensorStatistics &source, size_t first,
                         ArrayRef<float> factors);
  void setMeanExtremes(Range extremes);
  void scaleExtremesOf(const TensorStatistics &source);
  void mergeWholeTensor(const TensorStatistics &other);

  ChannelLayout layout;
  std::vector<ChannelStatistics> channels;
  Histogram histogram;
  std::optional<ChannelHistograms> channelHistograms;
  uint64_t numNonFinite = 0;
  /// Samples that had a finite value.
  uint64_t numSamples = 0;
  ExactSum sumOfMins;
  ExactSum sumOfMaxes;
};

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_STATISTICS_H
