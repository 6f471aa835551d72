//===- LiteRtBuilder.cpp - Creates LiteRT's ops ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "LiteRtBuilder.h"
#include "LiteRtMicro.h"

#include "quantopt/Conversion/LiteRt.h"
#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Kernels/Quantize.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::litert;
using namespace quantopt::net;

/// Returns the version of an op, by which an old runtime can tell that it lacks
/// the kernel for these types.
static int64_t getVersion(StringRef name, ArrayRef<Value> operands) {
  if (name == "BROADCAST_TO")
    return 2;
  if (name == "DEQUANTIZE" && getElementTypeOrSelf(operands.front()).isF16())
    return 3;
  if (llvm::none_of(operands, [](Value operand) {
        return operand && isQuantized(operand.getType());
      }))
    return 1;
  return llvm::StringSwitch<int64_t>(name)
      .Case("FULLY_CONNECTED", 5)
      .Cases({"CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"}, 3)
      .Cases({"ADD", "AVERAGE_POOL_2D", "CONCATENATION", "DEQUANTIZE",
              "LOGISTIC", "MAX_POOL_2D", "MEAN", "MUL", "PAD", "SOFTMAX",
              "TANH"},
             2)
      .Default(1);
}

ValueRange LiteRtBuilder::create(StringRef name, ArrayRef<Value> operands,
                                 TypeRange results, Options options) {
  return createOpaque(
             builder, loc,
             {kLiteRtDomain, name, getVersion(name, operands), options},
             operands, results)
      .getResults();
}

Value LiteRtBuilder::create(StringRef name, ArrayRef<Value> operands,
                            ShapeRef shape, Type element, Options options) {
  return create(name, operands, RankedTensorType::get(shape, element), options)
      .front();
}

Value LiteRtBuilder::createConstant(const Tensor &tensor) {
  return net::createConstant(builder, loc, tensor, "weights");
}

Value LiteRtBuilder::createStored(const Tensor &stored,
                                  const QuantParams &params) {
  return net::createConstant(
      builder, loc, stored, "weights",
      cantFail(
          getQuantizedType(builder.getContext(), params, stored.getShape())));
}

Value LiteRtBuilder::createInts(ShapeRef values) {
  Shape ints(values);
  llvm::replace(ints, kDynamic, int64_t(-1));
  return createConstant(
      Tensor::vectorOf<int64_t>(ints).convertTo(ElementType::I32));
}

/// Returns a constant of the element type of `like`.
static Value createLike(Value like, const Tensor &elements,
                        LiteRtBuilder &file) {
  return net::createConstant(file.builder, file.loc, elements, "weights",
                             getElementTypeOrSelf(like));
}

Value LiteRtBuilder::createTranspose(Value value, ShapeRef permutation) {
  if (isConstant(value))
    return createLike(
        value, Placed::of(getConstant(value)).getConstant(permutation), *this);
  return create("TRANSPOSE", {value, createInts(permutation)},
                permute(getTensorType(value).getShape(), permutation),
                getElementTypeOrSelf(value));
}

/// Adds and drops axes of extent 1. RESHAPE allows only one open extent, but
/// SQUEEZE and EXPAND_DIMS keep any number.
Value LiteRtBuilder::changeUnitAxes(Value value, ShapeRef shape) {
  Shape present(getTensorType(value).getShape());
  if (dropUnitAxes(present) != dropUnitAxes(shape)) {
    std::ignore = failForOpenShape();
    return create("ZEROS_LIKE", value, shape, getElementTypeOrSelf(value));
  }
  for (int64_t axis = 0; ShapeRef(present) != shape;) {
    bool isThere = axis < std::ssize(present);
    if (isThere && axis < std::ssize(shape) && present[axis] == shape[axis]) {
      ++axis;
    } else if (isThere && present[axis] == 1) {
      present.erase(present.begin() + axis);
      value = create(
          "SQUEEZE", value, present, getElementTypeOrSelf(value),
          NamedAttribute("squeeze_dims", builder.getDenseI64ArrayAttr(axis)));
    } else {
      present.insert(present.begin() + axis, 1);
      value = create("EXPAND_DIMS", {value, createInts(axis)}, present,
                     getElementTypeOrSelf(value));
    }
  }
  return value;
}

Value LiteRtBuilder::createReshape(Value value, ShapeRef shape) {
  if (getTensorType(value).getShape() == shape)
    return value;
  if (isConstant(value))
    return createLike(value, getConstant(value).reshape(shape), *this);
  if (llvm::count_if(shape, isDynamic) > 1)
    return changeUnitAxes(value, shape);
  if (auto earlier = value.getDefiningOp<CompositeOp>();
      earlier && earlier.getOpType() == "RESHAPE")
    value = earlier.getOperand(0);
  return getTensorType(value).getShape() == shape
             ? value
             : create("RESHAPE", {value, createInts(shape)}, shape,
                      getElementTypeOrSelf(value));
}

Placed LiteRtBuilder::reshapeStatically(const Placed &input, ShapeRef shape) {
  bool isKnown = llvm::count_if(shape, isDynamic) ==
                     (isStatic(input.getShape()) ? 0 : 1) ||
                 isStatic(shape);
  return isKnown ? reshape(input, shape) : failForOpenShape();
}

Placed LiteRtBuilder::fail(const Twine &reason) {
  if (failure.empty())
    failure = reason.str();
  return Placed::of(Tensor::copyOf<float>({}, 0.0F));
}

Type LiteRtBuilder::getOwnType(Type type) {
  type = getElementTypeOrSelf(type);
  if (!isQuantized(type))
    return type;
  QuantParams params = getQuantParams(type);
  if (!params.isPerTensor() ||
      !(params.type.bits == 8 ||
        (params.type.bits == 16 && params.type.isSigned &&
         params.zeroPoints[0] == 0)) ||
      params.type.isNarrow) {
    std::ignore = fail("LiteRT has no such " + params.type.str() +
                       " tensors; quantize with 'target=litert'");
    return builder.getF32Type();
  }
  params.zeroPoints[0] -= params.type.isSigned ? 0 : 128;
  params.type.isSigned = true;
  return cantFail(getQuantizedType(builder.getContext(), params, {}));
}

Placed LiteRtBuilder::convert(const Placed &input, Type element) {
  Type from = getElementType(input);
  if (from == element)
    return input;
  if (Tensor constant =
          input.value ? getConstant(input.value) : input.constant) {
    if (isQuantized(from))
      constant = dequantize(constant, getQuantParams(from));
    if (!isQuantized(element))
      return {nullptr, input.order,
              constant.convertTo(getStorageType(element))};
    QuantParams params = getQuantParams(element);
    return {createStored(quantize(constant, params), params), input.order};
  }
  // Dequantizing loses nothing, so quantizing again starts from the integers.
  if (auto cast = input.value.getDefiningOp<CompositeOp>();
      cast && cast.getOpType() == "DEQUANTIZE" && isQuantized(element) &&
      !isConstant(cast.getOperand(0)))
    return convert({cast.getOperand(0), input.order}, element);
  // A dense layer may prefer the tensor from before a reshape.
  auto source = input.source
                    ? std::make_shared<Placed>(convert(*input.source, element))
                    : nullptr;
  Value &converted = conversions[{input.value, element}];
  if (!converted)
    converted =
        create(isQuantized(element) ? "QUANTIZE"
               : isQuantized(from)  ? "DEQUANTIZE"
                                    : "CAST",
               input.value, getTensorType(input.value).getShape(), element);
  return {converted, input.order, {}, source};
}

Placed LiteRtBuilder::makeScalar(double number, Type element) {
  return convert(Placed::of(Tensor::copyOf<double>({}, number)
                                .convertTo(isQuantized(element)
                                               ? ElementType::F32
                                               : getStorageType(element))),
                 element);
}

/// Merges neighbouring axes that broadcast alike, and returns the new shape of
/// the result. Some kernels broadcast over four axes at most, and TFLite
/// Micro's silently give wrong results beyond that.
Shape LiteRtBuilder::mergeAxes(MutableArrayRef<Value> operands,
                               ShapeRef shape) {
  if (shape.size() <= 4 || !isStatic(shape) ||
      llvm::all_of(operands, [&](Value each) {
        return getTensorType(each).getShape() == shape;
      }))
    return Shape(shape);
  Shape merged;
  SmallVector<Shape> shapes(operands.size());
  SmallVector<bool> before;
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    if (extent == 1)
      continue;
    auto repeats = llvm::map_to_vector(operands, [&](Value each) {
      return getTensorType(each).getDimSize(axis) == 1;
    });
    if (std::exchange(before, repeats) != repeats) {
      merged.push_back(1);
      for (Shape &own : shapes)
        own.push_back(1);
    }
    merged.back() *= extent;
    for (auto [own, isRepeated] : llvm::zip_equal(shapes, repeats))
      own.back() *= isRepeated ? 1 : extent;
  }
  for (auto [operand, own] : llvm::zip_equal(operands, shapes))
    operand = createReshape(operand, own);
  return merged;
}

Placed LiteRtBuilder::elementwise(StringRef name, ArrayRef<Placed> operands,
                                  Type element, Options options) {
  SmallVector<Value> values;
  Shape order = arrangeAlike(operands, values);
  Shape shape;
  for (Value value : values)
    shape = llvm::expectedToOptional(
                broadcastShapes(shape, getTensorType(value).getShape()))
                .value_or(shape);
  element = element ? element : getElementType(operands.front());
  Shape merged = mergeAxes(values, shape);
  return {createReshape(create(name, values, merged, element, options), shape),
          order};
}

Placed LiteRtBuilder::concat(ArrayRef<Placed> parts, int64_t axis) {
  // XNNPACK joins no more than this at once.
  constexpr size_t kMostParts = 5;
  if (parts.size() == 1)
    return parts.front();
  if (parts.size() > kMostParts) {
    SmallVector<Placed> groups;
    for (; !parts.empty();
         parts = parts.drop_front(std::min(kMostParts, parts.size())))
      groups.push_back(concat(parts.take_front(kMostParts), axis));
    return concat(groups, axis);
  }
  SmallVector<Value> values;
  Placed result{nullptr, arrangeAlike(parts, values)};
  int64_t at = result.locate(axis);
  Shape shape(getTensorType(values.front()).getShape());
  for (Value value : llvm::drop_begin(values)) {
    int64_t more = getTensorType(value).getDimSize(at);
    shape[at] = isStatic({shape[at], more}) ? shape[at] + more : kDynamic;
  }
  result.value = create("CONCATENATION", values, shape,
                        getElementType(parts.front()), makeInt("axis", at));
  return result;
}

/// Slices a tensor that has too many axes for the kernels. Each step sees three
/// axes: one that it slices, and all those before and after it.
Placed LiteRtBuilder::sliceEachAxis(const Placed &input, ArrayRef<Span> spans) {
  Value value = arrange(input);
  Shape shape(getTensorType(value).getShape());
  for (auto [position, axis] : llvm::enumerate(input.order)) {
    Value view = createReshape(
        value,
        {getNumElements(ShapeRef(shape).take_front(position)), shape[position],
         getNumElements(ShapeRef(shape).drop_front(position + 1))});
    value = arrange(slice(Placed::of(view), {{}, spans[axis], {}}));
    shape[position] = getTensorType(value).getDimSize(1);
  }
  return {createReshape(value, shape), input.order};
}

Placed LiteRtBuilder::slice(const Placed &input, ArrayRef<Span> spans) {
  Value value = arrange(input);
  ShapeRef extents = getTensorType(value).getShape();
  Shape starts, counts, ends, steps;
  int64_t toTheEnd = 0;
  for (auto [position, axis] : llvm::enumerate(input.order)) {
    auto [start, count, step] = spans[axis];
    starts.push_back(start);
    counts.push_back(isDynamic(count) ? extents[position] : count);
    steps.push_back(step);
    ends.push_back(isDynamic(count) ? -1 : start + count * step);
    toTheEnd |= static_cast<int64_t>(ends.back() < 0) << position;
  }
  bool isDense = llvm::count(steps, 1) == std::ssize(steps);
  if (isDense && ShapeRef(counts) == extents)
    return input;
  if (std::ssize(extents) > (isForMicro && !isDense ? kMostStridedAxesInMicro
                                                    : kMostSlicedAxes) &&
      isStatic(extents))
    return sliceEachAxis(input, spans);
  Type element = getElementType(input);
  return {isDense
              ? create("SLICE", {value, createInts(starts), createInts(counts)},
                       counts, element)
              : create("STRIDED_SLICE",
                       {value, createInts(starts), createInts(ends),
                        createInts(steps)},
                       counts, element, makeInt("end_mask", toTheEnd)),
          input.order};
}

Placed LiteRtBuilder::slice(const Placed &input, int64_t axis, int64_t start,
                            int64_t count) {
  SmallVector<Span> spans(input.getRank());
  spans[axis] = {start, count};
  return slice(input, spans);
}

Placed LiteRtBuilder::pick(const Placed &input, int64_t axis,
                           ShapeRef indices) {
  // Unlike a gather, a few slices run in XNNPACK, and on any type in TFLite
  // Micro.
  constexpr size_t kMostRuns = 32;
  SmallVector<Span> runs;
  for (int64_t index : indices) {
    Span *last = runs.empty() ? nullptr : &runs.back();
    if (last && last->count == 1 && index != last->start)
      last->step = index - last->start;
    if (last && index == last->start + last->count * last->step)
      ++last->count;
    else
      runs.push_back({index, 1});
  }
  if (!runs.empty() && runs.size() <= kMostRuns)
    return concat(llvm::map_to_vector(runs,
                                      [&](Span run) {
                                        SmallVector<Span> spans(
                                            input.getRank());
                                        spans[axis] = run;
                                        return slice(input, spans);
                                      }),
                  axis);
  Shape picked = input.getShape();
  picked[axis] = std::ssize(indices);
  return {create("GATHER", {arrange(input), createInts(indices)},
                 permute(picked, input.order), getElementType(input),
                 makeInt("axis", input.locate(axis))),
          input.order};
}

Placed LiteRtBuilder::pad(const Placed &input, ShapeRef amounts,
                          std::optional<double> value) {
  Shape shape = input.getShape();
  SmallVector<Span> kept(shape.size());
  Shape pairs;
  for (int64_t axis : input.order) {
    int64_t before = amounts[axis];
    int64_t after = amounts[axis + shape.size()];
    pairs.append({std::max<int64_t>(before, 0), std::max<int64_t>(after, 0)});
    if (before == 0 && after == 0)
      continue;
    if (isDynamic(shape[axis]) && std::min(before, after) < 0)
      return failForOpenShape();
    if (isDynamic(shape[axis]))
      continue;
    kept[axis] = {std::max<int64_t>(-before, 0),
                  shape[axis] + std::min<int64_t>(before, 0) +
                      std::min<int64_t>(after, 0)};
    shape[axis] += before + after;
  }
  Placed cropped = slice(input, kept);
  if (llvm::count(pairs, 0) == std::ssize(pairs))
    return cropped;
  Type element = getElementType(input);
  SmallVector<Value> operands{
      arrange(cropped),
      createReshape(createInts(pairs), {std::ssize(shape), 2})};
  if (value && *value != 0)
    operands.push_back(arrange(makeScalar(*value, element)));
  return {create(!value        ? "MIRROR_PAD"
                 : *value != 0 ? "PADV2"
                               : "PAD",
                 operands, permute(shape, input.order), element),
          input.order};
}

Placed LiteRtBuilder::reduce(StringRef name, const Placed &input, ShapeRef axes,
                             Type element) {
  Shape shape = permute(input.getShape(), input.order);
  Shape located;
  for (int64_t axis : axes)
    shape[located.emplace_back(input.locate(axis))] = 1;
  llvm::sort(located);
  return {create(name, {arrange(input), createInts(located)}, shape,
                 element ? element : getElementType(input),
                 makeInt("keep_dims", 1)),
          input.order};
}

/// Drops the bounds that no value of type `element` can exceed.
static Clamp loosen(Clamp bounds, Type element) {
  if (!isQuantized(element))
    return bounds;
  QuantParams params = getQuantParams(element);
  return {params.quantize(bounds.min) > params.type.getMin() ? bounds.min
                                                             : Clamp().min,
          params.quantize(bounds.max) < params.type.getMax() ? bounds.max
                                                             : Clamp().max};
}

Placed LiteRtBuilder::clamp(const Placed &input, Clamp bounds) {
  bounds = loosen(bounds, getElementType(input));
  if (bounds.isRelu() || bounds == Clamp{0, 6})
    return elementwise(bounds.isRelu() ? "RELU" : "RELU6", input);
  Placed result = std::isinf(bounds.min)
                      ? input
                      : elementwise("MAXIMUM", input, bounds.min);
  return std::isinf(bounds.max) ? result
                                : elementwise("MINIMUM", result, bounds.max);
}

NamedAttribute LiteRtBuilder::fuse(Clamp &bounds, Type element) {
  const Clamp *exact = llvm::find(kActivations, bounds);
  if (exact != std::end(kActivations)) {
    bounds = {};
    return makeInt(kActivationOption, exact - kActivations);
  }
  bounds = loosen(bounds, element);
  bool isRectified = bounds.min == 0;
  bounds.min = isRectified ? Clamp().min : bounds.min;
  return makeInt(kActivationOption, isRectified);
}

NodeWriter::NodeWriter(Operation *op, LiteRtBuilder &file)
    : op(op), file(file), element(file.getOwnType(op->getResult(0).getType())) {
}

void NodeWriter::useIntegersIf(bool hasKernel) {
  if (!hasKernel && isOnIntegers())
    element = file.builder.getF32Type();
}

bool NodeWriter::isOnIntegers() const { return isQuantized(element); }

Placed NodeWriter::read(Value operand) {
  Type type = operand.getType();
  if (auto decode = operand.getDefiningOp<DecodeOp>();
      decode && isFixed(operand))
    return Placed::of(decode.readConstants()->decode());
  Placed placed = file.lookUp(operand);
  if (Tensor constant = getConstant(operand))
    placed = Placed::of(isQuantized(type)
                            ? dequantize(constant, getQuantParams(type))
                            : constant);
  if (!isQuantized(type))
    return placed;
  return file.convert(placed, isOnIntegers() ? file.getOwnType(type)
                                             : file.builder.getF32Type());
}

ShapeRef NodeWriter::getResultShape() const {
  return getTensorType(op->getResult(0)).getShape();
}

float NodeWriter::getScale(Value value) {
  return getQuantParams(value.getType()).scales.front();
}
