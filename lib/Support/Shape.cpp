//===- Shape.cpp - Extents of a tensor ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Shape.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace quantopt;

bool quantopt::isStatic(ShapeRef shape) {
  return llvm::none_of(shape, isDynamic);
}

bool quantopt::areCompatible(ShapeRef a, ShapeRef b) {
  return std::ranges::equal(
      a, b, [](int64_t x, int64_t y) { return areCompatible(x, y); });
}

int64_t quantopt::getNumElements(ShapeRef shape) {
  if (llvm::is_contained(shape, 0))
    return 0;
  if (!isStatic(shape))
    return kDynamic;
  int64_t count = 1;
  for (int64_t extent : shape)
    if (llvm::MulOverflow(count, extent, count))
      return std::numeric_limits<int64_t>::max();
  return count;
}

Error quantopt::checkShape(ShapeRef shape) {
  Shape known;
  for (int64_t extent : shape) {
    if (extent < 0 && !isDynamic(extent))
      return makeError("shape {0} has a negative extent", formatShape(shape));
    known.push_back(std::max<int64_t>(extent, 1));
  }
  if (getNumElements(known) > kMaxElements)
    return makeError("shape {0} has more than 2^40 elements",
                     formatShape(shape));
  return Error::success();
}

Expected<Shape> quantopt::broadcastShapes(ShapeRef a, ShapeRef b) {
  size_t rank = std::max(a.size(), b.size());
  Shape result = expandToRank(a, rank);
  for (auto [extent, other] : llvm::zip(result, expandToRank(b, rank))) {
    if (other == 1)
      continue;
    if (extent == 1 || isDynamic(extent))
      extent = other;
    else if (!areCompatible(extent, other))
      return makeError("shapes {0} and {1} do not broadcast", formatShape(a),
                       formatShape(b));
  }
  return result;
}

Shape quantopt::expandToRank(ShapeRef shape, size_t rank) {
  Shape result(rank - shape.size(), 1);
  llvm::append_range(result, shape);
  return result;
}

std::string quantopt::formatShape(ShapeRef shape) {
  if (shape.empty())
    return "scalar";
  auto format = [](int64_t extent) {
    return isDynamic(extent) ? "?" : std::to_string(extent);
  };
  return llvm::join(llvm::map_range(shape, format), "x");
}

std::optional<Shape> quantopt::parseShape(StringRef text) {
  Shape shape;
  if (text == "scalar")
    return shape;
  for (StringRef part : llvm::split(text, 'x')) {
    int64_t extent = kDynamic;
    if (part != "?" && (part.getAsInteger(10, extent) || extent < 0))
      return std::nullopt;
    shape.push_back(extent);
  }
  return shape;
}
