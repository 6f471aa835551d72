//===- SpatialEvaluators.cpp - Pools and reductions -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Evaluators.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Kernels/Pool.h"
#include "quantopt/Kernels/Reduce.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// Plans `fn(input, result)` on channels-last floats.
template <typename Fn>
static Error planChannelsLast(Operation *op, PlanBuilder &builder, Fn fn) {
  Value result = op->getResult(0);
  Slot input =
      builder.convert(builder.getReal(op->getOperand(0)), Layout::ChannelsLast);
  TensorDesc desc{ElementType::F32, builder.getShape(result),
                  Layout::ChannelsLast};
  builder.setReal(result, builder.addMap(input, desc, fn));
  return Error::success();
}

static PoolKind getPoolKind(MaxPoolOp) { return PoolKind::Max; }
static PoolKind getPoolKind(AvgPoolOp op) {
  return op.getCountPadding() ? PoolKind::AverageWithPadding
                              : PoolKind::Average;
}

template <typename Op>
static Error planPool(Op op, PlanBuilder &builder) {
  QO_ASSIGN(Window window, op.getWindow(builder));
  auto pool = [kind = getPoolKind(op),
               taps = WindowTaps(window)](const Tensor &in, const Tensor &out) {
    applyPool(kind, taps, in, out);
  };
  // Rounding keeps the order, so the largest byte stands for the largest value.
  Slot stored = builder.getStored(op.getInput());
  ElementType storage = builder.describe(stored).elementType;
  if (getPoolKind(op) != PoolKind::Max ||
      !llvm::is_contained({ElementType::I8, ElementType::U8}, storage) ||
      op.getInput().getType().getElementType() != op.getType().getElementType())
    return planChannelsLast(op, builder, pool);
  builder.setStored(
      op, builder.addMap(builder.convert(stored, Layout::ChannelsLast),
                         {storage, builder.getShape(op), Layout::ChannelsLast},
                         pool));
  return Error::success();
}

static Error planGlobalAvgPool(GlobalAvgPoolOp op, PlanBuilder &builder) {
  return planChannelsLast(op, builder, applyGlobalAveragePool);
}

static Reduction getReduction(ReduceKind kind) {
  switch (kind) {
  case ReduceKind::Sum:
    return Reduction::Sum;
  case ReduceKind::Mean:
    return Reduction::Mean;
  case ReduceKind::Min:
    return Reduction::Min;
  case ReduceKind::Max:
    return Reduction::Max;
  case ReduceKind::Prod:
    return Reduction::Prod;
  }
  llvm_unreachable("unknown reduction");
}

static Error planReduce(ReduceOp op, PlanBuilder &builder) {
  bool isSingle = isF32Tensor(op) || isQuantized(op.getType());
  ElementType stored = getStorageType(op.getInput().getType());
  ElementType type = isSingle                     ? ElementType::F32
                     : stored == ElementType::I64 ? stored
                                                  : ElementType::F64;
  // The integer form often reduces i8 and i32, so those are not converted
  // first.
  bool isRead =
      !isSingle && (stored == ElementType::I8 || stored == ElementType::I32);
  Slot input = builder.getReal(op.getInput(), isRead ? stored : type);
  TensorDesc desc = builder.describe(input).with(type);
  for (int64_t axis : op.getAxes())
    desc.shape[axis] = 1;
  Slot result =
      builder.addMap(input, desc,
                     [kind = getReduction(op.getKind()),
                      isLogic = op.getType().getElementType().isInteger(1)](
                         const Tensor &in, const Tensor &out) {
                       applyReduce(kind, in, out);
                       // The maximum of no booleans is false.
                       if (isLogic)
                         llvm::replace(out.getValues<double>(), -HUGE_VAL, 0.0);
                     });
  builder.setReal(op, op.getKeepDims()
                          ? result
                          : builder.reshape(result, builder.getShape(op)));
  return Error::success();
}

static Error planSoftmax(SoftmaxOp op, PlanBuilder &builder) {
  Slot result = builder.addElementwiseMap(
      builder.getReal(op.getInput()), ElementType::F32,
      [axis = op.getAxis(), log = op.getLog()](const Tensor &in,
                                               const Tensor &out) {
        applySoftmax(in, axis, log, out);
      },
      op.getAxis());
  builder.setReal(op, result);
  return Error::success();
}

/// Whether run-time factors give a fractional extent with `align_corners`. ONNX
/// Runtime rounds that extent first, and ONNX's reference does not. Constant
/// factors follow ONNX Runtime, where the model has been tested.
static bool isDisputed(ResizeOp op, const PlanBuilder &builder) {
  if (op.getCoordinates() != Coordinates::AlignCorners ||
      !isF32Tensor(op.getTarget()) || !isa<BlockArgument>(op.getTarget()))
    return false;
  std::vector<float> factors =
      builder.getConstant(op.getTarget()).toVector<float>();
  return llvm::any_of(llvm::zip_equal(builder.getShape(op.getInput()), factors),
                      [](auto axis) {
                        return std::fmod(static_cast<float>(std::get<0>(axis)) *
                                             std::get<1>(axis),
                                         1) != 0;
                      });
}

static Error planResize(ResizeOp op, PlanBuilder &builder) {
  if (isDisputed(op, builder))
    return makeError("runtimes disagree on 'align_corners' for factors that "
                     "give a fractional extent; pass sizes instead");
  if (getNumElements(builder.getShape(op.getInput())) == 0)
    return makeError("cannot enlarge an empty input");
  bool isNearest = op.getMode() == ResizeMode::Nearest;
  Slot slot = isNearest ? builder.getStored(op.getInput())
                        : builder.getReal(op.getInput());
  for (auto &[axis, table] : op.getTables(builder)) {
    if (isNearest) {
      slot = addGather(builder, slot, axis, Shape(ShapeRef(table.indices)));
      continue;
    }
    TensorDesc desc = builder.describe(slot);
    desc.shape[axis] = builder.getShape(op)[axis];
    slot = builder.addMap(slot, desc,
                          [axis = axis, table = std::move(table)](
                              const Tensor &in, const Tensor &out) {
                            blendAlong(in, axis, table, out);
                          });
  }
  if (isNearest)
    builder.setStored(op, slot);
  else
    builder.setReal(op, slot);
  return Error::success();
}

void quantopt::attachSpatialEvaluators(MLIRContext &context) {
  attachEvaluator<planResize, ResizeOp>(context);
  attachEvaluator<planPool<MaxPoolOp>, MaxPoolOp>(context);
  attachEvaluator<planPool<AvgPoolOp>, AvgPoolOp>(context);
  attachEvaluator<planGlobalAvgPool, GlobalAvgPoolOp>(context);
  attachEvaluator<planReduce, ReduceOp>(context);
  attachEvaluator<planSoftmax, SoftmaxOp>(context);
}
