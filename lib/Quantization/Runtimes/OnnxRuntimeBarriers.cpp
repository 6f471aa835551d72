//===- OnnxRuntimeBarriers.cpp - Fusions that go wrong --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtimes/OnnxRuntime.h"

#include "Analysis/Work.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/OnnxHints.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static LogicalResult separateFromInput(Operation *op,
                                       PatternRewriter &rewriter) {
  if (op->getOperand(0).getDefiningOp<BarrierOp>())
    return failure();
  addBarrier(op->getOpOperand(0), BarrierKind::Max,
             deriveName(op, ".unfused").getValue(), rewriter);
  return success();
}

static Value separateFromReaders(Operation *op, PatternRewriter &rewriter) {
  Value result = op->getResult(0);
  rewriter.setInsertionPointAfter(op);
  auto barrier =
      BarrierOp::create(rewriter, op->getLoc(), result.getType(), result,
                        BarrierKind::Max, deriveName(op, ".unfused"), nullptr);
  rewriter.replaceAllUsesExcept(result, barrier, barrier);
  logDecision("barriers", result, "gets a barrier before its readers");
  return barrier;
}

/// The optimizer would merge a MatMul with the sum after it, or a Gemm with the
/// activation function after it, into a Gemm that runs in float.
static LogicalResult keepProductOnIntegers(MatMulOp op,
                                           PatternRewriter &rewriter) {
  if (op.getType().getRank() != 2 || !isQuantized(op.getInput().getType()) ||
      !isF32Tensor(op))
    return failure();
  bool isGemm =
      op.getBias() || op.getTransposed() || getOnnxHint(op, kGemmHint);
  bool becomesGemm =
      !isGemm && llvm::any_of(op->getUsers(), llvm::IsaPred<AddOp>);
  if (becomesGemm)
    rewriter.modifyOpInPlace(
        op, [&] { setOnnxHint(op, kGemmHint, rewriter.getUnitAttr()); });
  bool isActivated =
      op.getClampAttr() ||
      llvm::any_of(op->getUsers(), llvm::IsaPred<UnaryOpInterface>);
  if (!isActivated || !(isGemm || becomesGemm))
    return success(becomesGemm);
  Value barrier = separateFromReaders(op, rewriter);
  if (Value clamped = applyClamp(op, barrier, rewriter); clamped != barrier) {
    rewriter.replaceAllUsesExcept(barrier, clamped, clamped.getDefiningOp());
    rewriter.modifyOpInPlace(op, [&] { op.removeClampAttr(); });
  }
  return success();
}

/// The optimizer would move the cast before the pool, which is slow on bytes
/// that have their channels first.
static LogicalResult keepMaxPoolInFloat(MaxPoolOp op,
                                        PatternRewriter &rewriter) {
  if (!followsFloatConv(op) ||
      llvm::none_of(op->getUsers(), llvm::IsaPred<QuantizeOp>))
    return failure();
  separateFromReaders(op, rewriter);
  return success();
}

/// Whether the optimizer moves casts past `op`, towards a layer.
static bool passesCasts(Operation *op) {
  return isa<ClampOp, FlattenOp, MaxPoolOp, ReshapeOp, SliceOp, SqueezeOp,
             TransposeOp, UnsqueezeOp>(op);
}

/// The optimizer would round the weights of a float layer that stands between
/// two casts, with one scale for all, and run the layer on integers.
template <typename Layer>
static LogicalResult keepLayerInFloat(Layer op, PatternRewriter &rewriter) {
  Value weights = op.getWeights();
  if (!isF32Tensor(op.getInput()) || !isF32Tensor(weights) ||
      weights.getDefiningOp<DequantizeOp>() || !isFixed(weights) ||
      (isa<MatMulOp>(op) && op.getType().getRank() != 2))
    return failure();
  Operation *before = op.getInput().getDefiningOp();
  while (before && passesCasts(before))
    before = before->getOperand(0).getDefiningOp();
  if (!isa_and_nonnull<DequantizeOp>(before))
    return failure();
  for (SmallVector<Operation *> after(op->getUsers()); !after.empty();) {
    Operation *next = after.pop_back_val();
    if (isa<QuantizeOp>(next))
      return separateFromInput(op, rewriter);
    if (passesCasts(next))
      llvm::append_range(after, next->getUsers());
  }
  return failure();
}

/// Returns the integer type that the file dequantizes `value` from, if any.
static std::optional<QuantType> findSourceType(Value value) {
  if (auto cast = value.getDefiningOp<DequantizeOp>())
    value = cast.getInput();
  if (!isQuantized(value.getType()))
    return std::nullopt;
  return getQuantParams(value.getType()).type;
}

/// The integer kernel for a mean over all pixels refuses to enlarge a sum 256
/// times.
static bool exceedsGlobalKernel(Operation *op) {
  Value input = op->getOperand(0);
  if (!isQuantized(input.getType()))
    return false;
  int64_t pixels =
      getNumElements(getTensorType(input).getShape().drop_front(2));
  return getQuantParams(input.getType()).scales[0] >=
         255 * getQuantParams(op->getResult(0).getType()).scales[0] *
             static_cast<float>(std::max<int64_t>(pixels, 1));
}

static LogicalResult avoidGlobalPoolKernel(GlobalAvgPoolOp op,
                                           PatternRewriter &rewriter) {
  return exceedsGlobalKernel(op) ? separateFromInput(op, rewriter) : failure();
}

/// Whether `op` counts its padding, and a window may reach past that.
static bool overhangsCountedPadding(AvgPoolOp op) {
  auto overhangs = [](const WindowAxis &axis) {
    return isDynamic(axis.input) || axis.getOverhang() > axis.padAfter;
  };
  return op.getCeilMode() && op.getCountPadding() &&
         (op.getAutoPad() ||
          (op.getPads() &&
           llvm::any_of(cantFail(op.getWindow(ShapeQuery())), overhangs)));
}

/// The float kernel before opset 19 and the integer kernel both count an
/// overhang as padding. The integer kernel has no dilations either.
static LogicalResult avoidPoolKernel(AvgPoolOp op, PatternRewriter &rewriter) {
  bool miscounts = overhangsCountedPadding(op);
  if (miscounts)
    rewriter.modifyOpInPlace(op, [&] {
      setOnnxHint(op, kPreferredOpsetHint, rewriter.getI64IntegerAttr(19));
    });
  bool isSeparated =
      findSourceType(op.getInput()) &&
      (op.getDilations() || miscounts || exceedsGlobalKernel(op)) &&
      succeeded(separateFromInput(op, rewriter));
  return success(miscounts || isSeparated);
}

/// The integer kernel overflows on a single element, or with a scale below
/// 1/256.
static LogicalResult avoidSoftmaxKernel(SoftmaxOp op,
                                        PatternRewriter &rewriter) {
  auto hasSmallScale = [](Value value) {
    return isQuantized(value.getType()) &&
           std::ranges::min(getQuantParams(value.getType()).scales) <
               1.0F / 256;
  };
  int64_t extent = op.getType().getDimSize(op.getAxisAttr().getInt());
  bool overflows =
      extent == 1 || ShapedType::isDynamic(extent) || hasSmallScale(op) ||
      llvm::any_of(op->getUsers(), [&](Operation *user) {
        return isa<QuantizeOp>(user) && hasSmallScale(user->getResult(0));
      });
  return overflows && findSourceType(op.getInput())
             ? separateFromInput(op, rewriter)
             : failure();
}

/// The optimizer would spread the layout and the type of its integer kernels to
/// a cubic resize, and then refuse it. Only a pool stops that.
static LogicalResult keepCubicResizeInFloat(ResizeOp op,
                                            PatternRewriter &rewriter) {
  if (op.getMode() != ResizeMode::Cubic || op.getType().getRank() != 4 ||
      op->getBlock()->getOps<DequantizeOp>().empty() ||
      isa_and_nonnull<AvgPoolOp, BarrierOp>(op.getInput().getDefiningOp()))
    return failure();
  StringRef name = deriveName(op, ".unfused");
  // The optimizer would move a padding into the barrier's pool, and then refuse
  // the result.
  if (op.getInput().getDefiningOp<PadOp>())
    addBarrier(op.getInputMutable(), BarrierKind::Max, name, rewriter);
  addBarrier(op.getInputMutable(), BarrierKind::Pool, name, rewriter);
  return success();
}

/// The optimizer would drop the casts around the op, which has no int8 kernel.
static LogicalResult keepDepthToSpaceInFloat(DepthToSpaceOp op,
                                             PatternRewriter &rewriter) {
  std::optional<QuantType> type = findSourceType(op.getInput());
  return type && type->isSigned && type->bits <= 8
             ? separateFromInput(op, rewriter)
             : failure();
}

/// The optimizer would fuse a cast with a scale for each channel into a kernel
/// that then refuses it. A division, and a cast with scales of 1, give the same
/// integers.
template <typename Cast>
static LogicalResult divideBeforeCast(Cast op, PatternRewriter &rewriter) {
  RankedTensorType type = op.getType();
  QuantParams params = getQuantParams(type);
  auto [axis, blockSize] = params.granularity;
  Value real = op.getInput();
  Operation *source = real.getDefiningOp();
  bool isDivided = isa_and_nonnull<DivOp>(source) &&
                   llvm::count(params.scales, 1) == std::ssize(params.scales);
  if (!axis || blockSize || params.type.bits == 32 || isDivided)
    return failure();
  Location loc = op.getLoc();
  RankedTensorType realType = type.clone(rewriter.getF32Type());
  StringAttr name = deriveName(source ? source : op.getOperation(), ".div");
  if (isQuantized(real.getType()))
    real = DequantizeOp::create(rewriter, loc, realType, real);
  Shape shape(type.getRank(), 1);
  shape[*axis] = std::ssize(params.scales);
  Value divisors = createConstant(rewriter, loc,
                                  Tensor::copyOf<float>(shape, params.scales));
  real = DivOp::create(rewriter, loc, realType, real, divisors, name, nullptr);
  llvm::fill(params.scales, 1.0F);
  MLIRContext *context = op.getContext();
  Value rounded = QuantizeOp::create(
      rewriter, loc,
      type.clone(cantFail(getQuantizedType(context, params, type.getShape()))),
      real);
  Value integers = StorageCastOp::create(
      rewriter, loc, type.clone(getPlainType(context, getStorageType(type))),
      rounded);
  rewriter.replaceOpWithNewOp<StorageCastOp>(op, type, integers);
  return success();
}

void quantopt::addOnnxRuntimeBarriers(RuntimeRewrites &rewrites) {
  rewrites.patterns.add(keepProductOnIntegers)
      .add(keepLayerInFloat<ConvOp>)
      .add(keepLayerInFloat<ConvTransposeOp>)
      .add(keepLayerInFloat<MatMulOp>)
      .add(keepMaxPoolInFloat)
      .add(avoidGlobalPoolKernel)
      .add(avoidPoolKernel)
      .add(avoidSoftmaxKernel)
      .add(keepCubicResizeInFloat)
      .add(keepDepthToSpaceInFloat)
      .add(divideBeforeCast<QuantizeOp>)
      .add(divideBeforeCast<RequantizeOp>);
}
