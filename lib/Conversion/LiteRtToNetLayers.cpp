//===- LiteRtToNetLayers.cpp - LiteRT's layers and windows ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "LiteRtReader.h"

#include "quantopt/Conversion/LiteRt.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/NestedOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/Traversal.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

#include "mlir/IR/Verifier.h"
#include "llvm/Support/Endian.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::litert;
using namespace quantopt::net;

/// The places of the states among the operands of an LSTM.
static constexpr size_t kLstmHidden = 18, kLstmCell = 19;

namespace {

/// The weights or the bias of a layer. Quantized ones keep their integers.
struct Stored {
  /// Reads operand `index`, which is dequantized if its scales run along
  /// another axis than `axis`.
  Stored(OpReader &op, size_t index, size_t axis) {
    Value operand = op.getOperand(index);
    if (isConstant(operand) && isQuantized(operand.getType()))
      if (QuantParams own = getQuantParams(operand.getType());
          own.granularity.axis.value_or(axis) == axis)
        params = std::move(own);
    elements = params ? Placed::of(getConstant(operand)) : op.read(index);
  }

  /// Creates the operand. `axis` is the axis of the scales after any transposes
  /// of `elements`.
  Value finish(size_t axis, NetBuilder &net) {
    Value value = net.straighten(elements);
    if (!params)
      return value;
    if (params->granularity.axis)
      params->granularity.axis = axis;
    RankedTensorType type = getTensorType(value);
    value.setType(type.clone(cantFail(
        getQuantizedType(value.getContext(), *params, type.getShape()))));
    return DequantizeOp::create(net.builder, net.loc,
                                type.clone(net.builder.getF32Type()), value);
  }

  Placed elements;
  std::optional<QuantParams> params;
};

} // namespace

/// Appends the bias at operand `index`, if there is one. Operand `input` is the
/// layer's input, and operand 1 its weights.
static void addBias(size_t index, size_t input, OpReader &op,
                    SmallVector<Value> &operands) {
  if (!op.getOperand(index))
    return;
  Stored bias(op, index, 0);
  Type inputType = op.getOperand(input).getType();
  Type weightsType = op.getOperand(1).getType();
  // The bias of a 16-bit layer is plain i64, at the scale of the layer's sums.
  if (Tensor sums = bias.elements.constant;
      sums && sums.getElementType() == ElementType::I64 &&
      isQuantized(inputType) && isQuantized(weightsType)) {
    std::vector<float> scales = getQuantParams(weightsType).scales;
    bias.elements.constant = sums.convertTo(ElementType::F32);
    for (auto [channel, value] :
         llvm::enumerate(bias.elements.constant.getValues<float>()))
      value *=
          getQuantParams(inputType).scales[0] * scales[channel % scales.size()];
  }
  operands.push_back(bias.finish(0, op.net));
}

/// Reads the options `height` and `width` into the attribute `key`.
static NamedAttribute readPair(StringRef key, StringRef height, StringRef width,
                               OpReader &op) {
  return op.net.makeInts(key, {op.getInt(height, 1), op.getInt(width, 1)});
}

static SmallVector<NamedAttribute> readWindow(OpReader &op) {
  SmallVector<NamedAttribute> attributes{
      readPair("strides", "stride_h", "stride_w", op)};
  if (op.getInt("padding") == kSamePadding)
    attributes.push_back(op.net.makeEnum("auto_pad", AutoPad::SameUpper));
  return attributes;
}

/// Returns an operand with its channels first, or null if its rank is not 4.
static Value readImage(size_t index, OpReader &op) {
  Placed input = op.read(index);
  return input.getRank() == 4
             ? op.net.straighten(input.transpose(kToChannelsFirst))
             : nullptr;
}

static Converted finishImage(Value image, OpReader &op) {
  return op.activate(Placed::of(image).transpose(kToChannelsLast));
}

static Converted convertConv(bool isDepthwise, OpReader &op) {
  Value image = readImage(0, op);
  Stored weights(op, 1, isDepthwise ? 3 : 0);
  if (!image || weights.elements.getRank() != 4)
    return {};
  weights.elements = weights.elements.transpose(
      isDepthwise ? Shape{3, 0, 1, 2} : Shape(ShapeRef(kToChannelsFirst)));
  int64_t channels = getTensorType(image).getDimSize(1);
  int64_t perGroup = weights.elements.getShape()[1];
  if (channels < 1 || perGroup < 1)
    return {};
  SmallVector<Value> operands{image, weights.finish(0, op.net)};
  addBias(2, 0, op, operands);
  SmallVector<NamedAttribute> attributes = readWindow(op);
  attributes.append(
      {readPair("dilations", "dilation_h_factor", "dilation_w_factor", op),
       op.net.makeInt("groups", channels / perGroup)});
  return finishImage(op.net.create<ConvOp>(operands, attributes), op);
}

static Converted convertConv3D(OpReader &op) {
  Placed input = op.read(0);
  Placed weights = op.read(1);
  if (input.getRank() != 5 || weights.getRank() != 5)
    return {};
  NetBuilder &net = op.net;
  SmallVector<Value> operands{
      net.straighten(input.transpose({0, 4, 1, 2, 3})),
      net.straighten(weights.transpose({4, 3, 0, 1, 2}))};
  addBias(2, 0, op, operands);
  SmallVector<NamedAttribute> attributes = readWindow(op);
  attributes.front() =
      net.makeInts("strides", {op.getInt("stride_d"), op.getInt("stride_h"),
                               op.getInt("stride_w")});
  attributes.push_back(
      net.makeInts("dilations", {op.getInt("dilation_d_factor"),
                                 op.getInt("dilation_h_factor"),
                                 op.getInt("dilation_w_factor")}));
  return op.activate(Placed::of(net.create<ConvOp>(operands, attributes))
                         .transpose({0, 2, 3, 4, 1}));
}

/// Converts a transposed convolution. `input` and `bias` are operand numbers,
/// and the weights are operand 1.
static Converted spread(size_t input, size_t bias,
                        std::array<int64_t, 2> strides, bool isSame,
                        OpReader &op) {
  Value image = readImage(input, op);
  Stored weights(op, 1, 0);
  ShapeRef result = getTensorType(op.op.getResult(0)).getShape();
  if (!image || weights.elements.getRank() != 4 || result.size() != 4)
    return {};
  weights.elements = weights.elements.transpose({3, 0, 1, 2});
  Shape pads(4), extra(2);
  for (size_t axis : {0, 1}) {
    Shape extents{getTensorType(image).getDimSize(axis + 2),
                  weights.elements.getShape()[axis + 2], result[axis + 1]};
    if (!isStatic(extents))
      return {};
    int64_t excess = (extents[0] - 1) * strides[axis] + extents[1] - extents[2];
    pads[axis] = isSame ? std::max<int64_t>(excess, 0) / 2 : 0;
    pads[axis + 2] = std::max<int64_t>(excess - pads[axis], 0);
    extra[axis] = std::max<int64_t>(-excess, 0);
  }
  SmallVector<Value> operands{image, weights.finish(1, op.net)};
  addBias(bias, input, op, operands);
  NetBuilder &net = op.net;
  return finishImage(net.create<ConvTransposeOp>(
                         operands, {net.makeInts("strides", strides),
                                    net.makeInts("pads", pads),
                                    net.makeInts("output_padding", extra)}),
                     op);
}

static Converted convertPool(bool averages, OpReader &op) {
  Value image = readImage(0, op);
  if (!image)
    return {};
  ShapeRef extents = getTensorType(image).getShape().drop_front(2);
  Shape kernel{op.getInt("filter_height"), op.getInt("filter_width")};
  if (averages && extents == ShapeRef(kernel) &&
      (op.getInt("padding") == kValidPadding ||
       kernel == Shape{op.getInt("stride_h"), op.getInt("stride_w")}))
    return finishImage(op.net.create<GlobalAvgPoolOp>(image), op);
  SmallVector<NamedAttribute> attributes = readWindow(op);
  attributes.push_back(op.net.makeInts("kernel", kernel));
  return finishImage(averages ? op.net.create<AvgPoolOp>(image, attributes)
                              : op.net.create<MaxPoolOp>(image, attributes),
                     op);
}

static Converted convertResize(ResizeMode mode, OpReader &op) {
  Value image = readImage(0, op);
  std::optional<Shape> size = op.getInts(1);
  if (!image || !size || size->size() != 2)
    return {};
  NetBuilder &net = op.net;
  ShapeRef shape = getTensorType(image).getShape();
  if (!isStatic(shape.drop_front()))
    return {};
  Tensor target =
      Tensor::vectorOf<int64_t>({shape[0], shape[1], (*size)[0], (*size)[1]});
  // Only factors can leave an open batch as it is.
  if (auto factor =
          [&](size_t axis) {
            return static_cast<float>((*size)[axis]) /
                   static_cast<float>(shape[axis + 2]);
          };
      isDynamic(shape[0]))
    target = Tensor::vectorOf<float>({1, 1, factor(0), factor(1)});
  Coordinates coordinates =
      op.getInt("align_corners") != 0        ? Coordinates::AlignCorners
      : op.getInt("half_pixel_centers") != 0 ? Coordinates::HalfPixel
                                             : Coordinates::Asymmetric;
  SmallVector<NamedAttribute> attributes{
      net.makeEnum("mode", mode), net.makeEnum("coordinates", coordinates)};
  if (mode == ResizeMode::Nearest)
    attributes.push_back(
        net.makeEnum("rounding", coordinates == Coordinates::Asymmetric
                                     ? NearestMode::Floor
                                     : NearestMode::RoundPreferCeil));
  Value result =
      net.create<ResizeOp>({image, net.createConstant(target)}, attributes);
  return getTensorType(result).getShape().take_back(2) == ShapeRef(*size)
             ? finishImage(result, op)
             : Converted();
}

static Converted convertFullyConnected(OpReader &op) {
  Placed input = op.read(0);
  Stored weights(op, 1, 0);
  if (weights.elements.getRank() != 2 || op.getInt("weights_format") != 0)
    return {};
  if (op.getInt("keep_num_dims") == 0 || input.getRank() < 2) {
    Converted rows =
        op.reshape(input, {kDynamic, weights.elements.getShape()[1]});
    if (rows.empty())
      return {};
    input = rows.front();
    op.net.matchDepthOrder(input, weights.elements);
  }
  SmallVector<Value> operands{op.net.straighten(input),
                              weights.finish(0, op.net)};
  addBias(2, 0, op, operands);
  Converted result = op.activate(
      Placed::of(op.net.create<MatMulOp>(operands, op.makeFlag("transposed"))));
  if (!result.empty() && getTensorType(op.op.getResult(0)).getRank() == 1)
    return op.reshape(result.front(), {kDynamic});
  return result;
}

static Converted convertBatchMatMul(OpReader &op) {
  Placed lhs = op.read(0);
  Stored rhs(op, 1, SIZE_MAX);
  if (lhs.getRank() < 2)
    return {};
  if (op.getInt("adj_x") != 0)
    lhs = lhs.swapLastAxes();
  SmallVector<Value> operands{op.net.straighten(lhs), rhs.finish(0, op.net)};
  return {Placed::of(
      op.getInt("adj_y") != 0
          ? op.net.create<MatMulOp>(operands, op.makeFlag("transposed"))
          : op.net.create<MatMulOp>(operands))};
}

/// Replaces an integer LSTM by the float LSTM between casts, which approximates
/// it.
static Converted convertStoredLstm(OpReader &op) {
  if (op.op.getNumResults() != 1 ||
      llvm::none_of(op.op.getOperandTypes(), isQuantized))
    return {};
  SmallVector<Value> operands(op.getNumOperands());
  for (auto [index, operand] : llvm::enumerate(operands)) {
    if (!op.getOperand(index))
      continue;
    Placed floats = op.read(index);
    // The integers of a state start at its zero point.
    if (floats.constant && (index == kLstmHidden || index == kLstmCell))
      floats = Placed::of(Tensor::copyOf<float>(
          floats.getShape(),
          std::vector<float>(floats.constant.getNumElements())));
    operand = op.net.straighten(floats);
  }
  CompositeOp copy = createOpaque(
      op.net.builder, op.net.loc, {kLiteRtDomain, op.op.getOpType()}, operands,
      getTensorType(op.op.getResult(0)).clone(op.net.builder.getF32Type()));
  copy.setParametersAttr(op.op.getParametersAttr());
  copy->setDiscardableAttrs(op.op->getDiscardableAttrDictionary());
  addBody(copy);
  return {Placed::of(copy.getResult(0))};
}

void litert::addLayers(OpConversions &conversions) {
  conversions["CONV_2D"] = {2, std::bind_front(convertConv, false)};
  conversions["DEPTHWISE_CONV_2D"] = {2, std::bind_front(convertConv, true)};
  conversions["CONV_3D"] = {2, convertConv3D};
  conversions["TRANSPOSE_CONV"] = {
      3, [](OpReader &op) {
        return spread(2, 3, {op.getInt("stride_h"), op.getInt("stride_w")},
                      op.getInt("padding") == kSamePadding, op);
      }};
  conversions["AVERAGE_POOL_2D"] = {1, std::bind_front(convertPool, true)};
  conversions["MAX_POOL_2D"] = {1, std::bind_front(convertPool, false)};
  conversions["RESIZE_BILINEAR"] = {
      2, std::bind_front(convertResize, ResizeMode::Linear)};
  conversions["RESIZE_NEAREST_NEIGHBOR"] = {
      2, std::bind_front(convertResize, ResizeMode::Nearest)};
  conversions["FULLY_CONNECTED"] = {2, convertFullyConnected};
  conversions["BATCH_MATMUL"] = {2, convertBatchMatMul};
  conversions["UNIDIRECTIONAL_SEQUENCE_LSTM"] = {1, convertStoredLstm};
}

//===----------------------------------------------------------------------===//
// Bodies
//===----------------------------------------------------------------------===//

/// MediaPipe's op has three ints for options: its padding and its strides.
static Converted describeTransposeBias(OpReader &op) {
  constexpr int32_t kSame = 1;
  auto bytes = op.getOption<StringAttr>("options");
  if (!bytes || bytes.size() != 3 * sizeof(int32_t) || !op.getOperand(0) ||
      !op.getOperand(1))
    return {};
  auto read = [&](size_t index) {
    return static_cast<int32_t>(llvm::support::endian::read32le(
        bytes.data() + index * sizeof(int32_t)));
  };
  return spread(0, 2, {read(2), read(1)}, read(0) == kSame, op);
}

/// Unrolls a plain LSTM into a body. The op stays a composite, because
/// `net.recurrent` has no bound on its cell, and no state that lasts from one
/// run to the next.
static Converted describeLstm(OpReader &op) {
  // The weights, the recurrence and the bias each have one operand for each
  // gate has one operand for each gate: input, forget, cell and output.
  constexpr size_t kWeights = 1, kRecurrence = 5, kBias = 12;
  constexpr int64_t kMostSteps = 1024;
  for (size_t index : llvm::seq(std::max(op.getNumOperands(), kLstmCell + 1)))
    if (bool(op.getOperand(index)) !=
        (index < kRecurrence + 4 || (index >= kBias && index < kBias + 4) ||
         index == kLstmHidden || index == kLstmCell))
      return {};
  NetBuilder &net = op.net;
  Placed input = op.read(0);
  int64_t time = op.getInt("time_major") != 0 ? 0 : 1;
  if (input.getRank() != 3 || input.getShape()[time] < 1 ||
      input.getShape()[time] > kMostSteps ||
      op.getInt(kActivationOption) != std::ssize(kActivations) ||
      op.read(kRecurrence).getRank() != 2 ||
      op.read(kLstmHidden).getRank() != 2 || op.read(kLstmCell).getRank() != 2)
    return {};
  auto join = [&](size_t first) {
    return net.create<ConcatOp>(
        llvm::map_to_vector(
            llvm::seq(first, first + 4),
            [&](size_t index) { return net.straighten(op.read(index)); }),
        net.makeInt("axis", 0));
  };
  auto slice = [&](Value value, int64_t axis, int64_t start, int64_t count) {
    return net.create<SliceOp>(
        {value, net.createInts(start), net.createInts(start + count)},
        net.makeInts("axes", axis));
  };
  auto unsqueeze = [&](Value value) {
    return net.create<UnsqueezeOp>(value, net.makeInts("axes", time));
  };
  NamedAttribute transposed = op.makeFlag("transposed");
  Value sums = net.create<MatMulOp>(
      {net.straighten(input), join(kWeights), join(kBias)}, transposed);
  Value recurrence = join(kRecurrence);
  Value hidden = unsqueeze(net.straighten(op.read(kLstmHidden)));
  Value cell = unsqueeze(net.straighten(op.read(kLstmCell)));
  int64_t size = op.read(kRecurrence).getShape()[0];
  SmallVector<Value> steps;
  for (int64_t step : llvm::seq(isDynamic(size) ? 0 : input.getShape()[time])) {
    Value gates = net.create<AddOp>(
        {slice(sums, time, step, 1),
         net.create<MatMulOp>({hidden, recurrence}, transposed)});
    auto open = [&](int64_t gate, Value value) {
      return net.create<MulOp>(
          {net.create<SigmoidOp>(slice(gates, 2, gate * size, size)), value});
    };
    Value kept = open(1, cell);
    cell = net.create<AddOp>(
        {kept, open(0, net.create<TanhOp>(slice(gates, 2, 2 * size, size)))});
    if (float bound = op.getFloat("cell_clip"); bound > 0)
      cell = op.clamp(Placed::of(cell), {-bound, bound}).value;
    hidden = steps.emplace_back(open(3, net.create<TanhOp>(cell)));
  }
  return steps.empty() ? Converted()
                       : Converted{Placed::of(net.create<ConcatOp>(
                             steps, net.makeInt("axis", time)))};
}

void litert::addBody(CompositeOp op) {
  auto describe =
      op.getOpType() == "UNIDIRECTIONAL_SEQUENCE_LSTM" ? describeLstm
      : op.getOpType() == "Convolution2DTransposeBias" ? describeTransposeBias
                                                       : nullptr;
  if (!describe || !op.isOpaque() || op.getNumResults() != 1 ||
      !llvm::all_of(llvm::concat<Value>(op.getOperands(), op.getResults()),
                    isF32Tensor))
    return;
  // A copy that reads the body's arguments stands in for the op.
  NetBuilder net(op.getContext());
  net.loc = op.getLoc();
  OwningOpRef<CompositeOp> copy = op.clone();
  Block *body =
      net.builder.createBlock(&op.getBody(), {}, op.getOperandTypes(),
                              SmallVector(op.getNumOperands(), op.getLoc()));
  (*copy)->setOperands(body->getArguments());
  OpReader reader(*copy, net);
  Converted results = describe(reader);
  copy = nullptr;
  YieldOp::create(net.builder, net.loc,
                  llvm::map_to_vector(results, [&](const Placed &result) {
                    return net.straighten(result);
                  }));
  eraseDeadNodes(*body);
  ScopedDiagnosticHandler silence(op.getContext(), [](Diagnostic &) {});
  if (errorToBool(net.takeError()) || failed(verify(op))) {
    body->dropAllDefinedValueUses();
    body->erase();
  }
}
