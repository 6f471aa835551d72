//===- LowerLinear.cpp - Ops that sum products ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Integer/Lowerings.h"
#include "Weights/Weights.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

Expected<int64_t> quantopt::countAlong(Value value, ShapeRef axes) {
  Shape extents;
  for (int64_t axis : axes)
    extents.push_back(getTensorType(value).getDimSize(axis));
  if (!isStatic(extents))
    return makeError("its integer form depends on a dynamic extent of {0}; fix "
                     "that with 'input_shapes'",
                     formatShape(getTensorType(value).getShape()));
  return std::max<int64_t>(getNumElements(extents), 1);
}

/// Returns the largest magnitude that a partial sum of `op` can have, for any
/// input.
static Expected<double> boundAccumulator(WeightedOpInterface op) {
  QuantParams input = getQuantParams(op.getInput().getType());
  QuantizedWeights weights{getQuantParams(op.getWeights().getType()),
                           getConstant(op.getWeights())};
  double bias = 0;
  if (op.getBias()) {
    if (!isConstant(op.getBias()))
      return makeError(
          "the bias must be a constant, to prove that its sums fit");
    for (double value : getConstant(op.getBias()).toVector<double>())
      bias = std::max(bias, std::abs(value));
  }
  std::optional<FilterLayout> filters = op.getFilterLayout();
  if (filters && weights.stored)
    return *llvm::max_element(boundSums(*filters, weights, input, {})) + bias;
  QO_ASSIGN(int64_t depth,
            filters ? filters->inputs * filters->taps
                    : countAlong(op.getInput(),
                                 op.getInput().getType().getRank() - 1));
  return static_cast<double>(depth) * getBound(input) *
             getBound(weights.params) +
         bias;
}

/// Makes `op` return its plain sums.
static Expected<Scaled> exposeSums(WeightedOpInterface op) {
  QO_ASSIGN(double bound, boundAccumulator(op));
  bool isWide = getQuantParams(op.getInput().getType()).type.bits > 8 ||
                getQuantParams(op.getWeights().getType()).type.bits > 8;
  int bits = isWide ? 48 : 32;
  if (bound >= std::ldexp(1, bits - 1))
    return makeError(
        "its sums may reach {0:e1}, which overflows a {1}-bit accumulator; "
        "give it fewer 'weight_bits'{2}, or split the layer",
        bound, bits, isWide ? "" : " or 16 'activation_bits'");
  Value sums = op->getResult(0);
  sums.setType(getTensorType(sums).clone(
      IntegerType::get(op.getContext(), isWide ? 64 : 32)));
  cast<ClampableOpInterface>(*op).setFusedClamp({});
  QuantParams params =
      getSumParams(op, op.getChannelAxis(getTensorType(sums).getRank()));
  return Scaled{sums, llvm::to_vector_of<double>(params.scales),
                std::max(bound, 1.0), params.granularity.axis};
}

Expected<Scaled> quantopt::lower(WeightedOpInterface op, IntegerBuilder &math) {
  Value bias = op.getBias();
  if (bias && isF32Tensor(bias) && isConstant(bias)) {
    QO_ASSIGN(bias, createIntegerBias(op, math.getBuilder()));
  }
  auto copy = cast<WeightedOpInterface>(math.getBuilder().clone(*op));
  if (bias)
    copy->setOperand(2, bias);
  return exposeSums(copy);
}

/// Returns the reciprocal of each window's divisor, in the rank of the result.
static Tensor getInverseCounts(const Window &window, bool countsPadding) {
  WindowTaps taps(window);
  std::vector<double> inverses;
  for (int64_t pixel : llvm::seq(taps.getNumOutputPixels()))
    inverses.push_back(
        1 / static_cast<double>(taps.getDivisor(pixel, countsPadding)));
  Shape shape{1, 1};
  for (const WindowAxis &axis : window)
    shape.push_back(axis.output);
  return Tensor::copyOf<double>(shape, inverses);
}

/// A depthwise convolution sums any window, and its rescale divides.
Expected<Scaled> quantopt::lower(AvgPoolOp op, IntegerBuilder &math) {
  OpBuilder &builder = math.getBuilder();
  QO_ASSIGN(int64_t channels, countAlong(op.getInput(), 1));
  QO_ASSIGN(Window window, op.getWindow(ShapeQuery()));
  bool mayVary = op.getAutoPad() || op.getCeilMode() ||
                 (op.getPads() && !op.getCountPadding());
  Shape kernel{channels, 1}, strides, dilations, pads(2 * window.size());
  for (auto [index, axis] : llvm::enumerate(window)) {
    kernel.push_back(axis.kernel);
    strides.push_back(axis.stride);
    dilations.push_back(axis.dilation);
    pads[index] = axis.padBefore;
    pads[index + window.size()] = axis.padAfter;
    if (!mayVary)
      continue;
    QO_TRY(
        countAlong(op.getInput(), static_cast<int64_t>(index) + 2).takeError());
    pads[index + window.size()] = std::max<int64_t>(axis.getOverhang(), 0);
  }
  Value ones = math.createConstant(
      Tensor::copyOf<int8_t>(kernel,
                             std::vector<int8_t>(getNumElements(kernel), 1)),
      cantFail(getQuantizedType(op.getContext(), {{}, {1}, {0}}, kernel)));
  Value conv = math.createAs<ConvOp>(
      getElementTypeOrSelf(op.getInput()), op.getInput(), ones, Value(),
      builder.getDenseI64ArrayAttr(strides),
      builder.getDenseI64ArrayAttr(dilations),
      builder.getDenseI64ArrayAttr(pads), channels, AutoPadAttr(),
      DenseF32ArrayAttr());
  QO_ASSIGN(Scaled sums, exposeSums(conv.getDefiningOp<WeightedOpInterface>()));
  if (!mayVary)
    return sums.times(1 / static_cast<double>(getNumElements(op.getKernel())));
  Tensor inverses = getInverseCounts(window, op.getCountPadding());
  if (llvm::all_equal(inverses.getValues<double>()))
    return sums.times(inverses.getValues<double>().front());
  return math.multiply(sums, math.constant(inverses, 1 << 15));
}

static Expected<Scaled> lowerSum(Value input, ShapeRef axes, bool keepDims,
                                 bool isMean, IntegerBuilder &math) {
  QO_ASSIGN(double count, countAlong(input, axes));
  Scaled terms =
      math.narrow(math.read(input), std::max((1 << 30) / count, 1.0));
  if (terms.bound * count > INT32_MAX)
    return makeError("a sum of {0:f0} elements overflows 32 bits", count);
  return Scaled{math.reduce(ReduceKind::Sum, terms.integers, axes, keepDims),
                {terms.getScale() / (isMean ? count : 1)},
                terms.bound * count};
}

Expected<Scaled> quantopt::lower(GlobalAvgPoolOp op, IntegerBuilder &math) {
  return lowerSum(
      op.getInput(),
      llvm::to_vector(llvm::seq<int64_t>(2, op.getType().getRank())),
      /*keepDims=*/true, /*isMean=*/true, math);
}

Scaled quantopt::findExtremes(ReduceKind kind, Value quantized, ShapeRef axes,
                              bool keepDims, IntegerBuilder &math) {
  Scaled extremes = math.read(quantized);
  Type type = getElementTypeOrSelf(extremes.integers);
  if (!isQuantized(type)) {
    extremes.integers = math.reduce(kind, extremes.integers, axes, keepDims);
    return extremes;
  }
  Value stored = viewStorage(math.getBuilder(), extremes.integers.getLoc(),
                             extremes.integers);
  Value picked = math.reduce(kind, stored, axes, keepDims);
  extremes.integers =
      StorageCastOp::create(math.getBuilder(), picked.getLoc(),
                            getTensorType(picked).clone(type), picked);
  return extremes;
}

Expected<Scaled> quantopt::lower(ReduceOp op, IntegerBuilder &math) {
  if (op.getKind() == ReduceKind::Prod)
    return makeError(
        "a product has no integer form; add it to 'float_node_list'");
  if (op.getKind() == ReduceKind::Sum || op.getKind() == ReduceKind::Mean)
    return lowerSum(op.getInput(), op.getAxes(), op.getKeepDims(),
                    op.getKind() == ReduceKind::Mean, math);
  return findExtremes(op.getKind(), op.getInput(), op.getAxes(),
                      op.getKeepDims(), math);
}

/// Sums the weighted neighbours along `axis`.
static Scaled blend(const Scaled &input, size_t axis, const BlendTable &table,
                    IntegerBuilder &math) {
  constexpr double kWeightScale = 1.0 / (1 << 13);
  Shape shape(getTensorType(input.integers).getRank(), 1);
  shape[axis] = static_cast<int64_t>(table.indices.size() / table.width);
  Value sum;
  std::vector<double> gains(shape[axis]);
  for (size_t tap : llvm::seq(table.width)) {
    std::vector<int32_t> indices;
    std::vector<float> weights;
    for (size_t i = tap; i < table.indices.size(); i += table.width) {
      indices.push_back(static_cast<int32_t>(table.indices[i]));
      weights.push_back(table.weights[i]);
      gains[i / table.width] +=
          std::ceil(std::abs(table.weights[i]) / kWeightScale);
    }
    Value picked =
        math.gather(input.integers, axis, Tensor::vectorOf<int32_t>(indices));
    Value term = math.create<MulOp>(
        {picked,
         math.constantAt(Tensor::copyOf<float>(shape, weights), kWeightScale)
             .integers});
    sum = sum ? math.create<AddOp>({sum, term}) : term;
  }
  return {sum,
          {input.getScale() * kWeightScale},
          input.bound * *llvm::max_element(gains)};
}

Expected<Scaled> quantopt::lower(ResizeOp op, IntegerBuilder &math) {
  // Only a factor of 1 tells that a dynamic extent stays.
  Tensor factors =
      isF32Tensor(op.getTarget()) ? getConstant(op.getTarget()) : Tensor();
  for (int64_t axis : llvm::seq(op.getType().getRank()))
    if (!factors || factors.getValues<float>()[axis] != 1) {
      QO_TRY(countAlong(op.getInput(), axis).takeError());
      QO_TRY(countAlong(op, axis).takeError());
    }
  if (isF32Tensor(op.getTarget()) && !factors)
    return makeError("its factors must be constants");
  Scaled result = math.read(op.getInput());
  for (const auto &[axis, table] : op.getTables(ShapeQuery()))
    result = blend(math.narrow(result, 1 << 16), axis, table, math);
  return result;
}
