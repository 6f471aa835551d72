//===- NetToLiteRtWindows.cpp - Convolutions and pools for LiteRT ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "LiteRtFilters.h"

#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cfloat>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::litert;
using namespace quantopt::net;

/// Whether `axis` is padded just as LiteRT's SAME padding would pad it.
static bool hasSamePadding(const WindowAxis &axis) {
  if (isDynamic(axis.input))
    return axis.stride == 1 && axis.padBefore == (axis.getSpan() - 1) / 2 &&
           axis.padAfter == axis.getSpan() / 2;
  return axis.output == llvm::divideCeilSigned(axis.input, axis.stride) &&
         axis.padBefore ==
             std::max<int64_t>(axis.padBefore + axis.getOverhang(), 0) / 2;
}

/// Returns as much of the padding after the input as a window may reach.
static int64_t getUsedPadAfter(const WindowAxis &axis) {
  return isDynamic(axis.input) ? axis.padAfter
                               : std::max<int64_t>(axis.getOverhang(), 0);
}

static bool needsNoPadding(const WindowAxis &axis) {
  return axis.padBefore == 0 && getUsedPadAfter(axis) == 0;
}

namespace {

/// Writes convolutions and pools. LiteRT's windows have two axes, or three in a
/// convolution, so a 1-D window gets a second axis.
class WindowWriter {
public:
  explicit WindowWriter(NodeWriter &node)
      : node(node), file(node.file), shape(node.getResultShape()) {}

  std::optional<Placed> write() {
    if (isa<GlobalAvgPoolOp>(node.op))
      return writeMean();
    if (!isa<AvgPoolOp, ConvOp, ConvTransposeOp, MaxPoolOp>(node.op))
      return std::nullopt;
    isOpen = !isStatic(
        getTensorType(node.op->getOperand(0)).getShape().drop_front(2));
    auto autoPad = node.op->getAttrOfType<AutoPadAttr>("auto_pad");
    padsAtRunTime = isOpen && autoPad;
    if (isDynamic(shape[1]) ||
        (isOpen &&
         (isa<ConvTransposeOp>(node.op) || node.op->hasAttr("ceil_mode") ||
          (autoPad && autoPad.getValue() != AutoPad::SameUpper))))
      return file.failForOpenShape();
    if (shape.size() == 5 && isa<ConvTransposeOp>(node.op))
      return file.fail("LiteRT has it only for images");
    if (shape.size() == 3)
      shape.insert(shape.begin() + 2, 1);
    order = getChannelsLast(shape.size());
    Placed result = llvm::TypeSwitch<Operation *, Placed>(node.op)
                        .Case<AvgPoolOp, ConvOp, ConvTransposeOp, MaxPoolOp>(
                            [&](auto op) { return write(op); });
    return file.failure.empty() ? file.reshape(result, node.getResultShape())
                                : result;
  }

private:
  bool keepsWidth() const {
    return !node.isOnIntegers() ||
           getQuantParams(node.op->getOperand(0).getType()).type.bits ==
               getQuantParams(node.element).type.bits;
  }

  Placed writeMean() {
    node.useIntegersIf(keepsWidth());
    return file.reduce("MEAN", node.read(0U),
                       ShapeRef(getIdentity(shape.size())).drop_front(2),
                       node.element);
  }

  void setWindow(Window given) {
    window = std::move(given);
    if (window.size() == 1)
      window.insert(window.begin(), WindowAxis());
    for (auto [axis, suffix] :
         llvm::zip(llvm::reverse(window), std::array{"w", "h", "d"}))
      options.append(
          {file.makeInt(std::string("stride_") + suffix, axis.stride),
           file.makeInt(std::string("dilation_") + suffix + "_factor",
                        axis.dilation)});
  }

  bool isUnpadded() const {
    return !padsAtRunTime && llvm::all_of(window, needsNoPadding);
  }

  bool isPaddedAsSame() const {
    return padsAtRunTime || llvm::all_of(window, hasSamePadding);
  }

  /// Returns the input with its channels last, padded with `fill` if LiteRT's
  /// op cannot do the padding.
  Value readInput(double fill, bool mayPadItself = true) {
    Placed input = file.liftTo2D(node.read(0U));
    input = {file.arrange(input, order), order};
    bool isValid = isUnpadded();
    bool isSame = !isValid && mayPadItself && isPaddedAsSame();
    options.push_back(
        file.makeInt("padding", isSame ? kSamePadding : kValidPadding));
    if (isValid || isSame)
      return input.value;
    Shape amounts(2 * shape.size(), 0);
    for (auto [index, axis] : llvm::enumerate(window)) {
      amounts[2 + index] = axis.padBefore;
      amounts[shape.size() + 2 + index] = getUsedPadAfter(axis);
    }
    // XNNPACK pads only with zeros, and a copy of the edge changes no maximum.
    if (fill == 0 || isOpen || file.isForMicro || !hasPoolKernel() ||
        llvm::any_of(window, [](const WindowAxis &axis) {
          return std::max(axis.padBefore, axis.getOverhang()) >= axis.kernel;
        }))
      return file.pad(input, amounts, fill).value;
    for (auto [index, axis] : llvm::enumerate(window))
      input = file.pick(
          input, static_cast<int64_t>(2 + index),
          llvm::map_to_vector(
              llvm::seq(-axis.padBefore,
                        axis.input + amounts[shape.size() + 2 + index]),
              [&](int64_t at) {
                return std::clamp<int64_t>(at, 0, axis.input - 1);
              }));
    return file.arrange(input, order);
  }

  Placed create(StringRef name, ArrayRef<Value> operands, Type element,
                Clamp bounds = {}) {
    SmallVector<NamedAttribute> all = options;
    all.push_back(file.fuse(bounds, element));
    return file.clamp(
        {file.create(name, operands, permute(shape, order), element, all),
         order},
        bounds);
  }

  /// LiteRT's CONV_3D works only in float, and has no groups.
  Placed convolveVolume(const Placed &input, Filter filter, Value bias,
                        int64_t groups, Clamp bounds) {
    filter.elements = filter.elements.transpose({2, 3, 4, 1, 0});
    Placed weights =
        Placed::of(filter.finish(4, /*readsIntegers=*/false, file));
    Placed offsets =
        Placed::of(filter.createBias(bias, shape[1], input.value, file));
    int64_t inputs = input.getShape()[1] / groups;
    int64_t outputs = shape[1] /= groups;
    SmallVector<Placed> parts;
    for (int64_t group : llvm::seq(groups))
      parts.push_back(
          create("CONV_3D",
                 {file.slice(input, 1, group * inputs, inputs).value,
                  file.slice(weights, 4, group * outputs, outputs).value,
                  file.slice(offsets, 0, group * outputs, outputs).value},
                 node.element, bounds));
    return file.concat(parts, 1);
  }

  /// `filter` is laid out as the weights of `net.conv` are.
  Placed convolve(Filter filter, Value bias, int64_t groups, Clamp bounds) {
    Value input = readInput(0);
    filter.elements = file.liftTo2D(filter.elements);
    bool isDepthwise = groups > 1 && filter.elements.getShape()[1] == 1;
    if (window.size() == 3)
      return convolveVolume({input, order}, filter, bias, groups, bounds);
    filter.elements =
        filter.elements.transpose(isDepthwise ? Shape{1, 2, 3, 0} : order);
    if (isDepthwise)
      options.push_back(file.makeInt("depth_multiplier", shape[1] / groups));
    return create(
        isDepthwise ? "DEPTHWISE_CONV_2D" : "CONV_2D",
        {input, filter.finish(isDepthwise ? 3 : 0, node.isOnIntegers(), file),
         filter.createBias(bias, shape[1], input, file)},
        node.element, bounds);
  }

  Placed write(ConvOp op) {
    setWindow(cantFail(op.getGeometry(ShapeQuery())).window);
    Filter filter(op.getWeights(), 0, file);
    node.useIntegersIf(window.size() == 2 && filter.suitsIntegerKernel(op));
    return file.failure.empty() ? convolve(filter, op.getBias(),
                                           static_cast<int64_t>(op.getGroups()),
                                           toClamp(op.getClampAttr()))
                                : file.fail("");
  }

  /// Expands grouped or dilated weights to dense float weights, with zeros in
  /// the gaps.
  static Tensor spreadOut(ConvTransposeOp op, const Tensor &weights,
                          const Window &window) {
    FilterLayout layout = *op.getFilterLayout();
    int64_t outputs = layout.groups * layout.outputs;
    Tensor dense({ElementType::F32,
                  {layout.groups * layout.inputs, outputs, window[0].getSpan(),
                   window[1].getSpan()}});
    llvm::fill(dense.getValues<float>(), 0.0F);
    layout.forEachFilter(weights.getData<float>(), [&](int64_t input,
                                                       int64_t output,
                                                       ArrayRef<float> taps) {
      float *to = dense.getData<float>() + (input * outputs + output) *
                                               window[0].getSpan() *
                                               window[1].getSpan();
      for (int64_t tap : llvm::seq(layout.taps))
        to[tap / window[1].kernel * window[0].dilation * window[1].getSpan() +
           tap % window[1].kernel * window[1].dilation] = taps[tap];
    });
    return dense;
  }

  Placed write(ConvTransposeOp op) {
    setWindow(cantFail(op.getGeometry(ShapeQuery())).window);
    bool isPlain =
        op.getGroups() == 1 && llvm::all_of(window, [](const WindowAxis &axis) {
          return axis.dilation == 1;
        });
    node.useIntegersIf(isPlain);
    Tensor floats = isPlain ? Tensor() : node.read(op.getWeights()).constant;
    if (!isPlain && !floats)
      return file.fail("LiteRT has neither groups nor a dilation in it");
    Filter filter =
        isPlain ? Filter(op.getWeights(), 1, file)
                : Filter(Placed::of(spreadOut(
                             op, floats.convertTo(ElementType::F32), window)),
                         std::nullopt);
    node.useIntegersIf(filter.suitsIntegerKernel(op));
    if (!file.failure.empty())
      return file.fail("");
    filter.elements = file.liftTo2D(filter.elements).transpose({1, 2, 3, 0});
    // LiteRT's own kernel reads no 4-bit weights.
    if (node.isOnIntegers())
      filter.params->type.bits = 8;
    Value input = file.arrange(file.liftTo2D(node.read(0U)), order);
    if (isDynamic(shape[0]))
      return file.failForOpenShape();
    // If SAME padding does not fit, the op computes all pixels, and the result
    // is cropped.
    bool isSame = llvm::all_of(window, [](WindowAxis axis) {
      std::swap(axis.input, axis.output);
      return hasSamePadding(axis);
    });
    Shape crops(2 * shape.size(), 0);
    for (auto [index, axis] :
         llvm::enumerate(ArrayRef(window).take_front(isSame ? 0 : 2))) {
      shape[2 + index] =
          std::max((axis.input - 1) * axis.stride + axis.getSpan(),
                   axis.padBefore + axis.output);
      crops[2 + index] = -axis.padBefore;
      crops[6 + index] = axis.padBefore + axis.output - shape[2 + index];
    }
    options.push_back(
        file.makeInt("padding", isSame ? kSamePadding : kValidPadding));
    Placed whole =
        create("TRANSPOSE_CONV",
               {file.createInts(permute(shape, order)),
                filter.finish(0, node.isOnIntegers(), file), input,
                filter.createBias(op.getBias(), shape[1], input, file)},
               node.element, toClamp(op.getClampAttr()));
    return file.pad(whole, crops, 0);
  }

  bool hasPoolKernel() const {
    return window.size() == 2 &&
           llvm::all_of(window, [](const WindowAxis &axis) {
             return axis.dilation == 1;
           });
  }

  /// Combines a slice for each tap by the elementwise op `name`, along one axis
  /// after the other.
  Placed poolByTaps(StringRef name, double fill) {
    if (isOpen)
      return file.failForOpenShape();
    Placed result{readInput(fill, /*mayPadItself=*/false), order};
    for (auto [index, axis] : llvm::enumerate(window)) {
      Placed whole = result;
      SmallVector<Span> spans(shape.size());
      for (int64_t tap : llvm::seq(axis.kernel)) {
        spans[2 + index] = {tap * axis.dilation, axis.output, axis.stride};
        result =
            tap == 0
                ? file.slice(whole, spans)
                : file.elementwise(name, {result, file.slice(whole, spans)});
      }
    }
    return result;
  }

  Placed pool(StringRef name, double fill, bool mayPadItself = true) {
    options.append({file.makeInt("filter_height", window[0].kernel),
                    file.makeInt("filter_width", window[1].kernel)});
    Value input = readInput(fill, mayPadItself);
    return create(name, input, getTensorType(input).getElementType());
  }

  Placed write(MaxPoolOp op) {
    setWindow(cantFail(op.getWindow(ShapeQuery())));
    return hasPoolKernel() ? pool("MAX_POOL_2D", -FLT_MAX)
                           : poolByTaps("MAXIMUM", -FLT_MAX);
  }

  Placed write(AvgPoolOp op) {
    setWindow(cantFail(op.getWindow(ShapeQuery())));
    auto size = static_cast<float>(getNumElements(op.getKernel()));
    std::vector<float> corrections;
    bool skipsPadding = hasPoolKernel() && isPaddedAsSame();
    bool isEven = isUnpadded() || op.getCountPadding();
    if (isOpen) {
      skipsPadding &= !op.getCountPadding();
      if (!skipsPadding && (!isEven || padsAtRunTime))
        return file.failForOpenShape();
    } else {
      WindowTaps taps(window);
      for (int64_t pixel : llvm::seq(taps.getNumOutputPixels())) {
        int64_t divisor = taps.getDivisor(pixel, op.getCountPadding());
        corrections.push_back(size / static_cast<float>(divisor));
        skipsPadding &=
            divisor == taps.getDivisor(pixel, /*countsPadding=*/false);
      }
      isEven = llvm::count(corrections, 1.0F) == std::ssize(corrections);
    }
    node.useIntegersIf(keepsWidth() && window.size() == 2 &&
                       (isEven || skipsPadding));
    // Unlike the pool, a depthwise convolution can change the scale, and
    // XNNPACK has one for integers.
    if (isEven && node.isOnIntegers()) {
      Shape kernel{shape[1], 1, window[0].kernel, window[1].kernel};
      Tensor ones = Tensor::copyOf<int8_t>(
          kernel, std::vector<int8_t>(getNumElements(kernel), INT8_MAX));
      return convolve(
          {Placed::of(ones), QuantParams{{8}, {1 / (size * INT8_MAX)}, {0}}},
          nullptr, shape[1], {});
    }
    Placed means =
        hasPoolKernel()
            ? pool("AVERAGE_POOL_2D", 0, skipsPadding)
            : file.elementwise("MUL", poolByTaps("ADD", 0), 1 / size);
    if (isEven || skipsPadding)
      return means;
    return file.elementwise(
        "MUL", {means, Placed::of(Tensor::copyOf<float>(
                           ShapeRef(shape).drop_front(2), corrections))});
  }

  NodeWriter &node;
  LiteRtBuilder &file;
  /// The shape of the result, with at least two spatial axes, and its order in
  /// memory.
  Shape shape, order;
  Window window;
  /// Whether a spatial extent is open, and whether the padding depends on it.
  bool isOpen = false, padsAtRunTime = false;
  SmallVector<NamedAttribute> options;
};

} // namespace

std::optional<Placed> litert::writeWindow(NodeWriter &node) {
  return WindowWriter(node).write();
}
