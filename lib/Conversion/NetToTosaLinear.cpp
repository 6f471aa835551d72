//===- NetToTosaLinear.cpp - Convolutions and matmuls ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NetToTosa.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Kernels/Resample.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

Shape quantopt::listFields(const Window &window, int64_t WindowAxis::*first,
                           int64_t WindowAxis::*second) {
  Shape values;
  for (const WindowAxis &axis : window) {
    values.push_back(axis.*first);
    if (second)
      values.push_back(axis.*second);
  }
  return values;
}

Placed quantopt::fitWindow(Placed input, Window &window, TosaBuilder &tosa) {
  for (auto [index, axis] : llvm::enumerate(window)) {
    int64_t end = axis.input + axis.getOverhang();
    // A window that sees only padding still needs an input.
    axis.input = std::clamp<int64_t>(end, 1, axis.input);
    axis.padBefore += std::min<int64_t>(end - 1, 0);
    axis.padAfter = std::max<int64_t>(end - axis.input, 0);
    input = tosa.slice(input, static_cast<int64_t>(index) + 2, 0, axis.input);
  }
  return input;
}

namespace {
/// Converts one convolution or matmul.
class WeightedConverter {
public:
  WeightedConverter(WeightedOpInterface op, TosaBuilder &tosa)
      : op(op), tosa(tosa), input(tosa.lookUp(op.getInput())),
        weights(tosa.lookUp(op.getWeights())),
        inputType(TosaBuilder::getElementType(op.getInput().getType())),
        weightType(TosaBuilder::getElementType(op.getWeights().getType())),
        sumType(getTensorType(op->getResult(0)).getElementType()) {
    if (sumType.isInteger(64))
      sumType = tosa.builder.getIntegerType(48);
  }

  Expected<Sums> run() {
    if (isQuantized(op.getInput().getType()) !=
        findQuantParams(op.getWeights()).has_value())
      return makeError("TOSA has no weight-only quantization");
    QO_ASSIGN(inputZero, TosaBuilder::getZeroPoint(op.getInput().getType()));
    QO_ASSIGN(weightZero, TosaBuilder::getZeroPoint(op.getWeights().getType()));
    if (op.getBias() && !isConstant(op.getBias()))
      return makeError("the bias must be a constant");
    if (op.getBias())
      bias = getConstant(op.getBias()).toVector<double>();
    auto matmul = dyn_cast<MatMulOp>(*op);
    if (matmul && (weights.value || weights.getRank() != 2))
      return convertBatched(matmul);
    if (weightType.isInteger(16) ||
        (inputType.isInteger(8) && sumType.isInteger(48)))
      return makeError(
          "TOSA has no 16-bit weights; quantize with 'target=tosa'");
    if (matmul)
      return convertDense(matmul);
    auto conv = dyn_cast<ConvOp>(*op);
    QO_ASSIGN(ConvGeometry geometry,
              conv ? conv.getGeometry(ShapeQuery())
                   : cast<ConvTransposeOp>(*op).getGeometry(ShapeQuery()));
    if (geometry.window.size() == 1)
      geometry.window.insert(geometry.window.begin(), WindowAxis());
    input = tosa.liftTo2D(input);
    weights = tosa.liftTo2D(weights);
    return conv ? convertConv(geometry) : convertTransposed(geometry);
  }

private:
  Value createZero(int64_t zero, Type type) {
    return tosa.createVector(static_cast<double>(zero), type);
  }

  /// Weights of 4 bits or fewer become i4, which only goes with an i8 input.
  Value arrangeFilters(const Placed &filters, ShapeRef order) {
    bool isSmall = !filters.value && inputType.isInteger(8) &&
                   weightZero == 0 &&
                   getQuantParams(op.getWeights().getType()).type.bits <= 4;
    Value nibbles =
        isSmall ? tosa.tryCreateNibbles(filters.getConstant(order)) : nullptr;
    return nibbles ? nibbles : tosa.arrange(filters, order);
  }

  /// Computes `channels` output channels, starting at channel `first`.
  Placed createConv(StringRef opName, const Placed &from, Value filters,
                    int64_t first, int64_t channels, const Window &window,
                    SmallVector<NamedAttribute> attributes) {
    Shape order = getChannelsLast(from.getRank());
    Shape shape = listFields(window, &WindowAxis::output);
    shape.insert(shape.begin(), from.getShape().front());
    shape.push_back(channels);
    Value terms = tosa.createVector(
        bias.empty() ? std::vector<double>(channels)
                     : ArrayRef(bias).slice(first, channels).vec(),
        sumType);
    attributes.push_back(
        tosa.makeInts("stride", listFields(window, &WindowAxis::stride)));
    attributes.emplace_back("acc_type", TypeAttr::get(sumType));
    return {tosa.create(opName,
                        {tosa.arrange(from, order), filters, terms,
                         createZero(inputZero, inputType),
                         createZero(weightZero, getElementTypeOrSelf(filters))},
                        shape, sumType, attributes),
            order};
  }

  SmallVector<NamedAttribute> describe(const Window &window) {
    return {
        tosa.makeInts("pad", listFields(window, &WindowAxis::padBefore,
                                        &WindowAxis::padAfter)),
        tosa.makeInts("dilation", listFields(window, &WindowAxis::dilation))};
  }

  std::function<Placed(Placed)> reshapeToResult() {
    return [&tosa = tosa,
            shape = Shape(getTensorType(op->getResult(0)).getShape())](
               const Placed &sums) { return tosa.reshape(sums, shape); };
  }

  /// Shortens each stride that is too long for the chip. The convolution then
  /// computes extra pixels, which `sums.finish` drops.
  void shortenStrides(Window &window, Sums &sums) {
    std::optional<int64_t> longest =
        tosa.target.getTosaOp("tosa.depthwise_conv2d").maxStride;
    for (auto [index, axis] : llvm::enumerate(window)) {
      int64_t stride = std::min(axis.stride, longest.value_or(axis.stride));
      while (axis.stride % stride != 0)
        --stride;
      int64_t skip = std::exchange(axis.stride, stride) / stride;
      if (skip == 1)
        continue;
      Shape wanted = llvm::map_to_vector<6>(
          llvm::seq(axis.output), [&](int64_t pixel) { return pixel * skip; });
      axis.output = wanted.back() + 1;
      sums.finish = [&tosa = tosa, wanted,
                     along = static_cast<int64_t>(index) + 2,
                     finish = sums.finish](const Placed &all) {
        return finish(tosa.gather(all, along, wanted));
      };
    }
  }

  bool prefersImages() const {
    return tosa.target.getTosaOp("tosa.conv2d").prefersImages;
  }

  static bool isPointwise(const ConvGeometry &geometry) {
    return geometry.groups == 1 &&
           llvm::all_of(geometry.window, [](const WindowAxis &axis) {
             return axis.kernel == 1 && axis.stride == 1 &&
                    axis.input == axis.output;
           });
  }

  /// IREE has its fast kernels only for a product of two matrices.
  Sums convertPointwise() {
    Shape order = getChannelsLast(input.getRank());
    Shape image = permute(input.getShape(), order);
    Shape filters = weights.getShape();
    image.back() = filters[0];
    Placed product =
        multiplyRows(Placed::of(tosa.arrange(input, order)),
                     tosa.reshape(weights, {filters[0], filters[1]}));
    return {{product},
            1,
            [&tosa = tosa, image, order,
             finish = reshapeToResult()](const Placed &rows) {
              return finish(
                  {tosa.straighten(tosa.reshape(rows, image)), order});
            }};
  }

  /// The rows become a batch of single pixels, or the pixels of one image.
  Placed multiplyRows(const Placed &rows, const Placed &matrix) {
    Shape shape = matrix.getShape();
    int64_t count = getNumElements(rows.getShape()) / shape[1];
    Window window(2);
    if (prefersImages())
      window[1].output = std::exchange(count, 1);
    Placed pixels = tosa.reshape(rows, {count, 1, window[1].output, shape[1]})
                        .transpose({0, 3, 1, 2});
    Value filters = arrangeFilters(
        tosa.reshape(matrix, {shape[0], 1, 1, shape[1]}), getIdentity(4));
    return createConv("tosa.conv2d", pixels, filters, 0, shape[0], window,
                      describe(window));
  }

  Sums convertConv(ConvGeometry geometry) {
    Window &window = geometry.window;
    input = fitWindow(input, window, tosa);
    Sums sums{{}, 1, reshapeToResult()};
    int64_t inputs = geometry.inputChannels / geometry.groups;
    int64_t outputs = geometry.outputChannels / geometry.groups;
    if (isPointwise(geometry) && sumType.isInteger() && !prefersImages())
      return convertPointwise();
    if (geometry.groups > 1 && inputs == 1 && window.size() == 2) {
      shortenStrides(window, sums);
      Value filters = arrangeFilters(
          tosa.reshape(weights, {geometry.groups, outputs, window[0].kernel,
                                 window[1].kernel}),
          {2, 3, 0, 1});
      sums.parts.push_back(createConv("tosa.depthwise_conv2d", input, filters,
                                      0, geometry.outputChannels, window,
                                      describe(window)));
      return sums;
    }
    Shape order = getChannelsLast(input.getRank());
    input = {tosa.arrange(input, order), order};
    for (int64_t group : llvm::seq(geometry.groups)) {
      Value filters = arrangeFilters(
          tosa.slice(weights, 0, group * outputs, outputs), order);
      sums.parts.push_back(
          createConv(window.size() == 2 ? "tosa.conv2d" : "tosa.conv3d",
                     tosa.slice(input, 1, group * inputs, inputs), filters,
                     group * outputs, outputs, window, describe(window)));
    }
    return sums;
  }

  /// TOSA's transposed convolution has no dilation, so the gaps become zero
  /// weights. The kernel is also padded to a multiple of the stride, since
  /// upstream cannot lower it otherwise at 16 bits. Returns the new extent.
  int64_t dilateWeights(int64_t axis, const WindowAxis &along) {
    Tensor dense = weights.getConstant(getIdentity(4));
    TensorDesc desc = dense.getDesc();
    Shape taps(desc.shape[axis] =
                   llvm::divideCeilSigned(along.getSpan(), along.stride) *
                   along.stride,
               kFillIndex);
    for (int64_t tap : llvm::seq(along.kernel))
      taps[tap * along.dilation] = tap;
    Tensor dilated(desc);
    gatherAlong(
        dense, axis, taps, dilated,
        Tensor::vectorOf<int64_t>(weightZero).convertTo(desc.elementType));
    weights = Placed::of(dilated);
    return desc.shape[axis];
  }

  Expected<Sums> convertTransposed(const ConvGeometry &geometry) {
    if (geometry.window.size() != 2 || weights.value)
      return makeError("TOSA's transposed convolution needs constant weights, "
                       "and at most two spatial axes");
    Window whole = geometry.window;
    for (auto [index, axis] : llvm::enumerate(whole)) {
      int64_t covered = (axis.input - 1) * axis.stride +
                        dilateWeights(static_cast<int64_t>(index) + 2, axis);
      axis.output =
          std::max(covered, std::exchange(axis.padBefore, 0) + axis.output);
      axis.padAfter = axis.output - covered;
    }
    Sums sums{{},
              1,
              [&tosa = tosa, window = geometry.window,
               reshape = reshapeToResult()](Placed result) {
                for (auto [index, axis] : llvm::enumerate(window))
                  result = tosa.slice(result, static_cast<int64_t>(index) + 2,
                                      axis.padBefore, axis.output);
                return reshape(result);
              }};
    int64_t inputs = geometry.inputChannels / geometry.groups;
    int64_t outputs = geometry.outputChannels / geometry.groups;
    for (int64_t group : llvm::seq(geometry.groups)) {
      Value filters = arrangeFilters(
          tosa.slice(weights, 0, group * inputs, inputs), {1, 2, 3, 0});
      sums.parts.push_back(createConv(
          "tosa.transpose_conv2d", tosa.slice(input, 1, group * inputs, inputs),
          filters, group * outputs, outputs, whole,
          {tosa.makeInts("out_pad", listFields(whole, &WindowAxis::padBefore,
                                               &WindowAxis::padAfter))}));
    }
    return sums;
  }

  /// A dense layer becomes a 1x1 convolution, as TOSA's MATMUL takes no bias
  /// and no mixed widths.
  Sums convertDense(MatMulOp matmul) {
    if (!matmul.getTransposed())
      weights = weights.transpose({1, 0});
    tosa.matchDepthOrder(input, weights);
    return {{multiplyRows(input, weights)},
            1,
            [finish = reshapeToResult()](const Placed &pixels) {
              return finish(pixels.transpose(getChannelsLast(4)));
            }};
  }

  Expected<Sums> convertBatched(MatMulOp matmul) {
    if (!weights.value && weightType.isInteger(8) && inputType.isInteger(16)) {
      weights = tosa.cast(weights, weightType = inputType);
      for (int16_t &weight : weights.constant.getValues<int16_t>())
        weight = static_cast<int16_t>(weight - weightZero);
      weightZero = 0;
    }
    if (inputType != weightType || (sumType.isInteger(48) && !bias.empty()))
      return makeError("TOSA's MATMUL needs operands of one width, and at 16 "
                       "bits no bias; set its 'activation_bits' to 8");
    if (matmul.getTransposed())
      weights = weights.swapLastAxes();
    ShapeRef result = matmul.getType().getShape();
    int64_t batch = getNumElements(result.drop_back(2));
    auto flatten = [&](const Placed &operand) {
      Shape shape(result.drop_back(2));
      Shape own = operand.getShape();
      shape.append(own.end() - 2, own.end());
      return tosa.straighten(
          tosa.reshape(tosa.broadcast(operand, shape),
                       {batch, own[own.size() - 2], own.back()}));
    };
    Placed product = Placed::of(tosa.create(
        "tosa.matmul",
        {flatten(input), flatten(weights), createZero(inputZero, inputType),
         createZero(weightZero, weightType)},
        {batch, result[result.size() - 2], result.back()}, sumType));
    if (!bias.empty())
      product =
          tosa.elementwise("tosa.add", {product, tosa.lookUp(op.getBias())});
    return Sums{{product}, 2, reshapeToResult()};
  }

  WeightedOpInterface op;
  TosaBuilder &tosa;
  Placed input, weights;
  Type inputType, weightType, sumType;
  int64_t inputZero = 0, weightZero = 0;
  std::vector<double> bias;
};
} // namespace

Expected<Sums> quantopt::convertWeighted(WeightedOpInterface op,
                                         TosaBuilder &tosa) {
  return WeightedConverter(op, tosa).run();
}
