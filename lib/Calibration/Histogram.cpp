//===- Histogram.cpp - Counts keyed on float bits -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/Histogram.h"

#include <algorithm>
#include <cmath>

using namespace quantopt;

static constexpr unsigned kPageShift = 23;
static constexpr uint32_t kNegativePages = 256;
static constexpr uint32_t kNonFiniteExponent = 255;

template <typename Count>
static void addSaturating(Count &count, uint64_t more) {
  count += std::min<uint64_t>(more, std::numeric_limits<Count>::max() - count);
}

template <typename Count>
static void increment(Count &count) {
  // No run is long enough to fill 64 bits.
  if constexpr (sizeof(Count) == 8)
    ++count;
  else
    count += count != std::numeric_limits<Count>::max();
}

template <unsigned Bits, typename Count>
LLVM_ATTRIBUTE_NOINLINE void
FloatHistogram<Bits, Count>::addPage(uint32_t page) {
  size_t pageSize = channels * kBinsPerPage;
  pageStarts[page] = counts.size() / pageSize;
  counts.reserve(counts.size() + pageSize);
  counts.resize(counts.size() + pageSize);
}

template <unsigned Bits, typename Count>
Count *FloatHistogram<Bits, Count>::getPage(uint32_t page) {
  if (pageStarts[page] == kNoPage) [[unlikely]]
    addPage(page);
  return counts.data() + pageStarts[page] * channels * kBinsPerPage;
}

template <unsigned Bits, typename Count>
Count &FloatHistogram<Bits, Count>::locate(uint32_t bits, size_t channel) {
  size_t bin = bits >> (kPageShift - Bits) & (kBinsPerPage - 1);
  return getPage(bits >> kPageShift)[channel * kBinsPerPage + bin];
}

template <unsigned Bits, typename Count>
void FloatHistogram<Bits, Count>::addRun(const uint32_t *bits, size_t size,
                                         size_t channel) {
  for (size_t i = 0; i < size; ++i)
    increment(locate(bits[i], channel));
}

template <unsigned Bits, typename Count>
void FloatHistogram<Bits, Count>::addAcrossChannels(const uint32_t *bits) {
  for (size_t channel = 0, end = channels; channel < end; ++channel)
    increment(locate(bits[channel], channel));
}

template <unsigned Bits, typename Count>
void FloatHistogram<Bits, Count>::add(float value, uint64_t times,
                                      size_t channel) {
  addSaturating(locate(std::bit_cast<uint32_t>(value), channel), times);
}

template <unsigned Bits, typename Count>
void FloatHistogram<Bits, Count>::merge(const FloatHistogram &other) {
  size_t pageSize = channels * kBinsPerPage;
  for (uint32_t page = 0; page < kNumPages; ++page) {
    if (other.pageStarts[page] == kNoPage)
      continue;
    Count *into = getPage(page);
    const Count *from = &other.counts[other.pageStarts[page] * pageSize];
    for (size_t i = 0; i < pageSize; ++i)
      addSaturating(into[i], from[i]);
  }
}

template <unsigned Bits, typename Count>
void FloatHistogram<Bits, Count>::forEachBin(
    size_t channel,
    llvm::function_ref<void(double, double, uint64_t)> visit) const {
  for (uint32_t rank = 0; rank < kNumPages; ++rank) {
    bool isNegative = rank < kNegativePages;
    uint32_t page = isNegative ? kNumPages - 1 - rank : rank - kNegativePages;
    if (pageStarts[page] == kNoPage)
      continue;
    const Count *bins =
        &counts[(pageStarts[page] * channels + channel) * kBinsPerPage];
    for (uint32_t i = 0; i < kBinsPerPage; ++i) {
      uint32_t bin = isNegative ? kBinsPerPage - 1 - i : i;
      if (bins[bin] == 0)
        continue;
      uint32_t first = (page << Bits | bin) << (kPageShift - Bits);
      double inner = std::bit_cast<float>(first);
      double outer =
          std::bit_cast<float>(first | ((1U << (kPageShift - Bits)) - 1));
      visit(std::min(inner, outer), std::max(inner, outer), bins[bin]);
    }
  }
}

template <unsigned Bits, typename Count>
void FloatHistogram<Bits, Count>::write(ByteWriter &writer) const {
  size_t pageSize = channels * kBinsPerPage;
  writer.write(counts.size() / pageSize);
  for (uint32_t page = 0; page < kNumPages; ++page) {
    if (pageStarts[page] == kNoPage)
      continue;
    writer.write(page);
    const Count *next = &counts[pageStarts[page] * pageSize];
    const Count *end = next + pageSize;
    // A zero is followed by the number of further zeros.
    while (next != end) {
      writer.write(*next);
      if (*next++ != 0)
        continue;
      const Count *start = next;
      next = std::find_if(start, end, [](Count count) { return count != 0; });
      writer.write(next - start);
    }
  }
}

template <unsigned Bits, typename Count>
FloatHistogram<Bits, Count>
FloatHistogram<Bits, Count>::read(ByteReader &reader, size_t channels) {
  FloatHistogram histogram(channels);
  size_t pageSize = channels * kBinsPerPage;
  size_t numPages = reader.read(kNumPages);
  histogram.counts.reserve(numPages * pageSize);
  for (; numPages > 0 && reader.isValid(); --numPages) {
    uint32_t page = reader.read(kNumPages - 1);
    reader.require(page % kNegativePages != kNonFiniteExponent);
    Count *bins = histogram.getPage(page);
    for (size_t i = 0; i < pageSize && reader.isValid(); ++i) {
      bins[i] = reader.read(std::numeric_limits<Count>::max());
      if (bins[i] == 0)
        i += reader.read(pageSize - 1 - i);
    }
  }
  return histogram;
}

template class quantopt::FloatHistogram<7, uint64_t>;
template class quantopt::FloatHistogram<3, uint32_t>;
