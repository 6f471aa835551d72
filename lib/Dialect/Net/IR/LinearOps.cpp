//===- LinearOps.cpp - Ops with weights -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/LinearOps.h"

#include "OpSupport.h"

#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

#define GET_OP_CLASSES
#include "quantopt/Dialect/Net/IR/LinearOps.cpp.inc"

void NetDialect::registerLinearOps() {
  addOperations<
#define GET_OP_LIST
#include "quantopt/Dialect/Net/IR/LinearOps.cpp.inc"
      >();
}

static Error checkPerChannel(StringRef what, Value value, int64_t channels,
                             const ShapeQuery &query) {
  if (!value || areCompatible(query.getShape(value), ShapeRef(channels)))
    return Error::success();
  return makeError("the {0} needs shape {1}, not {2}", what,
                   formatShape(channels), formatShape(query.getShape(value)));
}

static std::optional<FilterLayout>
getConvFilters(ShapeRef weights, int64_t groups, bool isTransposed) {
  if (weights.size() < 3 || !isStatic(weights) || groups < 1 ||
      groups > weights[0] || weights[0] % groups != 0 || weights[1] == 0)
    return std::nullopt;
  FilterLayout filters{groups, weights[0] / groups, weights[1],
                       getNumElements(weights.drop_front(2)), isTransposed};
  if (isTransposed)
    std::swap(filters.inputs, filters.outputs);
  return filters;
}

/// Returns the geometry of a convolution, without its window.
template <typename Op>
static Expected<ConvGeometry> getChannels(Op op, const ShapeQuery &query) {
  Shape input = query.getShape(op.getInput());
  Shape weights = query.getShape(op.getWeights());
  if (input.size() < 3 || weights.size() != input.size())
    return makeError("the input and the weights need one rank of 3 or more, "
                     "but have shapes {0} and {1}",
                     formatShape(input), formatShape(weights));
  auto groups = static_cast<int64_t>(op.getGroups());
  bool isTransposed = std::is_same_v<Op, ConvTransposeOp>;
  std::optional<FilterLayout> filters =
      getConvFilters(weights, groups, isTransposed);
  if (!filters)
    return makeError("weights of shape {0} do not form {1} static groups",
                     formatShape(weights), groups);
  ConvGeometry geometry{input[0],
                        groups * filters->inputs,
                        groups * filters->outputs,
                        groups,
                        {},
                        isTransposed};
  if (!areCompatible(input[1], geometry.inputChannels))
    return makeError("the input has {0} channels, but the weights need {1}",
                     input[1], geometry.inputChannels);
  QO_TRY(checkPerChannel("bias", op.getBias(), geometry.outputChannels, query));
  return geometry;
}

static Expected<Shape> getResultShape(Expected<ConvGeometry> geometry) {
  if (!geometry)
    return geometry.takeError();
  return getWindowedShape(geometry->batch, geometry->outputChannels,
                          geometry->window);
}

Expected<ConvGeometry> ConvOp::getGeometry(const ShapeQuery &query) {
  QO_ASSIGN(ConvGeometry geometry, getChannels(*this, query));
  Shape weights = query.getShape(getWeights());
  auto spec = WindowSpec::of(*this, ShapeRef(weights).drop_front(2));
  spec.autoPad = getAutoPad();
  QO_ASSIGN(geometry.window, spec.slideOver(query.getShape(getInput())));
  return geometry;
}

namespace {
struct KnownInput final : ShapeQuery {
  KnownInput(Value input, ShapeRef shape) : input(input), shape(shape) {}
  Shape getShape(Value value) const override {
    return value == input ? Shape(shape) : ShapeQuery::getShape(value);
  }
  Value input;
  ShapeRef shape;
};
} // namespace

Window ConvOp::getInputWindow(ShapeRef input) {
  return cantFail(getGeometry(KnownInput(getInput(), input))).window;
}

Expected<Shape> ConvOp::inferShape(const ShapeQuery &query) {
  return getResultShape(getGeometry(query));
}

std::optional<FilterLayout> ConvOp::getFilterLayout() {
  return getConvFilters(getWeights().getType().getShape(),
                        static_cast<int64_t>(getGroups()), false);
}

Expected<ConvGeometry> ConvTransposeOp::getGeometry(const ShapeQuery &query) {
  QO_ASSIGN(ConvGeometry geometry, getChannels(*this, query));
  Shape weights = query.getShape(getWeights());
  QO_ASSIGN(geometry.window,
            WindowSpec::of(*this, ShapeRef(weights).drop_front(2))
                .getAxes(query.getShape(getInput())));
  Shape extras(geometry.window.size(), 0);
  if (std::optional<ShapeRef> given = getOutputPadding())
    extras.assign(*given);
  if (extras.size() != geometry.window.size())
    return makeError("'output_padding' needs {0} entries, not {1}",
                     geometry.window.size(), extras.size());

  for (auto [axis, extra] : llvm::zip(geometry.window, extras)) {
    if (extra < 0 || extra >= std::max(axis.stride, axis.dilation))
      return makeError("'output_padding' must be less than the stride or the "
                       "dilation, and not negative");
    axis.padAfter -= extra;
    if (isDynamic(axis.input))
      continue;
    axis.output = (axis.input - 1) * axis.stride + axis.getSpan() -
                  axis.padBefore - axis.padAfter;
    if (axis.output < 1)
      return makeError("'pads' crop the whole output");
  }
  return geometry;
}

Expected<Shape> ConvTransposeOp::inferShape(const ShapeQuery &query) {
  return getResultShape(getGeometry(query));
}

std::optional<FilterLayout> ConvTransposeOp::getFilterLayout() {
  return getConvFilters(getWeights().getType().getShape(),
                        static_cast<int64_t>(getGroups()), true);
}

Expected<Shape> MatMulOp::inferShape(const ShapeQuery &query) {
  Shape lhs = query.getShape(getInput());
  Shape rhs = query.getShape(getWeights());
  if (lhs.size() < 2 || rhs.size() < 2)
    return makeError("both operands need rank 2 or more");
  int64_t columns = rhs.pop_back_val();
  int64_t depth = rhs.pop_back_val();
  if (getTransposed())
    std::swap(depth, columns);
  if (!areCompatible(lhs.back(), depth))
    return makeError("the input has {0} columns, but the weights need {1}",
                     lhs.back(), depth);
  QO_TRY(checkPerChannel("bias", getBias(), columns, query));
  QO_ASSIGN(Shape shape, broadcastShapes(ShapeRef(lhs).drop_back(2), rhs));
  shape.append({lhs[lhs.size() - 2], columns});
  return shape;
}

std::optional<FilterLayout> MatMulOp::getFilterLayout() {
  ShapeRef shape = getWeights().getType().getShape();
  if (shape.size() != 2 || getNumElements(shape) <= 0)
    return std::nullopt;
  bool isInputMajor = !getTransposed();
  return FilterLayout{1, shape[isInputMajor ? 1 : 0],
                      shape[isInputMajor ? 0 : 1], 1, isInputMajor};
}

Expected<Shape> LayerNormOp::inferShape(const ShapeQuery &query) {
  Shape shape = query.getShape(getInput());
  if (shape.empty() || getParameters().size() > 2)
    return makeError(
        "needs an input of rank 1 or more, and at most a scale and an offset");
  if (getEpsilon().isNegative() || !getEpsilon().isFinite())
    return makeError("'epsilon' must be finite, and not negative");
  for (Value parameter : getParameters())
    QO_TRY(checkPerChannel("parameter", parameter, shape.back(), query));
  return shape;
}

Expected<Shape> BatchNormOp::inferShape(const ShapeQuery &query) {
  Shape shape = query.getShape(getInput());
  if (shape.size() < 2)
    return makeError("the input needs a channel axis");
  for (Value parameter : getOperands().drop_front()) {
    QO_TRY(checkPerChannel("parameter", parameter, shape[1], query));
    if (isDynamic(shape[1]))
      shape[1] = query.getShape(parameter)[0];
  }
  return shape;
}

LogicalResult BatchNormOp::verify() {
  if (getType().getElementType() != getInput().getType().getElementType())
    return emitOpError("the result must have the input's element type");
  return success();
}

ChannelAffine BatchNormOp::getAffine(ArrayRef<Tensor> parameters) {
  ChannelAffine affine{parameters[0].toVector<double>(),
                       parameters[1].toVector<double>()};
  double epsilon = getEpsilon().convertToDouble();
  for (auto [factor, term, mean, variance] : llvm::zip_equal(
           affine.factors, affine.terms, parameters[2].toVector<double>(),
           parameters[3].toVector<double>())) {
    factor /= std::sqrt(variance + epsilon);
    term -= mean * factor;
  }
  return affine;
}
