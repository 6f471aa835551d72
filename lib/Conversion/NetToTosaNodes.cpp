//===- NetToTosaNodes.cpp - The TOSA form of one node ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NetToTosa.h"

#include "Conversions.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/IntegerOps.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static Error lackForm() {
  return makeError("TOSA has no such op; quantize it, with 'target=tosa'");
}

/// Returns `values`, one for each scale of `params`, as a constant that
/// broadcasts to `type`.
template <typename T>
static Placed spread(ArrayRef<T> values, const QuantParams &params,
                     RankedTensorType type) {
  Shape shape(type.getRank(), 1);
  if (std::optional<size_t> axis = params.granularity.axis)
    shape[*axis] = std::ssize(values);
  return Placed::of(Tensor::copyOf(shape, values));
}

static Placed spreadZeroPoints(const QuantParams &params,
                               RankedTensorType type) {
  std::vector<int32_t> zeroPoints = params.zeroPoints;
  for (int32_t &zeroPoint : zeroPoints)
    zeroPoint -= static_cast<int32_t>(TosaBuilder::getOffset(type));
  return spread<int32_t>(zeroPoints, params, type);
}

namespace {
class NodeConverter {
public:
  NodeConverter(TosaBuilder &tosa, PendingSums &pending)
      : tosa(tosa), pending(pending) {}

  Error convert(Operation *op) {
    Value result = op->getResult(0);
    if (isNode(op))
      logDecision("converted", result, "becomes TOSA");
    if (auto weighted = dyn_cast<WeightedOpInterface>(op)) {
      QO_ASSIGN(Sums sums, convertWeighted(weighted, tosa));
      if (llvm::all_of(op->getUsers(), llvm::IsaPred<RescaleOp>)) {
        pending[result] = std::move(sums);
        return Error::success();
      }
      if (getStorageType(result.getType()) == ElementType::I64)
        return makeError("TOSA can only rescale 48-bit sums");
      tosa.define(result, applyClamp(op, sums.finish(tosa.concat(
                                             sums.parts, sums.channelAxis))));
      return Error::success();
    }
    if (std::optional<Placed> placed = convertLogic(op, tosa)) {
      tosa.define(result, *placed);
      return Error::success();
    }
    QO_ASSIGN(
        Placed placed,
        (llvm::TypeSwitch<Operation *, Expected<Placed>>(op)
             .Case<CastOp, ClampOp, ConstantOp, DecodeOp, DequantizeOp, DivOp,
                   GlobalAvgPoolOp, QuantizeOp, ReduceOp, RescaleOp, ShapeOp,
                   SoftmaxOp, TableOp>(
                 [&](auto typed) { return convertOp(typed); })
             .Case<ObserveOp, StorageCastOp>([&](auto) { return read(op, 0); })
             .Default([&](Operation *) { return convertOther(op); })));
    tosa.define(result, applyClamp(op, placed));
    return Error::success();
  }

private:
  Placed read(Operation *op, unsigned operand) {
    return tosa.lookUp(op->getOperand(operand));
  }

  Placed applyClamp(Operation *op, const Placed &placed) {
    Clamp clamp = net::getFusedClamp(op);
    return clamp.isIdentity() ? placed
                              : tosa.clamp(placed, clamp.min, clamp.max);
  }

  Expected<Placed> convertOther(Operation *op) {
    if (std::optional<Placed> moved = convertMove(op, tosa))
      return *moved;
    const SameOp *same = llvm::find_if(kSameOps, [&](const SameOp &each) {
      return each.net == op->getName().getStringRef();
    });
    if (same == std::end(kSameOps) && !isa<MulOp>(op))
      return lackForm();
    return tosa.elementwise(
        isa<MulOp>(op) ? StringRef("tosa.mul") : StringRef(same->tosa),
        llvm::map_to_vector(op->getOperands(), [&](Value operand) {
          return tosa.lookUp(operand);
        }));
  }

  Expected<Placed> convertOp(ConstantOp op) {
    return Placed::of(TosaBuilder::toSigned(getConstant(op)));
  }

  Expected<Placed> convertOp(ShapeOp op) {
    return Placed::of(TosaBuilder::toSigned(
        Tensor::vectorOf(op.getInput().getType().getShape())));
  }

  Expected<Placed> convertOp(ClampOp op) {
    return tosa.clamp(read(op, 0), op.getBounds()[0], op.getBounds()[1]);
  }

  Expected<Placed> convertOp(CastOp op) {
    // TOSA rounds where we truncate.
    if (isFloat(getStorageType(op.getInput().getType())) >
            isFloat(getStorageType(op.getType())) ||
        TosaBuilder::getOffset(op.getInput().getType()) ||
        TosaBuilder::getOffset(op.getType()))
      return lackForm();
    return tosa.cast(read(op, 0), TosaBuilder::getElementType(op.getType()));
  }

  Expected<Placed> convertOp(DivOp op) {
    if (op.getType().getElementType().isInteger())
      return tosa.elementwise("tosa.intdiv", {read(op, 0), read(op, 1)});
    return tosa.elementwise(
        "tosa.mul",
        {read(op, 0), tosa.elementwise("tosa.reciprocal", read(op, 1))});
  }

  Expected<Placed> reduce(Operation *op, ReduceKind kind, ShapeRef axes) {
    static constexpr StringRef kNames[] = {"tosa.reduce_sum", "tosa.reduce_sum",
                                           "tosa.reduce_min", "tosa.reduce_max",
                                           "tosa.reduce_product"};
    Placed input = read(op, 0);
    RankedTensorType type = getTensorType(op->getResult(0));
    Placed result = tosa.reduce(kNames[static_cast<size_t>(kind)], input, axes);
    if (kind == ReduceKind::Mean) {
      if (type.getElementType().isInteger())
        return lackForm();
      double inverse = static_cast<double>(type.getNumElements()) /
                       static_cast<double>(getNumElements(input.getShape()));
      result = tosa.elementwise("tosa.mul",
                                {result, tosa.scalarLike(inverse, result)});
    }
    return tosa.reshape(result, type.getShape());
  }

  Expected<Placed> convertOp(ReduceOp op) {
    return reduce(op, op.getKind(), op.getAxes());
  }

  Expected<Placed> convertOp(GlobalAvgPoolOp op) {
    return reduce(
        op, ReduceKind::Mean,
        llvm::to_vector(llvm::seq<int64_t>(2, op.getType().getRank())));
  }

  Expected<Placed> convertOp(SoftmaxOp op) {
    int64_t axis = op.getAxisAttr().getInt();
    Placed below = tosa.elementwise(
        "tosa.sub",
        {read(op, 0), tosa.reduce("tosa.reduce_max", read(op, 0), axis)});
    Placed powers = tosa.elementwise("tosa.exp", below);
    Placed sum = tosa.reduce("tosa.reduce_sum", powers, axis);
    if (op.getLog())
      return tosa.elementwise("tosa.sub",
                              {below, tosa.elementwise("tosa.log", sum)});
    return tosa.elementwise("tosa.mul",
                            {powers, tosa.elementwise("tosa.reciprocal", sum)});
  }

  Expected<Placed> convertOp(QuantizeOp op) {
    QuantParams params = getQuantParams(op.getType());
    if (params.granularity.blockSize)
      return lackForm();
    for (float &scale : params.scales)
      scale = 1 / scale;
    Placed steps = tosa.elementwise(
        "tosa.mul",
        {read(op, 0), spread<float>(params.scales, params, op.getType())});
    // The first clamp keeps the sum from overflowing.
    steps = tosa.cast(tosa.clamp(steps, -(1 << 30), 1 << 30),
                      tosa.builder.getI32Type());
    steps = tosa.elementwise("tosa.add",
                             {steps, spreadZeroPoints(params, op.getType())});
    int64_t offset = TosaBuilder::getOffset(op.getType());
    return tosa.cast(
        tosa.clamp(steps, static_cast<double>(params.type.getMin() - offset),
                   static_cast<double>(params.type.getMax() - offset)),
        TosaBuilder::getElementType(op.getType()));
  }

  Expected<Placed> convertOp(DequantizeOp op) {
    return dequantize(op, getQuantParams(op.getInput().getType()));
  }

  Expected<Placed> convertOp(DecodeOp op) {
    if (std::optional<QuantParams> params = findQuantParams(op))
      return dequantize(op, *params);
    return lackForm();
  }

  Expected<Placed> dequantize(Operation *op, const QuantParams &params) {
    RankedTensorType type = getTensorType(op->getOperand(0));
    if (params.granularity.blockSize)
      return lackForm();
    Placed steps = tosa.elementwise(
        "tosa.sub", {tosa.cast(read(op, 0), tosa.builder.getI32Type()),
                     spreadZeroPoints(params, type)});
    return tosa.elementwise("tosa.mul",
                            {tosa.cast(steps, tosa.builder.getF32Type()),
                             spread<float>(params.scales, params, type)});
  }

  Expected<Placed> rescaleSums(RescaleOp op, const Sums &sums,
                               const RescaleParams &params, Type type) {
    auto producer = op.getInput().getDefiningOp<WeightedOpInterface>();
    if (params.ratios.size() > 1 &&
        params.axis != producer.getChannelAxis(op.getType().getRank()))
      return makeError("TOSA can rescale sums only along their channels; set "
                       "another 'output'");
    SmallVector<Placed> parts;
    ArrayRef<FixedPoint> ratios = params.ratios;
    for (auto [index, part] : llvm::enumerate(sums.parts)) {
      int64_t channels = part.getShape()[sums.channelAxis];
      parts.push_back(tosa.rescale(
          part,
          ratios.size() == 1 ? ratios
                             : ratios.slice(index * channels, channels),
          sums.channelAxis, params, type));
    }
    return sums.finish(tosa.concat(parts, sums.channelAxis));
  }

  Expected<Placed> convertOp(RescaleOp op) {
    RescaleParams params = op.getParams();
    QO_ASSIGN(params.inputZeroPoint,
              TosaBuilder::getZeroPoint(op.getInput().getType()));
    QO_ASSIGN(params.outputZeroPoint, TosaBuilder::getZeroPoint(op.getType()));
    Type type = TosaBuilder::getElementType(op.getType());
    auto sums = pending.find(op.getInput());
    if (sums == pending.end() &&
        getStorageType(op.getInput().getType()) == ElementType::I64)
      return lackForm();
    QO_ASSIGN(Placed result,
              sums != pending.end()
                  ? rescaleSums(op, sums->second, params, type)
                  : tosa.rescale(read(op, 0), params.ratios,
                                 static_cast<int64_t>(params.axis.value_or(0)),
                                 params, type));
    QuantType whole{type.getIntOrFloatBitWidth(), true};
    int64_t min = params.min - TosaBuilder::getOffset(op.getType());
    int64_t max = params.max - TosaBuilder::getOffset(op.getType());
    return min == whole.getMin() && max == whole.getMax()
               ? result
               : tosa.clamp(result, static_cast<double>(min),
                            static_cast<double>(max));
  }

  Expected<Placed> convertOp(TableOp op) {
    if (!isQuantized(op.getType()) &&
        TosaBuilder::getOffset(op.getInput().getType()))
      return lackForm();
    Placed result = tosa.lookUpIn(read(op, 1).constant, read(op, 0));
    Type type = TosaBuilder::getElementType(op.getType());
    return type.isInteger(16) ? tosa.narrow(result, type, kTableFractionBits)
                              : result;
  }

  TosaBuilder &tosa;
  PendingSums &pending;
};
} // namespace

static Error checkConvertible(Operation *op) {
  if (isa<CompositeOp>(op))
    return makeError(
        "TOSA has no such op; cut it off with 'inputs' or 'outputs'");
  auto isFixed = [](Value value) {
    return getTensorType(value).hasStaticShape();
  };
  if (op->getNumOperands() != 0 && llvm::all_of(op->getOperands(), isFixed) &&
      !llvm::all_of(op->getResults(), isFixed))
    return makeError("TOSA has no shapes that depend on data; cut it off with "
                     "'inputs' or 'outputs'");
  for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults()))
    if (!isFixed(value))
      return makeError("TOSA needs static shapes, not {0}; fix the inputs with "
                       "'input_shapes'",
                       formatShape(getTensorType(value).getShape()));
  if (op->getNumResults() != 1 || isa<NestingOpInterface>(op))
    return lackForm();
  // An empty list of extents or axes becomes no tensor.
  auto isEmpty = [](Value value) {
    return getTensorType(value).getNumElements() == 0 &&
           !(isConstant(value) && getElementTypeOrSelf(value).isInteger(64));
  };
  if (!isa<ConstantOp>(op) &&
      llvm::any_of(llvm::concat<Value>(op->getOperands(), op->getResults()),
                   isEmpty))
    return makeError("TOSA has no empty tensors");
  auto quantizable = dyn_cast<QuantizableOpInterface>(op);
  Type result = getElementTypeOrSelf(op->getResult(0));
  bool isLowered = !isa<RequantizeOp>(op);
  if (quantizable &&
      isQuantized(op->getOperand(isa<SelectOp>(op) ? 1 : 0).getType())) {
    if (isa<WeightedOpInterface>(op))
      isLowered = result.isInteger();
    else if (isa<ConcatOp, PadOp, SelectOp>(op))
      isLowered = llvm::all_of(op->getOperandTypes(), [&](Type type) {
        return !isQuantized(type) || getElementTypeOrSelf(type) == result;
      });
    else
      isLowered = quantizable.getScaleRule() == ScaleRule::Shared;
  }
  return isLowered
             ? Error::success()
             : makeError(
                   "it is not in integer form; run --lower-to-integer first");
}

Error quantopt::convertNode(Operation *op, TosaBuilder &tosa,
                            PendingSums &pending) {
  QO_TRY(checkConvertible(op));
  return NodeConverter(tosa, pending).convert(op);
}
