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

/// docs/Guarantees.md explains each. Amounts of memory are in bytes.
enum class Limit : uint8_t {
  TensorSize,
  Rank,
  NestingDepth,
  Nodes,
  LoopTrips,
  DecompressedSize,
  Memory,
};

/// No limit allows more, as each level takes stack in every pass.
inline constexpr int64_t kMaxNestingDepth = 256;

class Limits {
public:
  Limits();

  /// Reads "name=value,name=value". The others keep their defaults.
  static Expected<Limits> parse(StringRef text);

  int64_t get(Limit limit) const { return values[static_cast<size_t>(limit)]; }

private:
  std::array<int64_t, static_cast<size_t>(Limit::Memory) + 1> values{};
};

// These apply the limits of the current job, and fail with the remedy.

Error checkLimit(Limit limit, int64_t amount);

/// Of the rank and the size. Dynamic extents count as 1.
Error checkLimits(const TensorDesc &desc);

/// Spares recursive parsers a text whose brackets would exhaust the stack.
/// `comment` starts one that lasts to the end of the line.
Error checkBracketDepth(StringRef text, StringRef comment);

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_LIMITS_H
