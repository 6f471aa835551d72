//===- Fuse.cpp - Merging neighbours into a node --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"

#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static ChannelAffine makeIdentity(int64_t channels) {
  return {std::vector<double>(channels, 1), std::vector<double>(channels, 0)};
}

/// Returns the value of `constant` for each channel, if it varies along no axis
/// of `input` but `axis`.
static std::optional<std::vector<double>>
getPerChannel(Value constant, Value input, size_t axis, int64_t channels) {
  Tensor values = getConstant(constant);
  size_t rank = getTensorType(input).getRank();
  if (!values || values.getRank() > rank)
    return std::nullopt;
  int64_t extent = expandToRank(values.getShape(), rank)[axis];
  if (values.getNumElements() != extent || (extent != 1 && extent != channels))
    return std::nullopt;
  std::vector<double> result = values.toVector<double>();
  result.resize(channels, double(result.front()));
  return result;
}

/// Returns what `user` does to each channel of `input`, if that is affine.
static std::optional<ChannelAffine>
getChannelAffine(Operation *user, Value input, size_t axis, int64_t channels) {
  if (auto norm = dyn_cast<BatchNormOp>(user)) {
    auto parameters =
        llvm::map_to_vector(norm.getOperands().drop_front(), getConstant);
    if (axis != 1 || !llvm::all_of(parameters, [&](const Tensor &parameter) {
          return parameter && parameter.getNumElements() == channels;
        }))
      return std::nullopt;
    return norm.getAffine(parameters);
  }

  auto binary = dyn_cast<BinaryOpInterface>(user);
  if (!binary)
    return std::nullopt;
  bool isFirst = user->getOperand(0) == input;
  std::optional<std::vector<double>> values =
      getPerChannel(user->getOperand(isFirst ? 1 : 0), input, axis, channels);
  if (!values)
    return std::nullopt;
  ChannelAffine affine = makeIdentity(channels);
  BinaryKind kind = binary.getBinaryKind();
  for (auto [factor, term, value] :
       llvm::zip_equal(affine.factors, affine.terms, *values)) {
    if (kind == BinaryKind::Add) {
      term = value;
    } else if (kind == BinaryKind::Sub) {
      factor = isFirst ? 1 : -1;
      term = -factor * value;
    } else if (kind == BinaryKind::Mul) {
      factor = value;
    } else if (kind == BinaryKind::Div && isFirst) {
      factor = 1 / value;
    } else {
      return std::nullopt;
    }
  }
  return affine;
}

static bool isFinite(const ChannelAffine &affine) {
  return llvm::all_of(llvm::concat<const double>(affine.factors, affine.terms),
                      [](double value) { return std::isfinite(value); });
}

/// If the result of `op` goes through a reshape that keeps the last axis, and
/// then into a clamp or arithmetic with a constant, swaps those two so that
/// `op` can absorb the second.
static void hoistOverReshapes(Operation *op, RewriterBase &rewriter) {
  Value result = op->getResult(0);
  int64_t channels = getTensorType(result).getShape().back();
  auto reshape = dyn_cast_or_null<ReshapeOp>(getSoleUser(result));
  Operation *user = reshape ? getSoleUser(reshape) : nullptr;
  if (!user || isDynamic(channels) || reshape.getType().getRank() == 0 ||
      reshape.getType().getShape().back() != channels ||
      user->getNumResults() != 1 ||
      user->getResult(0).getType() != reshape.getType() ||
      !(isa<ClampOp>(user) ||
        (isa<BinaryOpInterface>(user) &&
         getChannelAffine(user, reshape, reshape.getType().getRank() - 1,
                          channels))))
    return;
  rewriter.setInsertionPoint(reshape);
  for (OpOperand &operand : user->getOpOperands()) {
    Tensor values = getConstant(operand.get());
    operand.set(values ? createConstant(rewriter, user->getLoc(),
                                        values.reshape(values.getNumElements()))
                       : result);
  }
  user->getResult(0).replaceAllUsesWith(reshape);
  user->getResult(0).setType(result.getType());
  user->moveBefore(reshape);
  reshape.getInputMutable().assign(user->getResult(0));
  setCutName(reshape, getCutName(user));
  if (auto back = dyn_cast_or_null<ReshapeOp>(getSoleUser(reshape))) {
    composeReshapes(back, rewriter);
    if (back.getInput().getType() == back.getType() &&
        back.getType().hasStaticShape() &&
        back.getInput() == user->getResult(0))
      absorbUser(user, back, rewriter);
  }
  rewriter.setInsertionPoint(op);
}

/// Absorbs the chain of per-channel affine nodes after `op`, and appends what
/// they do to `total`. Returns whether there were any.
static bool absorbAffineUsers(Operation *op, size_t axis, ChannelAffine &total,
                              RewriterBase &rewriter) {
  Value result = op->getResult(0);
  auto clampable = dyn_cast<ClampableOpInterface>(op);
  bool changed = false;
  auto findUser = [&] {
    if (isa<MatMulOp>(op))
      hoistOverReshapes(op, rewriter);
    return getSoleUser(result);
  };
  while (Operation *user = findUser()) {
    std::optional<ChannelAffine> next =
        getChannelAffine(user, result, axis, std::ssize(total.factors));
    auto clamped = dyn_cast<ClampableOpInterface>(user);
    Clamp clamp = clamped ? clamped.getFusedClamp() : Clamp();
    if (!next || !isFinite(*next) ||
        !(clampable ? clampable.getFusedClamp() : clamp).isIdentity())
      break;
    for (size_t c : llvm::seq(total.factors.size())) {
      total.factors[c] *= next->factors[c];
      total.terms[c] = total.terms[c] * next->factors[c] + next->terms[c];
    }
    if (clampable)
      clampable.setFusedClamp(clamp);
    absorbUser(op, user, rewriter);
    changed = true;
  }
  return changed;
}

static Value createVector(Operation *op, ArrayRef<double> values,
                          StringRef suffix, OpBuilder &builder) {
  return createConstant(builder, op->getLoc(),
                        Tensor::vectorOf(values).convertTo(ElementType::F32),
                        getNodeName(op) + suffix);
}

static void foldAffineUsers(LayerNormOp norm, RewriterBase &rewriter) {
  int64_t length = norm.getType().getShape().back();
  if (length < 1 || !llvm::all_of(norm.getParameters(), isConstant))
    return;
  ChannelAffine total = makeIdentity(length);
  for (auto [parameter, values] : llvm::zip(
           norm.getParameters(), std::array{&total.factors, &total.terms}))
    *values = getConstant(parameter).toVector<double>();
  if (!absorbAffineUsers(norm, norm.getType().getRank() - 1, total, rewriter))
    return;
  norm.getParametersMutable().assign(
      createVector(norm, total.factors, ".scale", rewriter));
  if (llvm::count(total.terms, 0.0) != length)
    norm.getParametersMutable().append(
        createVector(norm, total.terms, ".offset", rewriter));
}

static void foldAffineUsers(WeightedOpInterface op, RewriterBase &rewriter) {
  std::optional<FilterLayout> filters = op.getFilterLayout();
  if (!filters || !getHeldElements(op.getWeights()) ||
      !isF32Tensor(op.getWeights()) ||
      (op.getBias() && !isConstant(op.getBias())))
    return;
  Value result = op->getResult(0);
  int64_t channels = filters->groups * filters->outputs;
  size_t axis = op.getChannelAxis(getTensorType(result).getRank());
  ChannelAffine total = makeIdentity(channels);
  if (op.getBias())
    total.terms = getConstant(op.getBias()).toVector<double>();
  if (!absorbAffineUsers(op, axis, total, rewriter))
    return;
  ArrayRef<double> factors = total.factors;

  Value scaled = op.getWeights();
  if (llvm::count(factors, 1.0) != channels) {
    Tensor weights = getConstant(op.getWeights()).clone();
    filters->forEachFilter(
        weights.getData<float>(),
        [&](int64_t, int64_t output, MutableArrayRef<float> taps) {
          for (float &tap : taps)
            tap = static_cast<float>(tap * factors[output]);
        });
    scaled = createConstant(rewriter, op.getLoc(), weights,
                            getNodeName(op) + ".folded_weights");
  }
  Value newBias = createVector(op, total.terms, ".folded_bias", rewriter);
  op->setOperands({op.getInput(), scaled, newBias});
}

static void foldPadding(ConvOp conv, RewriterBase &rewriter) {
  auto pad = conv.getInput().getDefiningOp<PadOp>();
  if (!pad || hasOwnBackend(pad) || conv.getAutoPad() ||
      pad.getMode() != PadMode::Constant || !pad.getValue().isZero() ||
      !isConstant(pad.getPads()))
    return;
  std::vector<int64_t> amounts = getConstant(pad.getPads()).toVector<int64_t>();
  size_t rank = amounts.size() / 2;
  Shape pads;
  for (auto [index, amount] : llvm::enumerate(amounts)) {
    bool isSpatial = index % rank >= 2;
    if (amount < 0 || (!isSpatial && amount != 0))
      return;
    if (isSpatial)
      pads.push_back(amount);
  }
  for (auto [total, own] : llvm::zip(pads, conv.getPads().value_or(ShapeRef())))
    total += own;
  logDecision("absorbed", conv, "takes over {0}", describeNode(pad));
  conv.setPads(pads);
  bypassProducer(conv, rewriter);
}

/// Removes slices that crop only what `conv` never reads. Exporters of TOSA add
/// them, because its windows must fit the input exactly.
static void dropCrops(ConvOp conv, RewriterBase &rewriter) {
  while (auto slice = conv.getInput().getDefiningOp<SliceOp>()) {
    RankedTensorType whole = slice.getInput().getType();
    if (hasOwnBackend(slice) || conv.getAutoPad() || !whole.hasStaticShape() ||
        !isConstant(slice.getStarts()) || !isConstant(slice.getEnds()))
      return;
    // A window exists only on an input with the right channels.
    FilterLayout filters = *conv.getFilterLayout();
    if (whole.getDimSize(1) != filters.groups * filters.inputs)
      return;
    Window cropped = conv.getInputWindow(slice.getType().getShape());
    Window window = conv.getInputWindow(whole.getShape());
    for (auto [axis, range] :
         llvm::enumerate(cantFail(slice.getRanges(ShapeQuery())))) {
      bool isUnread = axis >= 2 && window[axis - 2].padAfter == 0 &&
                      window[axis - 2].output == cropped[axis - 2].output;
      if (range.start != 0 || range.step != 1 ||
          (range.count != whole.getDimSize(axis) && !isUnread))
        return;
    }
    logDecision("absorbed", conv, "takes over {0}", describeNode(slice));
    bypassProducer(conv, rewriter);
  }
}

static void fuseClamp(ClampableOpInterface op, RewriterBase &rewriter) {
  auto clamp = dyn_cast_or_null<ClampOp>(getSoleUser(op->getResult(0)));
  if (!clamp || !op.getFusedClamp().isIdentity())
    return;
  op.setFusedClamp(toClamp(clamp.getBoundsAttr()));
  absorbUser(op, clamp, rewriter);
}

/// Back ends have an integer kernel for the pool, but not for the mean.
static void convertToGlobalPool(ReduceOp mean, RewriterBase &rewriter) {
  RankedTensorType input = mean.getInput().getType();
  if (mean.getKind() != ReduceKind::Mean || input.getRank() < 4 ||
      std::ssize(mean.getAxes()) != input.getRank() - 2 ||
      *llvm::min_element(mean.getAxes()) != 2)
    return;
  Shape pooled(input.getShape());
  std::fill(pooled.begin() + 2, pooled.end(), 1);
  Value result = GlobalAvgPoolOp::create(
      rewriter, mean.getLoc(), input.clone(pooled), mean.getInput(),
      mean.getNodeNameAttr(), mean.getFusedAttr());
  if (!mean.getKeepDims())
    result = FlattenOp::create(rewriter, mean.getLoc(), mean.getType(), result,
                               /*axis=*/1, nullptr, nullptr);
  logDecision("global-pools", mean, "becomes a global pool");
  result.setType(mean.getType());
  rewriter.replaceOp(mean, result);
}

void net::fuse(func::FuncOp network) {
  PassLog log("net-fuse", network.getLoc());
  rewriteNodes(network.front(), [](Operation *node, RewriterBase &rewriter) {
    if (!isa<NodeOpInterface>(node) || !isF32Tensor(node->getResult(0)))
      return;
    if (auto mean = dyn_cast<ReduceOp>(node))
      return convertToGlobalPool(mean, rewriter);
    if (auto norm = dyn_cast<LayerNormOp>(node))
      return foldAffineUsers(norm, rewriter);
    if (auto conv = dyn_cast<ConvOp>(node)) {
      dropCrops(conv, rewriter);
      foldPadding(conv, rewriter);
    }
    if (auto weighted = dyn_cast<WeightedOpInterface>(node))
      foldAffineUsers(weighted, rewriter);
    if (auto clampable = dyn_cast<ClampableOpInterface>(node))
      fuseClamp(clampable, rewriter);
  });
}
