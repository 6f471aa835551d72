//===- Shape.h - Extents of a tensor --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_SHAPE_H
#define QUANTOPT_SUPPORT_SHAPE_H

#include "quantopt/Support/Error.h"

#include <cstdint>
#include <limits>
#include <optional>

namespace quantopt {

using Shape = SmallVector<int64_t, 6>;
using ShapeRef = ArrayRef<int64_t>;

/// An extent that is known only at run time. Equals `ShapedType::kDynamic`.
inline constexpr int64_t kDynamic = std::numeric_limits<int64_t>::min();

/// Keeps all index and byte arithmetic far from overflow.
inline constexpr int64_t kMaxElements = int64_t(1) << 40;

inline bool isDynamic(int64_t extent) { return extent == kDynamic; }
bool isStatic(ShapeRef shape);

/// Whether the two extents can be equal at run time.
inline bool areCompatible(int64_t a, int64_t b) {
  return a == b || isDynamic(a) || isDynamic(b);
}
bool areCompatible(ShapeRef a, ShapeRef b);

/// Returns the product of the extents, or `kDynamic`. The product saturates.
int64_t getNumElements(ShapeRef shape);

/// Refuses negative extents and more than `kMaxElements` elements.
Error checkShape(ShapeRef shape);

/// Returns the NumPy broadcast of two shapes.
Expected<Shape> broadcastShapes(ShapeRef a, ShapeRef b);

/// Prepends extents of 1 until `shape` has `rank`.
Shape expandToRank(ShapeRef shape, size_t rank);

/// Formats as "1x3x?x?", or "scalar".
std::string formatShape(ShapeRef shape);

/// Reads what `formatShape` writes.
std::optional<Shape> parseShape(StringRef text);

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_SHAPE_H
