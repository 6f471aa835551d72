//===- ExactSum.h - Sums that ignore order --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CALIBRATION_EXACTSUM_H
#define QUANTOPT_CALIBRATION_EXACTSUM_H

#include "quantopt/Calibration/Bytes.h"

#include <array>

namespace quantopt {

/// The exact sum of finite floats, as a fixed-point number that spans the whole
/// f32 range and leaves room for 2^42 terms.
class ExactSum {
public:
  void add(float value);
  void merge(const ExactSum &other);
  double get() const;

  void write(ByteWriter &writer) const;
  static ExactSum read(ByteReader &reader);

  bool operator==(const ExactSum &) const = default;

private:
  void negate();

  /// The sum in two's complement, lowest limb first, in units of 2^-149.
  std::array<uint64_t, 5> limbs = {};
};

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_EXACTSUM_H
