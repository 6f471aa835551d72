//===- Resampling.cpp - Where resizes and pads read from ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"

#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

namespace {

struct ResizeAxis {
  int64_t input;
  int64_t output;
  float factor;

  /// Returns where output `index` lies on the input axis. ONNX Runtime computes
  /// this in f32, which decides the ties of `nearest`.
  float locate(int64_t index, Coordinates coordinates) const {
    auto x = static_cast<float>(index);
    auto from = static_cast<float>(input);
    auto to = static_cast<float>(output);
    float halfPixel = (x + 0.5F) / factor - 0.5F;
    switch (coordinates) {
    case Coordinates::HalfPixel:
      return halfPixel;
    case Coordinates::HalfPixelSymmetric:
      return from / 2 * (1 - to / (factor * from)) + halfPixel;
    case Coordinates::PytorchHalfPixel:
      return output > 1 ? halfPixel : 0;
    case Coordinates::AlignCorners:
      return output > 1 ? x * (from - 1) / (to - 1) : 0;
    case Coordinates::Asymmetric:
      return x / factor;
    case Coordinates::TfHalfPixelForNn:
      return (x + 0.5F) / factor;
    }
    llvm_unreachable("unknown coordinate mapping");
  }

  int64_t clamp(float index) const {
    return std::clamp<int64_t>(static_cast<int64_t>(index), 0, input - 1);
  }
};

} // namespace

static float roundCoordinate(float x, NearestMode mode) {
  switch (mode) {
  case NearestMode::RoundPreferFloor:
    return std::ceil(x - 0.5F);
  case NearestMode::RoundPreferCeil:
    return std::floor(x + 0.5F);
  case NearestMode::Floor:
    return std::floor(x);
  case NearestMode::Ceil:
    return std::ceil(x);
  }
  llvm_unreachable("unknown rounding");
}

static BlendTable getNearestTable(ResizeOp op, const ResizeAxis &axis) {
  BlendTable table{.weights = std::vector<float>(axis.output, 1)};
  for (int64_t i = 0; i < axis.output; ++i)
    table.indices.push_back(axis.clamp(roundCoordinate(
        axis.locate(i, op.getCoordinates()), op.getRounding())));
  return table;
}

static BlendTable getBlendTable(ResizeOp op, const ResizeAxis &axis) {
  bool isCubic = op.getMode() == ResizeMode::Cubic;
  float coefficient = op.getCubicCoefficient().convertToFloat();
  // Antialiasing widens the filter as much as the axis shrinks.
  float sharpness = op.getAntialias() ? std::min(axis.factor, 1.0F) : 1;
  float reach = std::ceil((isCubic ? 2.0F : 1.0F) / sharpness);
  BlendTable table{.width = 2 * static_cast<size_t>(reach)};
  for (int64_t i = 0; i < axis.output; ++i) {
    float x = axis.locate(i, op.getCoordinates());
    float tap = std::floor(x) + 1 - reach;
    float total = 0;
    for (size_t k = 0; k < table.width; ++k, ++tap) {
      float distance = std::abs(x - tap) * sharpness;
      float weight = isCubic ? getCubicWeight(distance, coefficient)
                             : std::max(1 - distance, 0.0F);
      if (op.getExcludeOutside() &&
          axis.clamp(tap) != static_cast<int64_t>(tap))
        weight = 0;
      table.indices.push_back(axis.clamp(tap));
      table.weights.push_back(weight);
      total += weight;
    }
    if (op.getExcludeOutside() || op.getAntialias())
      for (float &weight :
           MutableArrayRef(table.weights).take_back(table.width))
        weight /= total;
  }
  return table;
}

SmallVector<std::pair<size_t, BlendTable>>
ResizeOp::getTables(const ShapeQuery &query) {
  Shape from = query.getShape(getInput());
  Shape to = query.getShape(getResult());
  std::vector<float> factors;
  if (isF32Tensor(getTarget()))
    factors = query.getConstant(getTarget()).toVector<float>();
  SmallVector<std::pair<size_t, BlendTable>> tables;
  // Inner axes go first, so that the larger steps copy long rows.
  for (size_t i = from.size(); i-- > 0;) {
    ResizeAxis axis{from[i], to[i],
                    factors.empty() ? static_cast<float>(to[i]) /
                                          static_cast<float>(from[i])
                                    : factors[i]};
    if (axis.factor != 1)
      tables.emplace_back(i, getMode() == ResizeMode::Nearest
                                 ? getNearestTable(*this, axis)
                                 : getBlendTable(*this, axis));
  }
  return tables;
}

/// Returns the index that position `index`, which may lie outside
/// `[0, extent)`, reads from.
static int64_t getPadSource(int64_t index, int64_t extent, PadMode mode) {
  if (index >= 0 && index < extent)
    return index;
  switch (mode) {
  case PadMode::Constant:
    return kFillIndex;
  case PadMode::Edge:
    return std::clamp<int64_t>(index, 0, extent - 1);
  case PadMode::Wrap:
    return llvm::mod(index, extent);
  case PadMode::Reflect:
    int64_t period = std::max<int64_t>(2 * (extent - 1), 1);
    index = llvm::mod(index, period);
    return std::min(index, period - index);
  }
  llvm_unreachable("unknown pad mode");
}

Shape PadOp::getSources(size_t axis, ShapeRef inputShape, ShapeRef pads) {
  int64_t before = pads[axis];
  int64_t after = pads[axis + inputShape.size()];
  // Cropping comes first, so the padding mirrors only what is kept.
  int64_t cropped = std::max<int64_t>(-before, 0);
  int64_t kept = inputShape[axis] - cropped - std::max<int64_t>(-after, 0);
  Shape indices;
  for (int64_t i = 0; i < before + inputShape[axis] + after; ++i) {
    int64_t source = getPadSource(i - before - cropped, kept, getMode());
    indices.push_back(source == kFillIndex ? source : source + cropped);
  }
  return indices;
}
