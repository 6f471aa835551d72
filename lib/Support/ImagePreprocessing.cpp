//===- ImagePreprocessing.cpp - From pixels to a network's input ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Image.h"
#include "quantopt/Support/Limits.h"

#include <cmath>

using namespace quantopt;
using AxisOrder = ImageOptions::AxisOrder;

namespace {

struct Size {
  int64_t height, width;
};

/// What the input asks for. Its size may be dynamic.
struct ImageInput {
  Size size;
  int64_t channels;
  bool isChannelsLast;
};

} // namespace

static Expected<ImageInput> interpret(const InputSpec &input, AxisOrder order) {
  auto isChannelCount = [](int64_t extent) {
    return extent == 1 || extent == 3 || extent == 4;
  };
  if (input.shape.size() == 3 || input.shape.size() == 4) {
    ShapeRef shape = ShapeRef(input.shape).take_back(3);
    bool isLast = order == AxisOrder::NHWC ||
                  (order == AxisOrder::Auto && !isChannelCount(shape[0]) &&
                   isChannelCount(shape[2]));
    int64_t channels = shape[isLast ? 2 : 0];
    if (isDynamic(channels))
      channels = 3;
    if (isChannelCount(channels))
      return ImageInput{
          {shape[isLast ? 0 : 1], shape[isLast ? 1 : 2]}, channels, isLast};
  }
  return makeError(
      "input '{0}' of shape {1} is no image of 1, 3 or 4 channels; "
      "check 'image.layout', or give arrays",
      input.name, formatShape(input.shape));
}

/// Resamples `axis` of `[height, width, 4]` pixels to `resized`, and keeps
/// `count` from the middle. The triangle filter widens when it shrinks, as
/// Pillow's bilinear filter does, so that detail does not alias.
template <typename Pixel>
static Tensor resample(const Tensor &pixels, size_t axis, int64_t resized,
                       int64_t count) {
  auto [outer, extent, inner] = pixels.getDesc().splitAt(axis);
  TensorDesc desc = pixels.getDesc();
  desc.shape[axis] = count;
  Tensor result(desc);
  double ratio = static_cast<double>(extent) / static_cast<double>(resized);
  double radius = std::max(ratio, 1.0);
  double start = std::nearbyint(static_cast<double>(resized - count) / 2);

  std::vector<float> weights;
  std::vector<float> sums(inner);
  for (int64_t index = 0; index < count; ++index) {
    double centre = (start + static_cast<double>(index) + 0.5) * ratio;
    int64_t first = std::max<int64_t>(std::llround(centre - radius), 0);
    int64_t end = std::min<int64_t>(std::llround(centre + radius), extent);
    weights.clear();
    for (int64_t tap = first; tap < end; ++tap)
      weights.push_back(static_cast<float>(std::max(
          1 - std::abs(static_cast<double>(tap) + 0.5 - centre) / radius,
          0.0)));
    float total = llvm::sum_of(weights);

    for (int64_t o = 0; o < outer; ++o) {
      llvm::fill(sums, 0.0F);
      const Pixel *in = pixels.getData<Pixel>() + (o * extent + first) * inner;
      for (float weight : weights)
        for (float &sum : sums)
          sum += weight * static_cast<float>(*in++);
      llvm::transform(sums,
                      result.getData<Pixel>() + (o * count + index) * inner,
                      [=](float sum) {
                        // NOLINTNEXTLINE(bugprone-incorrect-roundings)
                        return static_cast<Pixel>(sum / total + 0.5F);
                      });
    }
  }
  return result;
}

static Expected<Tensor> resizeAndCrop(const Tensor &pixels, Size wanted,
                                      const ImageOptions &options) {
  Size size{pixels.getShape()[0], pixels.getShape()[1]};
  auto fillIn = [](Size partial, Size fallback) {
    return Size{isDynamic(partial.height) ? fallback.height : partial.height,
                isDynamic(partial.width) ? fallback.width : partial.width};
  };
  if (options.resize.size() == 1) {
    int64_t shortSide = std::min(size.height, size.width);
    size = {size.height * options.resize[0] / shortSide,
            size.width * options.resize[0] / shortSide};
  } else if (!options.resize.empty()) {
    size = {options.resize[0], options.resize[1]};
  } else if (options.crop.empty()) {
    size = fillIn(wanted, size);
  }

  Size kept = options.crop.empty()
                  ? fillIn(wanted, size)
                  : Size{options.crop.front(), options.crop.back()};
  if (kept.height > size.height || kept.width > size.width)
    return makeError("cannot crop {0}x{1} from {2}x{3} pixels; set a larger "
                     "'image.resize'",
                     kept.height, kept.width, size.height, size.width);
  if (kept.height < 1 || kept.width < 1)
    return makeError("cannot make an image of {0}x{1} pixels", kept.height,
                     kept.width);
  QO_TRY(checkLimits(
      {ElementType::F32,
       {std::max(kept.height, pixels.getShape()[0]), kept.width, 4}}));
  auto along = pixels.getElementType() == ElementType::U16 ? resample<uint16_t>
                                                           : resample<uint8_t>;
  return along(along(pixels, 1, size.width, kept.width), 0, size.height,
               kept.height);
}

static float readChannel(const uint16_t *rgba, int64_t channel,
                         int64_t channels, ImageOptions::ChannelOrder order) {
  if (channels == 1) {
    // ITU-R BT.601 luma.
    int luma = (299 * rgba[0] + 587 * rgba[1] + 114 * rgba[2] + 500) / 1000;
    return static_cast<float>(luma);
  }
  bool swaps = order == ImageOptions::ChannelOrder::BGR && channel < 3;
  return rgba[swaps ? 2 - channel : channel];
}

Expected<Tensor> quantopt::preprocessImage(const Tensor &pixels,
                                           const InputSpec &input,
                                           const ImageOptions &options) {
  QO_ASSIGN(ImageInput wanted, interpret(input, options.layout));
  int64_t channels = wanted.channels;
  for (ArrayRef<double> values :
       {ArrayRef(options.mean), ArrayRef(options.std)})
    if (values.size() != 1 && std::ssize(values) != channels)
      return makeError("'image.mean' and 'image.std' need 1 or {0} values for "
                       "input '{1}'",
                       channels, input.name);
  bool isRaw = !isFloat(input.elementType) && !input.takesFloats;
  ImageOptions defaults;
  if (isRaw && (input.elementType != ElementType::U8 ||
                options.mean != defaults.mean || options.std != defaults.std))
    return makeError(
        "input '{0}' holds {1}; images need floats, or uint8 without "
        "'image.mean' and 'image.std'",
        input.name, getName(input.elementType));

  QO_ASSIGN(Tensor sized, resizeAndCrop(pixels, wanted.size, options));
  int64_t height = sized.getShape()[0];
  int64_t width = sized.getShape()[1];
  Tensor result({ElementType::F32, wanted.isChannelsLast
                                       ? Shape{height, width, channels}
                                       : Shape{channels, height, width}});
  auto divisor = static_cast<float>(isRaw ? 1 : options.divisor);
  // The default stands for white, whatever the depth.
  if (sized.getElementType() == ElementType::U16 &&
      (isRaw || options.divisor == defaults.divisor))
    divisor *= 257;
  sized = sized.convertTo(ElementType::U16);
  for (int64_t c = 0; c < channels; ++c) {
    auto mean = static_cast<float>(options.mean[c % options.mean.size()]);
    auto deviation = static_cast<float>(options.std[c % options.std.size()]);
    float *out = result.getData<float>() +
                 (wanted.isChannelsLast ? c : c * height * width);
    int64_t stride = wanted.isChannelsLast ? channels : 1;
    for (int64_t i = 0; i < height * width; ++i) {
      float pixel = readChannel(sized.getData<uint16_t>() + 4 * i, c, channels,
                                options.channels);
      out[i * stride] = (pixel / divisor - mean) / deviation;
    }
  }
  return input.takesFloats ? result : result.convertTo(input.elementType);
}
