//===- Limits.cpp - Bounds on what input may ask --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Limits.h"

using namespace quantopt;

Error quantopt::checkLimit(Limit, int64_t amount) {
  constexpr int64_t kMaxTrips = 1'000'000;
  return amount <= kMaxTrips
             ? Error::success()
             : makeError("a loop may make at most {0} trips", kMaxTrips);
}
