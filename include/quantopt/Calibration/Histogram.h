//===- Histogram.h - Counts of floats, keyed by their bits ------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CALIBRATION_HISTOGRAM_H
#define QUANTOPT_CALIBRATION_HISTOGRAM_H

#include "quantopt/Calibration/Bytes.h"
#include "quantopt/Calibration/Range.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include <array>
#include <vector>

namespace quantopt {

using BinVisitor =
    llvm::function_ref<void(double low, double high, uint64_t count)>;

/// Counts finite floats by sign, exponent and the top 7 bits of the mantissa,
/// so bins are at most 0.8% wide. It needs no range in advance and merges by
/// addition, so the order of the values cannot change it. Only the exponents
/// that occur take memory.
class Histogram {
public:
  static constexpr unsigned kKeyShift = 16;

  Histogram() { pageStarts.fill(kNoPage); }

  /// Counts the values other than zero.
  void add(llvm::ArrayRef<float> values) { addEach(values, 1); }
  void addEach(llvm::ArrayRef<float> values, uint64_t times);
  void add(float value, uint64_t times);
  void merge(const Histogram &other);

  /// Moves the counts outside of `range`, which holds zero, to its ends.
  void clip(Range range);

  /// Visits the occupied bins in increasing order.
  void forEachBin(BinVisitor visit) const;

  void write(ByteWriter &writer) const;
  static Histogram read(ByteReader &reader);

private:
  static constexpr size_t kBinsPerPage = 128;
  static constexpr size_t kNumPages = 512;
  static constexpr uint32_t kNoPage = UINT32_MAX;

  /// Returns the counts for one sign and exponent, which start as zeros.
  llvm::MutableArrayRef<uint64_t> getPage(uint32_t page);

  /// The position of each page within `counts`.
  std::array<uint32_t, kNumPages> pageStarts;
  std::vector<uint64_t> counts;
};

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_HISTOGRAM_H
