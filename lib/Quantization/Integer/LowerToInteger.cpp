//===- LowerToInteger.cpp - The lowering pass -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Integer/LowerToInteger.h"
#include "Analysis/Roles.h"
#include "Integer/Lowerings.h"
#include "Verdict/Summary.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/Traversal.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using Stage = QuantizeState::Stage;

static bool hasQuantized(Operation *op) {
  return llvm::any_of(op->getResultTypes(), isQuantized) ||
         llvm::any_of(op->getOperandTypes(), isQuantized);
}

static Error checkPowersOfTwo(Block &body) {
  for (Operation &op : body)
    for (Value operand : op.getOperands()) {
      int exponent = 0;
      if (isQuantized(operand.getType()) &&
          llvm::any_of(getQuantParams(operand.getType()).scales,
                       [&](float scale) {
                         return std::frexp(scale, &exponent) != 0.5F;
                       }))
        return makeError("{0} has a scale that is no power of two; give "
                         "'rounding=shift' to --configure, before --quantize",
                         describeNode(&op));
    }
  return Error::success();
}

/// A round trip through floats becomes a requantization.
static void skipFloats(Block &body) {
  IRRewriter rewriter(body.getParentOp()->getContext());
  for (QuantizeOp cast : llvm::make_early_inc_range(body.getOps<QuantizeOp>()))
    if (auto floats = cast.getInput().getDefiningOp<DequantizeOp>()) {
      rewriter.setInsertionPoint(cast);
      rewriter.replaceOpWithNewOp<RequantizeOp>(cast, cast.getType(),
                                                floats.getInput());
    }
}

/// Gives each reader of a dequantize a copy of its own, which can then become
/// part of the reader's table.
static void separateDequantizes(Block &body) {
  for (DequantizeOp cast : llvm::to_vector(body.getOps<DequantizeOp>()))
    for (OpOperand &use : llvm::make_early_inc_range(cast->getUses()))
      use.set(OpBuilder(use.getOwner()).clone(*cast)->getResult(0));
  eraseDeadNodes(body);
}

static void mergeDequantizes(Block &body) {
  DenseMap<Value, Value> first;
  for (DequantizeOp cast : body.getOps<DequantizeOp>())
    if (auto [found, isNew] = first.try_emplace(cast.getInput(), cast); !isNew)
      cast.replaceAllUsesWith(found->second);
}

/// Replaces the float factors of a nearest resize by integer extents, so that
/// the op needs no floats.
static void dropFactors(ResizeOp op, IntegerBuilder &math) {
  if (!isF32Tensor(op.getTarget()) || !isConstant(op.getTarget()) ||
      !op.getInput().getType().hasStaticShape() ||
      !op.getType().hasStaticShape())
    return;
  auto before = op.getTables(ShapeQuery());
  op.getTargetMutable().assign(
      math.createConstant(Tensor::vectorOf(op.getType().getShape())));
  if (llvm::equal(
          before, op.getTables(ShapeQuery()), [](const auto &a, const auto &b) {
            return a.first == b.first && a.second.indices == b.second.indices;
          }))
    return;
  // With a fractional factor, the extents alone may pick other pixels, so
  // gathers replace the resize.
  Value picked = op.getInput();
  for (const auto &[axis, table] : before)
    picked =
        math.gather(picked, axis, Tensor::vectorOf<int64_t>(table.indices));
  op.replaceAllUsesWith(picked);
}

bool quantopt::mergesElements(Operation *op) {
  return isa<ConcatOp, PadOp, SelectOp>(op);
}

/// Whether `op` computes with quantized elements.
static bool needsLowering(Operation *op) {
  if (isa<QuantizeOp>(op))
    return castsIntegers(op->getOperand(0).getDefiningOp());
  if (op->getNumOperands() == 0 || op->getNumResults() != 1 ||
      !isQuantized(op->getOperand(0).getType()))
    return false;
  if (auto own = dyn_cast<IntegerLoweringOpInterface>(op))
    return !own.isIntegerAlready();
  // A layer that was read from integer TOSA gives its sums already.
  if (isa<WeightedOpInterface>(op) &&
      getElementTypeOrSelf(op->getResult(0)).isInteger())
    return false;
  return isa<QuantizableOpInterface>(op) && !onlyMovesElements(op) &&
         !mergesElements(op);
}

static Expected<Scaled> compute(Operation *op, IntegerBuilder &math) {
  if (isa<QuantizeOp>(op)) {
    Value integers = op->getOperand(0).getDefiningOp()->getOperand(0);
    unsigned bits =
        std::min(getTensorType(integers).getElementTypeBitWidth(), 31U);
    Type wide = math.getBuilder().getI32Type();
    return Scaled{math.createAs<CastOp>(wide, integers),
                  {1},
                  std::ldexp(1, static_cast<int>(bits))};
  }
  if (auto own = dyn_cast<IntegerLoweringOpInterface>(op))
    return own.lowerToInteger(math);
  if (auto weighted = dyn_cast<WeightedOpInterface>(op))
    return lower(weighted, math);
  if (auto binary = dyn_cast<BinaryOpInterface>(op))
    return lower(binary, math);
  return makeError("it has no integer form; add it to 'float_node_list'");
}

static Clamp getOwnClamp(Operation *op) {
  if (auto clamp = dyn_cast<ClampOp>(op))
    return toClamp(clamp.getBoundsAttr());
  return net::getFusedClamp(op);
}

/// Returns the end of the chain of casts that are the only readers of `result`,
/// and narrows `clamp` to the ranges of the skipped types.
static Value skipCasts(Value result, Clamp &clamp) {
  while (result.hasOneUse() &&
         isa<QuantizeOp, RequantizeOp>(*result.user_begin())) {
    if (isQuantized(result.getType())) {
      QuantParams params = getQuantParams(result.getType());
      if (params.type.bits < 32 && !params.isPerTensor())
        break;
      Clamp range = params.type.bits < 32 ? getRepresentable(params) : Clamp();
      clamp = {std::clamp(clamp.min, range.min, range.max),
               std::clamp(clamp.max, range.min, range.max)};
    }
    result = result.user_begin()->getResult(0);
  }
  return result;
}

static Error lowerNode(Operation *op, Rounding rounding,
                       RewriterBase &rewriter) {
  IntegerBuilder math(op, rounding);
  if (auto resize = dyn_cast<ResizeOp>(op);
      resize && isQuantized(resize.getType()) && !needsLowering(op))
    dropFactors(resize, math);
  if (Value known = findKnownDecision(op, math)) {
    rewriter.replaceOp(op, known);
    return Error::success();
  }
  lowerDecision(op, math);
  if (!needsLowering(op))
    return Error::success();
  QO_ASSIGN(Scaled scaled, compute(op, math));
  logDecision("lowered", op->getResult(0),
              "stays within {0:f0} before it rounds", scaled.bound);
  Clamp clamp = getOwnClamp(op);
  Value result = skipCasts(op->getResult(0), clamp);
  QO_ASSIGN(Value lowered,
            math.finish(scaled, clamp, getElementTypeOrSelf(result)));
  if (Operation *last = lowered.getDefiningOp(); isNode(last) && isNode(op)) {
    lowered.setType(result.getType());
    // A weighted op keeps its name.
    if (!isa<WeightedOpInterface>(op)) {
      setNodeName(last, getNodeName(op));
      inheritNames(last, op);
    }
  }
  result.replaceAllUsesWith(lowered);
  for (Operation *dead = result.getDefiningOp(); dead;) {
    Operation *next =
        dead == op ? nullptr : dead->getOperand(0).getDefiningOp();
    rewriter.eraseOp(std::exchange(dead, next));
  }
  return Error::success();
}

/// Reports the float nodes that `--quantize` has not reported already.
static Error listFloatNodes(QuantizeState &state) {
  SmallVector<Operation *> nodes;
  constexpr StringRef kReason = "its operands or its result are not quantized";
  for (Operation &op : state.getBody()) {
    if (!isNode(&op) || op.hasAttr(kFloatReasonAttr) ||
        !isa<FloatType>(getElementTypeOrSelf(op.getResult(0))))
      continue;
    if (state.getConfig().isStrict)
      return makeError("'strict' is set, but {0} computes on floats; quantize "
                       "its operands and its result",
                       describeNode(&op));
    state.keepInFloat(&op, kReason);
    nodes.push_back(&op);
  }
  if (!nodes.empty())
    reportFloatNodes(nodes, kReason);
  return Error::success();
}

static Error prepare(QuantizeState &state, ArrayRef<Setting> options) {
  func::FuncOp network = state.getNetwork();
  QO_TRY(expandCalls(network));
  if (state.getStage() != Stage::Quantized &&
      llvm::none_of(getAllOps(network.front()), hasQuantized))
    return makeError(
        "the network is not quantized; run --calibrate and --quantize first");
  assignNodeNames(network);
  inlineSubgraphs(network, /*keepFloat=*/true);
  QuantConfig config = state.getConfig();
  QO_TRY(config.applyOptions(options));
  QO_TRY(state.setConfig(std::move(config)));
  return state.getRounding() == Rounding::Shift
             ? checkPowersOfTwo(network.front())
             : Error::success();
}

LogicalResult quantopt::lowerNetwork(QuantizeState &state,
                                     ArrayRef<Setting> options) {
  Location loc = state.getModule().getLoc();
  if (state.getStage() == Stage::Integer)
    return options.empty()
               ? success()
               : emitError(loc, "the network is in integer form already, so "
                                "the options would do nothing");
  attachIntegerLowerings(*loc.getContext());
  PassLog log("lower-to-integer", loc);
  if (failed(report(loc, prepare(state, options))))
    return failure();
  Block &body = state.getBody();
  skipFloats(body);
  separateDequantizes(body);
  if (failed(lowerTables(state)))
    return failure();
  placeRequantizes(body);
  if (state.getTarget().isIntegerOnly &&
      state.getConfig().keepsSignature != true)
    makeIntegerPorts(state.getNetwork());
  eraseDeadNodes(body);
  if (failed(traverseNetwork(body, [&](Operation *op, RewriterBase &rewriter) {
        Location nodeLoc = op->getLoc();
        std::string node = describeNode(op);
        return report(
            nodeLoc,
            inContext(node, lowerNode(op, state.getRounding(), rewriter)));
      })))
    return failure();
  mergeDequantizes(body);
  eraseDeadNodes(body);
  assignNodeNames(state.getNetwork());
  if (failed(report(loc, listFloatNodes(state))))
    return failure();
  state.setStage(Stage::Integer);
  return success();
}
