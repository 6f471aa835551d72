//===- IndexEvaluators.cpp - Ops that compare, search and index -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Evaluators.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Kernels/Indexing.h"
#include "quantopt/Kernels/Resample.h"

#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using Operands = ArrayRef<Tensor>;

static Error compute(CompareOp op, Operands in, const Tensor &out) {
  applyCompare(static_cast<Comparison>(op.getPredicate()), in[0], in[1], out);
  return Error::success();
}

static Error compute(RangeOp, Operands in, const Tensor &out) {
  dispatch(out.getElementType(), [&]<typename T>(T) {
    using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
    for (auto [index, value] : llvm::enumerate(out.getValues<T>()))
      value = static_cast<T>(Wide(*in[0].getData<T>()) +
                             Wide(index) * Wide(*in[2].getData<T>()));
  });
  return Error::success();
}

static Error compute(CumSumOp op, Operands in, const Tensor &out) {
  applyCumSum(in[0], op.getAxis(), op.getExclusive(), op.getReverse(), out);
  return Error::success();
}

static Error compute(ArgMaxOp op, Operands in, const Tensor &out) {
  findTop(in[0], op.getAxis(), op.getSmallest(), op.getLast(), out);
  return Error::success();
}

static Error compute(TopKOp op, Operands in, const Tensor &out) {
  findTop(in[0], op.getAxis(), op.getSmallest(), /*prefersLast=*/false, out);
  return Error::success();
}

static Error gather(Expected<Slices> slices, Operands in, const Tensor &out) {
  if (slices)
    gatherSlices(in[0], *slices, out);
  return slices.takeError();
}

static Error scatter(Expected<Slices> slices, std::optional<ReduceKind> kind,
                     Operands in, const Tensor &out) {
  // `ReduceKind` indexes this table. The verifier rules the mean out.
  static constexpr BinaryKind kKinds[] = {BinaryKind::Add, BinaryKind::Add,
                                          BinaryKind::Min, BinaryKind::Max,
                                          BinaryKind::Mul};
  convertLayout(in[0], out);
  if (slices)
    scatterSlices(in[2], *slices,
                  kind ? std::optional(kKinds[static_cast<size_t>(*kind)])
                       : std::nullopt,
                  out);
  return slices.takeError();
}

static Error compute(GatherElementsOp op, Operands in, const Tensor &out) {
  return gather(locateElements(in[0].getShape(), in[1], op.getAxis()), in, out);
}

static Error compute(GatherNDOp op, Operands in, const Tensor &out) {
  return gather(locateSlices(in[0].getShape(), in[1], op.getBatchAxes()), in,
                out);
}

static Error compute(ScatterElementsOp op, Operands in, const Tensor &out) {
  return scatter(locateElements(in[0].getShape(), in[1], op.getAxis()),
                 op.getReduction(), in, out);
}

static Error compute(ScatterNDOp op, Operands in, const Tensor &out) {
  return scatter(locateSlices(in[0].getShape(), in[1], 0), op.getReduction(),
                 in, out);
}

using Taps = SmallVector<std::pair<int64_t, float>, 8>;

/// Returns the pixels along one axis that a coordinate reads, with their
/// weights.
static Taps getTaps(GridSampleOp op, float coordinate, int64_t extent) {
  auto last = static_cast<float>(extent - 1);
  float low = op.getAlignCorners() ? 0 : -0.5F;
  float width = last - 2 * low;
  auto moveInside = [&](float x) {
    if (op.getPadding() == PadMode::Reflect)
      x = width == 0 ? 0 : low + std::abs(std::remainder(x - low, 2 * width));
    return op.getPadding() == PadMode::Constant ? x : std::clamp(x, 0.0F, last);
  };
  float x = low + (coordinate + 1) / 2 * width;
  if (!std::isfinite(x))
    return {};
  bool isCubic = op.getMode() == ResizeMode::Cubic;
  if (!isCubic)
    x = moveInside(x);
  Taps taps;
  auto add = [&](float tap, float weight) {
    if (tap = moveInside(tap); tap >= 0 && tap <= last)
      taps.emplace_back(std::lround(tap), weight);
  };
  if (op.getMode() == ResizeMode::Nearest)
    add(std::nearbyint(x), 1);
  else
    for (int step = isCubic ? -1 : 0; step <= (isCubic ? 2 : 1); ++step) {
      float tap = std::floor(x) + static_cast<float>(step);
      add(tap, isCubic ? getCubicWeight(std::abs(x - tap), -0.75F)
                       : 1 - std::abs(x - tap));
    }
  return taps;
}

static Error compute(GridSampleOp op, Operands in, const Tensor &out) {
  ShapeRef extents = in[0].getShape().drop_front(2);
  int64_t channels = in[0].getShape()[1];
  int64_t pixels = getNumElements(extents);
  int64_t points = getNumElements(out.getShape().drop_front(2));
  std::vector<float> input = in[0].toVector<float>();
  std::vector<float> grid = in[1].toVector<float>();
  Tensor result(out.getDesc().with(ElementType::F32));
  for (int64_t point = 0; point < out.getShape()[0] * points; ++point) {
    Taps taps{{0, 1}};
    for (auto [axis, extent] : llvm::enumerate(extents)) {
      Taps outer = std::exchange(taps, {});
      for (auto [index, weight] :
           getTaps(op, grid[(point + 1) * extents.size() - 1 - axis], extent))
        for (auto [pixel, factor] : outer)
          taps.emplace_back(pixel * extent + index, factor * weight);
    }
    for (int64_t plane = point / points * channels, end = plane + channels;
         plane < end; ++plane) {
      float &sum = result.getData<float>()[plane * points + point % points] = 0;
      for (auto [pixel, weight] : taps)
        sum += weight * input[plane * pixels + pixel];
    }
  }
  convertElements(result, out);
  return Error::success();
}

/// Plans `compute` on the stored, row-major operands.
template <typename Op>
static Error planLoop(Op op, PlanBuilder &builder) {
  auto reads = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return builder.convert(builder.getStored(operand), Layout::RowMajor);
  });
  Slot result =
      builder.addTensor({getStorageType(op.getType()), builder.getShape(op)});
  builder.addStep(reads, result, [=](Frame frame) {
    return compute(op, frame.read(reads), frame[result]);
  });
  builder.setStored(op, result);
  return Error::success();
}

static Error planSelect(SelectOp op, PlanBuilder &builder) {
  ElementType type = isQuantized(op.getType()) ? ElementType::F32
                                               : getStorageType(op.getType());
  std::array reads{builder.getStored(op.getCondition()),
                   builder.getReal(op.getChosen(), type),
                   builder.getReal(op.getOtherwise(), type)};
  Slot result = builder.addElementwise(reads, {type, builder.getShape(op)},
                                       [](Operands in, const Tensor &out) {
                                         applySelect(in[0], in[1], in[2], out);
                                         return Error::success();
                                       });
  builder.setReal(op, result);
  return Error::success();
}

static Error planNonZero(NonZeroOp op, PlanBuilder &builder) {
  return builder.addOpaqueStep([](Operands in, const RunContext &) {
    return Results{findNonZero(in[0])};
  });
}

static Error planSuppression(NonMaxSuppressionOp op, PlanBuilder &builder) {
  return builder.addOpaqueStep([isCentered = op.getCentered()](
                                   Operands in, const RunContext &) {
    return Results{suppressBoxes(
        in[0].convertTo(Layout::RowMajor), in[1].convertTo(Layout::RowMajor),
        {*in[2].getData<int64_t>(), *in[3].getData<float>(),
         *in[4].getData<float>(), isCentered})};
  });
}

template <typename... Ops>
static void attachLoops(MLIRContext &context) {
  (attachEvaluator<planLoop<Ops>, Ops>(context), ...);
}

void quantopt::attachIndexEvaluators(MLIRContext &context) {
  attachLoops<ArgMaxOp, CompareOp, CumSumOp, GatherElementsOp, GatherNDOp,
              GridSampleOp, RangeOp, ScatterElementsOp, ScatterNDOp, TopKOp>(
      context);
  attachEvaluator<planSelect, SelectOp>(context);
  attachEvaluator<planNonZero, NonZeroOp>(context);
  attachEvaluator<planSuppression, NonMaxSuppressionOp>(context);
}
