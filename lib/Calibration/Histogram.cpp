//===- Histogram.cpp - Counts of floats, keyed by their bits --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/Histogram.h"
#include "quantopt/Kernels/Scan.h"

using namespace quantopt;

static constexpr unsigned kPageShift = 23;
static constexpr uint32_t kNegativePages = 256;
static constexpr uint32_t kNonFiniteExponent = 255;

llvm::MutableArrayRef<uint64_t> Histogram::getPage(uint32_t page) {
  if (pageStarts[page] == kNoPage) {
    pageStarts[page] = counts.size();
    counts.reserve(counts.size() + kBinsPerPage);
    counts.resize(counts.size() + kBinsPerPage);
  }
  return {&counts[pageStarts[page]], kBinsPerPage};
}

void Histogram::addEach(ArrayRef<float> values, uint64_t times) {
  // Half of a ReLU's values are zero, and counting them in one bin would chain
  // each increment to the last. So the zeros are filtered out in chunks.
  constexpr size_t kChunk = 1024;
  uint32_t packed[kChunk + kPackSlack];
  uint64_t *all = counts.data();
  // The other tensors have pushed the bins out of the cache, and fetching them
  // in order is much faster than as they are met.
  if (values.size() >= counts.size() / 4)
    for (size_t at = 0; at < counts.size(); at += 64 / sizeof(uint64_t))
      __builtin_prefetch(all + at, /*write=*/1);
  for (size_t at = 0; at < values.size(); at += kChunk) {
    size_t count =
        packNonZero(&values[at], std::min(kChunk, values.size() - at), packed);
#pragma GCC unroll 4
    for (uint32_t bits : ArrayRef(packed, count)) {
      if (pageStarts[bits >> kPageShift] == kNoPage) [[unlikely]] {
        std::ignore = getPage(bits >> kPageShift);
        all = counts.data();
      }
      all[pageStarts[bits >> kPageShift] +
          (bits >> kKeyShift) % kBinsPerPage] += times;
    }
  }
}

void Histogram::add(float value, uint64_t times) {
  auto bits = std::bit_cast<uint32_t>(value);
  getPage(bits >> kPageShift)[(bits >> kKeyShift) % kBinsPerPage] += times;
}

void Histogram::merge(const Histogram &other) {
  for (uint32_t page = 0; page < kNumPages; ++page)
    if (other.pageStarts[page] != kNoPage)
      for (auto [bin, count] : llvm::enumerate(getPage(page)))
        count += other.counts[other.pageStarts[page] + bin];
}

void Histogram::clip(Range range) {
  Histogram clipped;
  forEachBin([&](double low, double, uint64_t count) {
    if (float value = std::clamp(static_cast<float>(low), range.min, range.max);
        value != 0)
      clipped.add(value, count);
  });
  *this = std::move(clipped);
}

void Histogram::forEachBin(BinVisitor visit) const {
  for (uint32_t rank = 0; rank < kNumPages; ++rank) {
    bool isNegative = rank < kNegativePages;
    uint32_t page = isNegative ? kNumPages - 1 - rank : rank - kNegativePages;
    for (uint32_t i = 0; i < kBinsPerPage && pageStarts[page] != kNoPage; ++i) {
      uint32_t bin = isNegative ? kBinsPerPage - 1 - i : i;
      uint32_t first = page << kPageShift | bin << kKeyShift;
      double inner = std::bit_cast<float>(first);
      double outer = std::bit_cast<float>(first | ((1U << kKeyShift) - 1));
      if (uint64_t count = counts[pageStarts[page] + bin])
        visit(std::min(inner, outer), std::max(inner, outer), count);
    }
  }
}

void Histogram::write(ByteWriter &writer) const {
  writer.write(counts.size() / kBinsPerPage);
  for (uint32_t page = 0; page < kNumPages; ++page) {
    if (pageStarts[page] == kNoPage)
      continue;
    writer.write(page);
    writer.writeSparse(ArrayRef(counts).slice(pageStarts[page], kBinsPerPage));
  }
}

Histogram Histogram::read(ByteReader &reader) {
  Histogram histogram;
  for (size_t left = reader.read(kNumPages); left > 0 && reader.isValid();
       --left) {
    uint32_t page = reader.read(kNumPages - 1);
    reader.require(page % kNegativePages != kNonFiniteExponent);
    reader.readSparse(histogram.getPage(page));
  }
  return histogram;
}
