//===- TosaToNetLayers.cpp - Convolutions, products and pools -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TosaReader.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/IntegerOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SignalOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

namespace {
struct LayerReader : TosaReader {
  Result convert() {
    if (name == "tosa.conv2d" || name == "tosa.conv3d" ||
        name == "tosa.depthwise_conv2d")
      return findZeroPoints(3) ? convertConv() : std::nullopt;
    if (name == "tosa.transpose_conv2d")
      return findZeroPoints(3) ? convertTransposedConv() : std::nullopt;
    if (name == "tosa.matmul")
      return findZeroPoints(2) ? convertMatMul() : std::nullopt;
    if (name == "tosa.avg_pool2d" && !holdsFloats())
      return findZeroPoints(1) ? convertIntegerMean() : std::nullopt;
    if (name == "tosa.avg_pool2d" || name == "tosa.max_pool2d")
      return convertPool();
    if (name == "tosa.fft2d" || name == "tosa.rfft2d")
      return convertFourier();
    return std::nullopt;
  }

  bool findZeroPoints(unsigned first) {
    if (holdsFloats())
      return true;
    inputZero = readNumber(first);
    weightZero = readNumber(first + 1);
    return inputZero && weightZero;
  }

  /// Integers become quantized, with a scale of 1.
  Value arrange(const Placed &operand, ShapeRef order,
                std::optional<double> zeroPoint) {
    if (!zeroPoint)
      return net.arrange(net.cast(operand, getResultType()), order);
    Type steps = net.getStepType(net.getElementType(operand), *zeroPoint);
    return operand.value
               ? net.viewAs(net.arrange(operand, order), steps)
               : createConstant(net.builder, net.loc,
                                operand.getConstant(order), "weights", steps);
  }

  /// Returns a bias for each channel, where TOSA may have one for all channels.
  Placed readBias() {
    Placed bias = read(2);
    int64_t channels = getResultShape().back();
    if (bias.getShape() == ShapeRef(channels))
      return bias;
    return Placed::of(
        net.create<ExpandOp>({net.arrange(bias), net.createInts(channels)}));
  }

  /// Integer sums get their bias afterwards, as it may have 48 bits.
  template <typename Op>
  Value createSums(SmallVector<Value> operands,
                   ArrayRef<NamedAttribute> attributes, bool hasBias = true) {
    if (hasBias && holdsFloats())
      operands.push_back(net.arrange(readBias()));
    return net.create(Op::getOperationName(), operands, attributes,
                      getResultType());
  }

  Placed addBias(const Placed &sums) {
    return net.elementwise<AddOp>({sums, read(2)});
  }
  Placed addIntegerBias(const Placed &sums) {
    return holdsFloats() ? sums : addBias(sums);
  }

  /// TOSA spells a dense layer as a convolution of one pixel, and a reshape.
  bool isDense(ShapeRef filters) {
    return name == "tosa.conv2d" && filters[1] * filters[2] == 1 &&
           getNumElements(ShapeRef(read(0).getShape()).slice(1, 2)) == 1 &&
           llvm::count(getInts("pad"), 0) == 4 &&
           llvm::all_of(op->getUsers(), [](Operation *user) {
             return user->getName().getStringRef() != "tosa.reshape" ||
                    getTensorType(user->getResult(0)).getRank() < 4;
           });
  }

  Result convertConv() {
    Placed input = read(0);
    Shape order = getChannelsFirst(input.getRank());
    Shape shape = read(1).getShape();
    if (!isStatic(shape) || isDynamic(getResultShape().back()))
      return std::nullopt;
    if (isDense(shape)) {
      Placed rows = net.reshape(input, {input.getShape()[0], shape[3]});
      Placed weights = net.reshape(read(1), {shape[0], shape[3]});
      net.matchDepthOrder(rows, weights);
      Value sums =
          createSums<MatMulOp>({arrange(rows, {0, 1}, inputZero),
                                arrange(weights, {0, 1}, weightZero)},
                               {{"transposed", net.builder.getUnitAttr()}});
      return addIntegerBias(net.reshape(Placed::of(sums), getResultShape()));
    }
    bool isDepthwise = name == "tosa.depthwise_conv2d";
    Placed weights =
        isDepthwise ? net.reshape(read(1).transpose({2, 3, 0, 1}),
                                  {shape[2] * shape[3], 1, shape[0], shape[1]})
                    : read(1).transpose(order);
    return addIntegerBias(
        {createSums<ConvOp>(
             {arrange(input, order, inputZero),
              arrange(weights, getIdentity(order.size()), weightZero)},
             {net.makeInts("strides", getInts("stride")),
              net.makeInts("dilations", getInts("dilation")),
              net.makeInts("pads", splitEnds(getInts("pad"))),
              net.makeInt("groups", isDepthwise ? shape[2] : 1)}),
         order});
  }

  Result convertTransposedConv() {
    Shape pads = splitEnds(getInts("out_pad"));
    ShapeRef strides = getInts("stride");
    // `margins` holds the padding that `net.conv_transpose` cannot add itself.
    Shape margins(8, 0);
    Shape extras;
    for (size_t axis : {0, 1}) {
      extras.push_back(
          std::clamp<int64_t>(pads[axis + 2], 0, strides[axis] - 1));
      margins[axis + 2] = std::max<int64_t>(pads[axis], 0);
      margins[axis + 6] = std::max<int64_t>(pads[axis + 2] - extras.back(), 0);
    }
    for (int64_t &pad : pads)
      pad = std::max<int64_t>(-pad, 0);
    bool fits = llvm::count(margins, 0) == 8;
    Shape order = getChannelsFirst(4);
    Value sums = createSums<ConvTransposeOp>(
        {arrange(read(0), order, inputZero),
         arrange(read(1), {3, 0, 1, 2}, weightZero)},
        {net.makeInts("strides", strides), net.makeInts("pads", pads),
         net.makeInts("output_padding", extras)},
        /*hasBias=*/fits);
    if (fits)
      return addIntegerBias({sums, order});
    return addBias({net.create<PadOp>({sums, net.createInts(margins)},
                                      net.makeEnum("mode", PadMode::Constant)),
                    order});
  }

  Result convertMatMul() {
    Placed rows = read(0);
    Placed weights = read(1);
    // Weights need rank 2 to be quantized for each channel.
    if (Shape shape = weights.getShape(); !weights.value && shape[0] == 1) {
      weights = net.reshape(weights, {shape[1], shape[2]}).transpose({1, 0});
      net.matchDepthOrder(rows, weights);
      weights = weights.transpose({1, 0});
    }
    return Placed::of(createSums<MatMulOp>(
        {arrange(rows, getIdentity(3), inputZero),
         arrange(weights, getIdentity(weights.getRank()), weightZero)},
        {}, /*hasBias=*/false));
  }

  Result convertPool() {
    Shape order = getChannelsFirst(4);
    Value input = net.arrange(read(0), order);
    bool isAverage = name == "tosa.avg_pool2d";
    if (isAverage &&
        getInts("kernel") == getTensorType(input).getShape().drop_front(2) &&
        llvm::count(getInts("pad"), 0) == 4)
      return Placed{net.create<GlobalAvgPoolOp>(input), order};
    return Placed{net.create(isAverage ? AvgPoolOp::getOperationName()
                                       : MaxPoolOp::getOperationName(),
                             input,
                             {net.makeInts("kernel", getInts("kernel")),
                              net.makeInts("strides", getInts("stride")),
                              net.makeInts("pads", splitEnds(getInts("pad")))}),
                  order};
  }

  /// Returns the number of inputs in each window along spatial `axis`.
  Shape countTaps(size_t axis) {
    Shape counts;
    for (int64_t index : llvm::seq(getResultShape()[axis + 1])) {
      int64_t start =
          index * getInts("stride")[axis] - getInts("pad")[2 * axis];
      counts.push_back(std::min(start + getInts("kernel")[axis],
                                read(0).getShape()[axis + 1]) -
                       std::max<int64_t>(start, 0));
    }
    return counts;
  }

  /// The standard multiplies each sum by a 31-bit reciprocal of its count.
  Result convertIntegerMean() {
    ShapeRef shape = getResultShape();
    if (!isStatic(shape.drop_front()) ||
        !isStatic(ShapeRef(read(0).getShape()).drop_front()))
      return std::nullopt;
    Shape multipliers, shifts;
    for (int64_t rows : countTaps(0))
      for (int64_t columns : countTaps(1)) {
        int64_t count = std::max<int64_t>(rows * columns, 1);
        unsigned bits = llvm::Log2_64_Ceil(count);
        multipliers.push_back((((int64_t(1) << 30) + 1) << bits) / count);
        shifts.push_back(30 + bits);
      }
    Tensor ones({ElementType::I8,
                 {shape[3], 1, getInts("kernel")[0], getInts("kernel")[1]}});
    llvm::fill(ones.getValues<int8_t>(), 1);
    Shape order = getChannelsFirst(4);
    Value sums = net.create(ConvOp::getOperationName(),
                            {arrange(read(0), order, inputZero),
                             arrange(Placed::of(ones), getIdentity(4), 0.0)},
                            {net.makeInts("strides", getInts("stride")),
                             net.makeInts("pads", splitEnds(getInts("pad"))),
                             net.makeInt("groups", shape[3])},
                            net.builder.getI64Type());
    auto byPixel = [&](ShapeRef values) {
      return Placed::of(Tensor::copyOf({1, shape[1], shape[2], 1}, values));
    };
    Placed product =
        net.elementwise<MulOp>({{sums, order}, byPixel(multipliers)});
    return saturate(
        net.bitwise(BitwiseKind::RoundRight, product, byPixel(shifts)), 2);
  }

  /// Returns the real part, and defines the imaginary part as the second
  /// result.
  Result convertFourier() {
    Placed real = read(0);
    Shape shape = real.getShape();
    if (!isStatic(ShapeRef(shape).drop_front()))
      return std::nullopt;
    Placed imaginary =
        name == "tosa.fft2d"
            ? read(1)
            : net.elementwise<MulOp>({real, net.scalarLike(0, real)});
    // With the parts swapped, the transform is the inverse without a division.
    bool isInverse = getFlag("inverse");
    if (isInverse)
      std::swap(real, imaginary);
    shape.push_back(1);
    Placed numbers = net.concat(
        {net.reshape(real, shape), net.reshape(imaginary, shape)}, 3);
    for (const Shape &order : {Shape{0, 2, 1, 3}, Shape{0, 1, 2, 3}})
      numbers = {net.create<FourierOp>(net.arrange(numbers, order)), order};
    auto takePart = [&](int64_t part) {
      Value slice =
          net.create<SliceOp>({numbers.value, net.createInts({0, part}),
                               net.createInts({getResultShape()[2], part + 1})},
                              net.makeInts("axes", {2, 3}));
      return net.reshape(Placed::of(slice), getResultShape());
    };
    net.define(op->getResult(1), takePart(!isInverse));
    return takePart(isInverse);
  }

  std::optional<double> inputZero, weightZero;
};
} // namespace

TosaReader::Result quantopt::readLayer(const TosaReader &reader) {
  return LayerReader{reader}.convert();
}
