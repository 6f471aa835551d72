//===- LookupTable.h - A function as a table of integers ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CALIBRATION_LOOKUPTABLE_H
#define QUANTOPT_CALIBRATION_LOOKUPTABLE_H

#include "quantopt/Support/QuantParams.h"

#include <functional>

namespace quantopt {

using ScalarFunction = std::function<double(double)>;

/// Maps stored integers to stored integers, as `net.table` does.
struct LookupTable {
  /// Both are per tensor. Their types both take 8 bits, or both 16.
  QuantParams input, output;
  /// `kTableSize8` values, or `kTableSize16` to interpolate between.
  std::vector<int32_t> entries;

  static LookupTable create(const ScalarFunction &function, QuantParams input,
                            QuantParams output);

  int32_t lookUp(int64_t stored) const;
};

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_LOOKUPTABLE_H
