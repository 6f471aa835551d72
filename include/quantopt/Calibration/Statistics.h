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
  /// The sum of each sample's largest magnitude.
  ExactSum sumOfPeaks;

  void merge(const ChannelStatistics &other);
  double getMean() const;
  double getMeanSquare() const;
};

/// Says how `TensorStatistics` splits a tensor into channels.
struct ChannelLayout {
  /// If there is no axis, the whole tensor is one channel.
  std::optional<size_t> axis;
  size_t count = 1;
  /// Whether each channel has a histogram, which is needed to rescale the
  /// channels later or to clip each on its own.
  bool hasHistograms = false;

  bool operator==(const ChannelLayout &) const = default;
};

/// A summary of all values that one tensor took, whose size does not grow with
/// their number. Every calibration method is a function of it. Neither the
/// order of the samples nor how they are split and merged changes a bit.
class TensorStatistics {
public:
  /// Says how much `add` gathers. Each level includes the earlier levels, and
  /// the histograms that a level leaves out stay empty.
  enum class Detail : uint8_t { Totals, Histogram, ChannelHistograms };

  explicit TensorStatistics(ChannelLayout layout = {});

  /// Adds one sample of the tensor. Non-finite values are counted, and
  /// otherwise left out.
  Error add(const Tensor &tensor, Detail detail = Detail::ChannelHistograms);
  /// Adds the samples that `other` has seen of the same tensor.
  Error merge(const TensorStatistics &other);
  /// Adds the values of another tensor, and forgets about channels.
  void pool(const TensorStatistics &other);

  /// Returns the statistics with all channels joined, which are valid for any
  /// tensor with the same elements. They still merge exactly.
  TensorStatistics withoutChannels() const;

  /// Returns the statistics as if each channel had been multiplied by its
  /// positive factor. This needs the channel histograms, and is only as fine as
  /// they are. The result has none.
  TensorStatistics rescale(ArrayRef<float> factors) const;
  /// Moves the values outside `range`, which holds zero, to its ends. The means
  /// and mean squares stay.
  void clip(Range range);
  /// Returns the statistics of one channel. This needs the channel histograms.
  TensorStatistics extractChannel(size_t channel) const;

  const ChannelLayout &getLayout() const { return layout; }
  ArrayRef<ChannelStatistics> getChannels() const { return channels; }
  /// Returns the statistics of all channels together.
  ChannelStatistics getTotal() const;
  Range getRange() const;
  /// Returns the means of each sample's minimum and maximum.
  Range getMeanExtremes() const;
  /// Returns the mean of each sample's largest magnitude in a channel. The
  /// value is not valid after `pool` or `rescale`.
  double getMeanPeak(size_t channel) const;
  /// Returns the histogram of the finite values other than zero. In a large
  /// tensor the tails are counted exactly, and the rest is subsampled.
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
  /// The number of samples that had a finite value.
  uint64_t numSamples = 0;
  ExactSum sumOfMins;
  ExactSum sumOfMaxes;
};

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_STATISTICS_H
