//===- Layouts.cpp - The memory orders that a runtime chooses -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
// ONNX Runtime changes the order of a tensor's elements in two ways.
//
// 1. Float convolutions and pools work on blocks of channels, if the channels
//    fit. A few other ops accept that order when all their operands have it.
// 2. Each integer convolution stands between two transposes, which put the
//    channels last. A transpose then moves on through the ops after it for as
//    long as that makes transposes fewer, and cancels with the next one.

#include "Analysis/Layouts.h"

#include "Analysis/KernelWork.h"
#include "Analysis/Roles.h"
#include "Targets/TargetRules.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "quantopt/Quantization/QuantizeState.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

using Order = MemoryOrder;

static bool isPool(Operation *op) {
  return isa<MaxPoolOp, AvgPoolOp, GlobalAvgPoolOp>(op);
}

/// Whether a transpose of an operand of `op` can move to its result.
static bool passesTransposes(Operation *op) {
  if (isPool(op))
    return poolsBytes(op);
  return isa<UnaryOpInterface, BinaryOpInterface, ConcatOp, DequantizeOp,
             ObserveOp, PadOp, QuantizeOp, ReduceOp, RequantizeOp, ResizeOp,
             SliceOp, SoftmaxOp>(op);
}

static bool startsWithTranspose(Operation *op, const Target &target) {
  return isa<TransposeOp>(op) ||
         (isa<ConvOp>(op) && hasIntegerKernel(op, target));
}

/// Returns the operands of `op` that may have an order of their own.
static SmallVector<Value, 2> getData(Operation *op) {
  if (!isa<BinaryOpInterface, ConcatOp>(op))
    return {op->getOperand(0)};
  return llvm::filter_to_vector<2>(op->getOperands(),
                                   [](Value each) { return !isFixed(each); });
}

/// Returns the opset of the file, which decides how some functions are spelled.
static int64_t findOpset(const QuantizeState &state, DictionaryAttr notes,
                         bool isSource) {
  if (!isSource && state.getConfig().opset)
    return *state.getConfig().opset;
  auto opsets = notes ? notes.getAs<DictionaryAttr>("opsets") : nullptr;
  auto own = opsets ? opsets.getAs<IntegerAttr>("ai.onnx") : nullptr;
  return own ? own.getValue().getLimitedValue(INT32_MAX) : INT32_MAX;
}

Layouts::Layouts(const QuantizeState &state, func::FuncOp network,
                 const SeenShapes &seen, Spelling spelling)
    : target(state.getTarget()), seen(seen),
      // A block fills one register, of AVX-512 or of AVX2.
      block(llvm::StringSwitch<int64_t>(
                target.hasUniformKernels ? "" : state.getConfig().cpu)
                .Case("vnni", 16)
                .Case("avx2", 8)
                .Default(0)),
      isSource(spelling == Spelling::Source) {
  auto notes = state.getModule()->getAttrOfType<DictionaryAttr>(kOnnxAttr);
  opset = findOpset(state, notes, isSource);
  hasOverridableWeights =
      isSource && notes && notes.contains("overridable_weights");
  SmallVector<Operation *> ops = getAllOps(network.front());
  for (Operation *op : llvm::reverse(ops))
    if (startsWithTranspose(op, target) ||
        (passesTransposes(op) && leadToTransposes.contains(op->getResult(0))))
      leadToTransposes.insert_range(getData(op));
}

Value Layouts::skipAbsent(Value value) const {
  for (Operation *op = value.getDefiningOp();
       op &&
       (isa<ObserveOp, RoundDynamicOp>(op) || (isSource && isAdapter(op)));
       op = value.getDefiningOp())
    value = op->getOperand(0);
  return value;
}

Order Layouts::getOrder(Value value) const {
  return orders.lookup(skipAbsent(value));
}

Layouts::Room Layouts::getRoom(Value value) const {
  return value.hasOneUse() ? rooms.lookup(skipAbsent(value)) : Room::None;
}

bool Layouts::hasFixedWeights(Operation *layer) const {
  Value weights = layer->getOperand(1);
  if (hasOverridableWeights || !isFixed(weights))
    return false;
  std::optional<QuantParams> params = findQuantParams(weights);
  return !params || isSource ||
         (!isQuantized(layer->getOperand(0).getType()) &&
          decodesAtLoad(target, *params));
}

bool Layouts::isSpelledOut(Operation *op) const {
  constexpr int64_t kFirstWithLayerNorm = 17;
  constexpr int64_t kFirstWithGelu = 20;
  if (target.hasUniformKernels)
    return false;
  if (isa<HardSwishOp, HardSigmoidOp>(op))
    return isSource && getFusedNames(op).size() > 1;
  if (!isa<GeluOp, LayerNormOp>(op))
    return false;
  // An old opset spells these ops out, and the runtime fails to fuse the parts
  // after certain producers.
  Operation *before = skipAbsent(op->getOperand(0)).getDefiningOp();
  if (isa<GeluOp>(op))
    return opset < kFirstWithGelu && isa_and_nonnull<MulOp>(before);
  if (isa_and_nonnull<DequantizeOp>(before))
    before = before->getOperand(0).getDefiningOp();
  return opset < kFirstWithLayerNorm && isa_and_nonnull<TransposeOp>(before);
}

OpLayout Layouts::placeLayer(Operation *op) {
  auto conv = dyn_cast<ConvOp>(op);
  if (!conv)
    return {};
  if (hasIntegerKernel(op, target))
    return {Order::ChannelsLast, Order::ChannelsLast};
  if (!hasFixedWeights(op) || !fitsBlocks(op, block))
    return {};
  if (!conv.getClampAttr())
    rooms[conv] = Room::SumAndActivation;
  FilterLayout filters = *conv.getFilterLayout();
  bool readsPlain = filters.groups == 1 && filters.inputs < block;
  return {readsPlain ? Order::Plain : Order::Blocked, Order::Blocked};
}

std::optional<OpLayout> Layouts::placeInBlocks(Operation *op) {
  constexpr OpLayout kOwnKernel{Order::Blocked, Order::Blocked};
  constexpr OpLayout kFused{Order::Blocked, Order::Blocked, /*isFused=*/true};
  Value result = op->getResult(0);
  if (!block || !isF32Tensor(result) || getTensorType(result).getRank() != 4 ||
      isSpelledOut(op))
    return std::nullopt;
  SmallVector<Value, 2> data = getData(op);
  auto fillsBlocks = [&](Value value) {
    return getSeenShape(value, seen)[1] % block == 0;
  };
  auto keepIf = [&](bool condition) {
    return condition ? std::optional(kOwnKernel) : std::nullopt;
  };
  if (isa<MaxPoolOp, AvgPoolOp>(op))
    return keepIf(fillsBlocks(result) && !poolsBytes(op));
  if (data.empty() || llvm::any_of(data, [&](Value operand) {
        return getOrder(operand) != Order::Blocked;
      }))
    return std::nullopt;

  Room room = getRoom(data.front());
  auto clamp = dyn_cast<ClampOp>(op);
  bool acceptsBlocks = isa<HardSigmoidOp, HardSwishOp, SigmoidOp, TanhOp>(op) ||
                       (clamp && toClamp(clamp.getBoundsAttr()).isRelu());
  if (acceptsBlocks)
    return room == Room::None ? kOwnKernel : kFused;
  if (isa<ClampOp, LeakyReluOp>(op))
    return room == Room::SumAndActivation ? std::optional(kFused)
                                          : std::nullopt;
  if (auto concat = dyn_cast<ConcatOp>(op))
    return keepIf(concat.getAxis() == 1 &&
                  data.size() == op->getNumOperands() &&
                  llvm::all_of(data, fillsBlocks));
  if (auto resize = dyn_cast<ResizeOp>(op))
    return keepIf(resize.getMode() == ResizeMode::Linear ||
                  (resize.getMode() == ResizeMode::Nearest &&
                   resize.getCoordinates() == Coordinates::Asymmetric));
  if (!isa<AddOp, MulOp>(op))
    return keepIf(isa<BatchNormOp, GeluOp, SiluOp>(op) ||
                  (isa<GlobalAvgPoolOp>(op) && fillsBlocks(result)));

  // A factor for each channel becomes a depthwise convolution.
  if (data.size() == 1)
    return keepIf(isa<MulOp>(op) &&
                  llvm::any_of(op->getOperands(), [&](Value operand) {
                    return isFixed(operand) &&
                           expandToRank(getSeenShape(operand, seen), 4) ==
                               Shape{1, getSeenShape(result, seen)[1], 1, 1};
                  }));
  bool broadcasts = getSeenShape(data[0], seen) != getSeenShape(data[1], seen);
  auto sum = dyn_cast<AddOp>(op);
  if (!sum)
    return keepIf(!broadcasts);
  bool isFused = !broadcasts && llvm::any_of(data, [&](Value operand) {
    return getRoom(operand) == Room::SumAndActivation;
  });
  if (isFused && !sum.getClampAttr())
    rooms[result] = Room::Activation;
  return isFused ? kFused : kOwnKernel;
}

/// A transpose that moves the channels is only a change of order, which may
/// cancel with another.
std::optional<OpLayout> Layouts::placeTranspose(Operation *op) const {
  auto transpose = dyn_cast<TransposeOp>(op);
  if (!transpose || transpose.getPermutation().size() < 3)
    return std::nullopt;
  ShapeRef permutation = transpose.getPermutation();
  auto toLast = llvm::to_vector(llvm::seq<int64_t>(std::ssize(permutation)));
  auto toFirst = toLast;
  std::rotate(toLast.begin() + 1, toLast.begin() + 2, toLast.end());
  std::rotate(toFirst.begin() + 1, toFirst.end() - 1, toFirst.end());
  Order order = getOrder(transpose.getInput());
  if (order != Order::Plain && permutation == ShapeRef(toLast))
    return OpLayout{order, Order::Plain, order == Order::ChannelsLast};
  if (order == Order::ChannelsLast)
    return OpLayout{order, Order::Plain};
  if (order == Order::Plain && permutation == ShapeRef(toFirst))
    return OpLayout{Order::Plain, Order::ChannelsLast, /*isFused=*/true};
  return std::nullopt;
}

bool Layouts::gainsFromChannelsLast(Operation *op) {
  if (!passesTransposes(op))
    return false;
  // The runtime weighs a transpose by the number of axes that it moves.
  auto weigh = [&](Value value) {
    return static_cast<int64_t>(llvm::count_if(
        getTensorType(value).getShape(), [](int64_t n) { return n != 1; }));
  };
  Value result = op->getResult(0);
  int64_t added = leadToTransposes.contains(result) ? 0 : weigh(result);
  bool hasAny = false;
  for (Value operand : getData(op)) {
    if (getOrder(operand) != Order::ChannelsLast) {
      added += weigh(operand);
      continue;
    }
    hasAny = true;
    auto [allPass, isNew] = readersPassTransposes.try_emplace(operand);
    if (isNew)
      allPass->second = llvm::all_of(operand.getUsers(), [&](Operation *user) {
        return passesTransposes(user) || startsWithTranspose(user, target);
      });
    if (allPass->second)
      added -= weigh(operand);
  }
  return hasAny && (added < 0 || isPool(op)) &&
         getTensorType(result).getRank() >= 3;
}

/// Places `op` for a target with uniform kernels. Such a target holds images
/// with the channels last, so a transpose that only moves the channels is free.
static OpLayout placeUniformly(Operation *op) {
  if (auto transpose = dyn_cast<TransposeOp>(op)) {
    ShapeRef order = transpose.getPermutation();
    return {.isFused = order == ShapeRef({0, 2, 3, 1}) ||
                       order == ShapeRef({0, 3, 1, 2})};
  }
  Value result = op->getResult(0);
  bool isImage = isHeld(result.getType()) &&
                 getTensorType(result).getRank() == 4 &&
                 !isa<MatMulOp, SoftmaxOp>(op);
  return isImage ? OpLayout{Order::ChannelsLast, Order::ChannelsLast}
                 : OpLayout();
}

OpLayout Layouts::place(Operation *op) {
  OpLayout layout;
  if (target.hasUniformKernels)
    layout = placeUniformly(op);
  else if (isa<WeightedOpInterface, RecurrentOp>(op))
    layout = placeLayer(op);
  else if (std::optional<OpLayout> moved = placeTranspose(op))
    layout = *moved;
  else if (std::optional<OpLayout> blocked = placeInBlocks(op))
    layout = *blocked;
  else if (gainsFromChannelsLast(op))
    layout = {Order::ChannelsLast, Order::ChannelsLast};
  orders[op->getResult(0)] = layout.result;
  return layout;
}
