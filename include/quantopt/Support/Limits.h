//===- Limits.h - Bounds on what input may ask for --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_LIMITS_H
#define QUANTOPT_SUPPORT_LIMITS_H

#include "quantopt/Support/Error.h"

#include <array>
#include <cstdint>

namespace quantopt {

struct TensorDesc;

/// docs/Guarantees.md explains each limit. Amounts of memory are in bytes.
enum class Limit : uint8_t {
  TensorSize,
  Rank,
  NestingDepth,
  Nodes,
  LoopTrips,
  DecompressedSize,
  Memory,
};

/// Users cannot raise the nesting limit above this, since each level takes
/// stack space in every pass.
inline constexpr int64_t kMaxNestingDepth = 256;

class Limits {
public:
  Limits();

  /// Reads "name=value,name=value". Other limits keep their defaults.
  static Expected<Limits> parse(StringRef text);

  int64_t get(Limit limit) const { return values[static_cast<size_t>(limit)]; }

private:
  std::array<int64_t, static_cast<size_t>(Limit::Memory) + 1> values{};
};

// These functions apply the current job's limits. Their errors say how to raise
// the limit.

Error checkLimit(Limit limit, int64_t amount);

/// Checks the rank and the size of a tensor. Dynamic extents count as 1.
Error checkLimits(const TensorDesc &desc);

/// Refuses a text whose brackets nest so deeply that a recursive parser would
/// exhaust the stack. `comment` is the marker that starts a line comment.
Error checkBracketDepth(StringRef text, StringRef comment);

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_LIMITS_H
