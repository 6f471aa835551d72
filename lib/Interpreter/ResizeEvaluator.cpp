//===- ResizeEvaluator.cpp - Resampling, one axis at a time ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Evaluators.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Kernels/Resample.h"

#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

namespace {

struct ResizeAxis {
  int64_t input;
  int64_t output;
  float factor;

  /// Where output `index` lies on the input axis. ONNX Runtime computes this in
  /// f32, which decides the ties of `nearest`.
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

static Shape getNearestIndices(ResizeOp op, const ResizeAxis &axis) {
  Shape indices;
  for (int64_t i = 0; i < axis.output; ++i)
    indices.push_back(axis.clamp(roundCoordinate(
        axis.locate(i, op.getCoordinates()), op.getRounding())));
  return indices;
}

/// Keys' cubic convolution kernel, at a distance of up to 2.
static float getCubicWeight(float distance, float a) {
  if (distance <= 1)
    return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return a * (((distance - 5) * distance + 8) * distance - 4);
}

static BlendTable getBlendTable(ResizeOp op, const ResizeAxis &axis) {
  bool isCubic = op.getMode() == ResizeMode::Cubic;
  float coefficient = op.getCubicCoefficient().convertToFloat();
  BlendTable table{.width = isCubic ? 4U : 2U};
  for (int64_t i = 0; i < axis.output; ++i) {
    float x = axis.locate(i, op.getCoordinates());
    float tap = std::floor(x) - (isCubic ? 1.0F : 0.0F);
    float total = 0;
    for (size_t k = 0; k < table.width; ++k, ++tap) {
      float distance = std::abs(x - tap);
      float weight =
          isCubic ? getCubicWeight(distance, coefficient) : 1 - distance;
      if (op.getExcludeOutside() &&
          axis.clamp(tap) != static_cast<int64_t>(tap))
        weight = 0;
      table.indices.push_back(axis.clamp(tap));
      table.weights.push_back(weight);
      total += weight;
    }
    if (op.getExcludeOutside())
      for (float &weight :
           MutableArrayRef(table.weights).take_back(table.width))
        weight /= total;
  }
  return table;
}

static Error planResize(ResizeOp op, PlanBuilder &builder) {
  Shape from = builder.getShape(op.getInput());
  Shape to = builder.getShape(op);
  if (getNumElements(from) == 0)
    return makeError("cannot enlarge an empty input");
  std::vector<float> factors;
  if (isF32Tensor(op.getTarget()))
    factors = builder.getConstant(op.getTarget()).toVector<float>();

  bool isNearest = op.getMode() == ResizeMode::Nearest;
  Slot slot = isNearest ? builder.getStored(op.getInput())
                        : builder.getReal(op.getInput());
  // Inner axes go first, so that the larger steps copy long rows.
  for (size_t i = from.size(); i-- > 0;) {
    ResizeAxis axis{from[i], to[i],
                    factors.empty() ? static_cast<float>(to[i]) /
                                          static_cast<float>(from[i])
                                    : factors[i]};
    if (axis.factor == 1)
      continue;
    if (isNearest) {
      slot = addGather(builder, slot, i, getNearestIndices(op, axis));
      continue;
    }
    TensorDesc desc = builder.describe(slot);
    desc.shape[i] = to[i];
    slot = builder.addMap(slot, desc,
                          [i, table = getBlendTable(op, axis)](
                              const Tensor &in, const Tensor &out) {
                            blendAlong(in, i, table, out);
                          });
  }
  if (isNearest)
    builder.setStored(op, slot);
  else
    builder.setReal(op, slot);
  return Error::success();
}

void quantopt::attachResizeEvaluator(MLIRContext &context) {
  attachEvaluator<planResize, ResizeOp>(context);
}
