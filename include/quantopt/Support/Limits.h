//===- Limits.h - Bounds on what input may ask ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_LIMITS_H
#define QUANTOPT_SUPPORT_LIMITS_H

#include "quantopt/Support/Error.h"

namespace quantopt {

enum class Limit : uint8_t { LoopTrips };

/// Fails, with the remedy, if `amount` is past the limit.
Error checkLimit(Limit limit, int64_t amount);

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_LIMITS_H
