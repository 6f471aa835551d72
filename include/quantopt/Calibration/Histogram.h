//===- Histogram.h - Counts keyed on float bits ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CALIBRATION_HISTOGRAM_H
#define QUANTOPT_CALIBRATION_HISTOGRAM_H

#include "quantopt/Calibration/Bytes.h"
#include "llvm/ADT/STLFunctionalExtras.h"

#include <array>
#include <limits>
#include <vector>

namespace quantopt {

/// Counts finite floats by sign, exponent and the top `MantissaBits`, for each
/// of some channels. It needs no range in advance and merges by addition, so
/// the order of the values cannot change it. Only the exponents that occur take
/// memory. Counts saturate.
template <unsigned MantissaBits, typename Count>
class FloatHistogram {
public:
  explicit FloatHistogram(size_t channels = 1) : channels(channels) {
    pageStarts.fill(kNoPage);
  }

  /// Counts the floats with these bits, which all belong to `channel`.
  void addRun(const uint32_t *bits, size_t size, size_t channel = 0);
  /// Counts one float for each channel.
  void addAcrossChannels(const uint32_t *bits);
  void add(float value, uint64_t times, size_t channel = 0);
  void merge(const FloatHistogram &other);

  /// Visits the occupied bins of a channel in increasing order.
  void
  forEachBin(size_t channel,
             llvm::function_ref<void(double low, double high, uint64_t count)>
                 visit) const;

  void write(ByteWriter &writer) const;
  static FloatHistogram read(ByteReader &reader, size_t channels);

private:
  static constexpr size_t kBinsPerPage = 1 << MantissaBits;
  static constexpr size_t kNumPages = 512;
  static constexpr uint32_t kNoPage = std::numeric_limits<uint32_t>::max();

  /// The counts for one sign and exponent, as `[channel][bin]`.
  Count *getPage(uint32_t page);
  void addPage(uint32_t page);
  Count &locate(uint32_t bits, size_t channel);

  size_t channels;
  /// The position of each page within `counts`, in pages.
  std::array<uint32_t, kNumPages> pageStarts;
  std::vector<Count> counts;
};

/// Bins are at most 0.8% wide.
using Histogram = FloatHistogram<7, uint64_t>;
/// Bins are at most 12.5% wide.
using ChannelHistograms = FloatHistogram<3, uint32_t>;

extern template class FloatHistogram<7, uint64_t>;
extern template class FloatHistogram<3, uint32_t>;

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_HISTOGRAM_H
