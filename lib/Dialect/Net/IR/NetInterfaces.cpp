//===- NetInterfaces.cpp - Facts about ops, and their checks --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/NetInterfaces.h"

#include "OpSupport.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

#include "quantopt/Dialect/Net/IR/NetInterfaces.cpp.inc"

bool net::isValidClamp(Attribute bounds) {
  auto values = dyn_cast<DenseF32ArrayAttr>(bounds);
  return values && values.size() == 2 && values[0] <= values[1];
}

bool net::isScaleFree(Clamp clamp) {
  return (clamp.min == 0 || std::isinf(clamp.min)) &&
         (clamp.max == 0 || std::isinf(clamp.max));
}

Clamp net::getRepresentable(const QuantParams &params) {
  return {params.dequantize(params.type.getMin()),
          params.dequantize(params.type.getMax())};
}

Clamp net::toClamp(DenseF32ArrayAttr bounds) {
  return bounds ? Clamp{bounds[0], bounds[1]} : Clamp();
}

DenseF32ArrayAttr net::toAttr(MLIRContext *context, Clamp clamp) {
  return DenseF32ArrayAttr::get(context, {clamp.min, clamp.max});
}

OperandRole net::getDefaultRole(Operation *op, unsigned index) {
  if (index == 0 || op->hasTrait<AllOperandsAreData>())
    return OperandRole::Activation;
  if (isa<WeightedOpInterface>(op))
    return index == 1 ? OperandRole::Weight : OperandRole::Bias;
  return OperandRole::Parameter;
}

Clamp net::getFusedClamp(Operation *op) {
  auto clampable = dyn_cast<ClampableOpInterface>(op);
  return clampable ? clampable.getFusedClamp() : Clamp();
}

QuantParams net::getSumParams(const QuantParams &input,
                              const QuantParams &weights, int64_t channels,
                              size_t axis) {
  QuantParams sums{.type = {32, true}};
  if (!weights.isPerTensor())
    sums.granularity.axis = axis;
  for (int64_t channel :
       llvm::seq<int64_t>(weights.isPerTensor() ? 1 : channels))
    sums.scales.push_back(input.scales[0] *
                          weights.scales[channel % weights.scales.size()]);
  sums.zeroPoints.resize(sums.scales.size());
  return sums;
}

/// Checks a bias or a result that holds sums, with channels along `axis`.
static Error checkSumType(StringRef what, Type type, size_t axis,
                          ArrayRef<float> expected) {
  if (!isQuantized(type) || getStorageType(type) != ElementType::I32)
    return makeError("the {0} must be quantized to i32", what);
  QuantParams params = getQuantParams(type);
  if (params.granularity.blockSize ||
      params.granularity.axis.value_or(axis) != axis)
    return makeError("the {0} must be quantized along axis {1}", what, axis);
  if (llvm::any_of(params.zeroPoints, llvm::identity()))
    return makeError("the {0} must have zero point 0", what);
  // Other tools may round the product differently.
  constexpr float kTolerance = 1e-5F;
  for (size_t i : llvm::seq(std::max(params.scales.size(), expected.size()))) {
    float scale = params.scales[i % params.scales.size()];
    float product = expected[i % expected.size()];
    if (std::abs(scale - product) > kTolerance * product)
      return makeError("the {0} has scale {1:e} in channel {2}, but the input "
                       "scale times the weight scale is {3:e}",
                       what, scale, i, product);
  }
  return Error::success();
}

static Error checkIntegerWeightedOp(WeightedOpInterface op) {
  if (!isQuantized(op.getWeights().getType()))
    return makeError("a quantized input needs quantized weights");
  QuantParams input = getQuantParams(op.getInput().getType());
  QuantParams weights = getQuantParams(op.getWeights().getType());
  if (!input.isPerTensor())
    return makeError("the input must be quantized per tensor");
  if (input.type.bits > 16 || weights.type.bits > 16)
    return makeError("the input and the weights may have at most 16 bits");
  std::optional<FilterLayout> filters = op.getFilterLayout();
  if (!weights.isPerTensor() &&
      (!filters ||
       (weights.granularity != Granularity{filters->getOutputAxis()} &&
        !(filters->hasGroupPerOutput() &&
          weights.granularity == Granularity{0}))))
    return makeError("the weights must be quantized per tensor or along their "
                     "output channels");

  std::vector<float> scales =
      getSumParams(input, weights,
                   filters ? filters->groups * filters->outputs : 1, 0)
          .scales;
  RankedTensorType result = getTensorType(op->getResult(0));
  bool holdsSums = llvm::is_contained({ElementType::I32, ElementType::I64},
                                      getStorageType(result));
  if (op.getBias() && (holdsSums || !isF32Tensor(op.getBias())))
    QO_TRY(checkSumType("bias", op.getBias().getType(), 0, scales));
  if (holdsSums && !isQuantized(result))
    return cast<ClampableOpInterface>(*op).getFusedClamp().isIdentity()
               ? Error::success()
               : makeError("plain sums cannot be clamped");
  if (isQuantized(result) && getQuantParams(result).type.bits == 32)
    return checkSumType("result", result, op.getChannelAxis(result.getRank()),
                        scales);
  if (!isQuantized(result) && !result.getElementType().isF32())
    return makeError("the result must be quantized, f32, i32 or i64");
  return Error::success();
}

static Error checkWeightedOp(WeightedOpInterface op) {
  Type input = op.getInput().getType().getElementType();
  if (isQuantized(input))
    return checkIntegerWeightedOp(op);
  if (!isa<FloatType>(input))
    return makeError("the input must be float or quantized");
  Type weights = op.getWeights().getType().getElementType();
  if (weights != input && !(input.isF32() && isQuantized(weights)))
    return makeError("{0} weights do not go with an {1} input", weights, input);
  if (getElementTypeOrSelf(op->getResult(0)) != input ||
      (op.getBias() && getElementTypeOrSelf(op.getBias()) != input))
    return makeError("the bias and the result must be {0}, like the input",
                     input);
  return Error::success();
}

Error net::checkElementTypes(Operation *op) {
  if (auto weighted = dyn_cast<WeightedOpInterface>(op))
    return checkWeightedOp(weighted);

  auto quantizable = cast<QuantizableOpInterface>(op);
  Type result = getElementTypeOrSelf(op->getResult(0));
  auto isPerTensor = [](Type type) {
    return isQuantized(type) && getQuantParams(type).isPerTensor();
  };
  for (OpOperand &operand : op->getOpOperands()) {
    unsigned index = operand.getOperandNumber();
    Type type = getElementTypeOrSelf(operand.get());
    if (quantizable.getOperandRole(index) == OperandRole::Parameter ||
        (type == result && !isQuantized(type)))
      continue;
    if (!isQuantized(type) || !isQuantized(result))
      return makeError("operand {0} holds {1}, but the result holds {2}", index,
                       type, result);
    if (!isPerTensor(type) || !isPerTensor(result))
      return makeError(
          "operand {0} and the result must be quantized per tensor", index);
    if (quantizable.getScaleRule() == ScaleRule::Shared &&
        getQuantParams(type) != getQuantParams(result))
      return makeError("the result must keep the input's quantized type");
  }
  auto clampable = dyn_cast<ClampableOpInterface>(op);
  if (clampable && !clampable.getFusedClamp().isIdentity() &&
      !isQuantized(result) && !result.isF32())
    return makeError("only f32 and quantized results can be clamped");
  return Error::success();
}

LogicalResult net::verifyElementTypes(Operation *op) {
  return reportInvalid(op, checkElementTypes(op));
}

static Error checkShapes(NodeOpInterface node) {
  QO_TRY(checkTensorTypes(node));
  QO_ASSIGN(Shape inferred, node.inferShape(ShapeQuery()));
  ShapeRef declared = getTensorType(node->getResult(0)).getShape();
  if (!areCompatible(inferred, declared))
    return makeError("the result has shape {0}, but the operands give {1}",
                     formatShape(declared), formatShape(inferred));
  return Error::success();
}

LogicalResult net::verifyShapes(Operation *op) {
  return reportInvalid(op, checkShapes(cast<NodeOpInterface>(op)));
}
