//===- ImagePreprocessing.cpp - From pixels to a network's input ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Image.h"
#include "quantopt/Support/Limits.h"
#include "llvm/ADT/Sequence.h"

#include <cmath>

using namespace quantopt;
using AxisOrder = ImageOptions::AxisOrder;

namespace {

struct Size {
  int64_t height, width;
};

/// The size, channels and layout that an input needs. The size may be dynamic.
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

/// Evaluates Pillow's bilinear or bicubic filter.
static double weigh(double distance, bool isBicubic) {
  double x = std::abs(distance);
  if (!isBicubic)
    return std::max(1 - x, 0.0);
  if (x < 1)
    return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? ((2.5 - 0.5 * x) * x - 4) * x + 2 : 0;
}

/// Resamples `axis` of `[height, width, 4]` pixels to `resized`, and keeps
/// `count` from the middle. The filter widens when it shrinks, as Pillow's do,
/// so that detail does not alias.
template <typename Pixel>
static Tensor resample(const Tensor &pixels, size_t axis, int64_t resized,
                       int64_t count, const ImageRecipe &recipe) {
  auto [outer, extent, inner] = pixels.getDesc().splitAt(axis);
  TensorDesc desc = pixels.getDesc();
  desc.shape[axis] = count;
  Tensor result(desc);
  double ratio = static_cast<double>(extent) / static_cast<double>(resized);
  double width = std::max(ratio, 1.0);
  double radius = recipe.isBicubic ? 2 * width : width;
  double margin = static_cast<double>(resized - count) / 2;
  double start =
      recipe.cropsEarly ? std::floor(margin) : std::nearbyint(margin);

  std::vector<float> weights;
  std::vector<float> sums(inner);
  for (int64_t index = 0; index < count; ++index) {
    double centre = (start + static_cast<double>(index) + 0.5) * ratio;
    int64_t first = std::max<int64_t>(std::llround(centre - radius), 0);
    int64_t end = std::min<int64_t>(std::llround(centre + radius), extent);
    weights.clear();
    for (int64_t tap = first; tap < end; ++tap)
      weights.push_back(static_cast<float>(
          weigh((static_cast<double>(tap) + 0.5 - centre) / width,
                recipe.isBicubic)));
    float total = llvm::sum_of(weights);

    for (int64_t o = 0; o < outer; ++o) {
      llvm::fill(sums, 0.0F);
      const Pixel *in = pixels.getData<Pixel>() + (o * extent + first) * inner;
      for (float weight : weights)
        for (float &sum : sums)
          sum += weight * static_cast<float>(*in++);
      llvm::transform(
          sums, result.getData<Pixel>() + (o * count + index) * inner,
          [=](float sum) {
            return static_cast<Pixel>(std::clamp<float>(
                sum / total + 0.5F, 0, std::numeric_limits<Pixel>::max()));
          });
    }
  }
  return result;
}

/// Adapts the recipe to a model that was exported at another size than it was
/// published with, so that the same share of the photo is kept.
static void fitSizes(ImageRecipe &recipe, Size wanted) {
  if (isDynamic(wanted.height) || isDynamic(wanted.width))
    return;
  Shape fixed{wanted.height, wanted.width};
  if (recipe.crop.empty() || recipe.resize.empty()) {
    recipe.resize = recipe.crop.empty() ? fixed : Shape();
  } else if (recipe.resize.size() == 1) {
    recipe.resize[0] =
        std::max(recipe.resize[0] * wanted.height / recipe.crop.front(),
                 recipe.resize[0] * wanted.width / recipe.crop.back());
  } else {
    recipe.resize = {recipe.resize[0] * wanted.height / recipe.crop.front(),
                     recipe.resize[1] * wanted.width / recipe.crop.back()};
  }
  recipe.crop = fixed;
}

static Size resizeShortSide(Size size, int64_t length, int64_t longestSide) {
  auto [shortSide, longSide] = std::minmax(size.height, size.width);
  Size resized{length, longSide * length / shortSide};
  if (longestSide != 0 && resized.width > longestSide)
    resized = {(shortSide * longestSide + longSide / 2) / longSide,
               longestSide};
  return size.height <= size.width ? resized
                                   : Size{resized.width, resized.height};
}

static Tensor resizeTo(const Tensor &pixels, Size size, Size kept,
                       const ImageRecipe &recipe) {
  auto along = pixels.getElementType() == ElementType::U16 ? resample<uint16_t>
                                                           : resample<uint8_t>;
  return along(along(pixels, 1, size.width, kept.width, recipe), 0, size.height,
               kept.height, recipe);
}

/// Fits the photo into `box`, with a border on two sides.
static Tensor letterbox(const Tensor &pixels, Size box,
                        const ImageRecipe &recipe) {
  auto height = static_cast<double>(pixels.getShape()[0]);
  auto width = static_cast<double>(pixels.getShape()[1]);
  double factor = std::min(static_cast<double>(box.height) / height,
                           static_cast<double>(box.width) / width);
  Size size{std::max<int64_t>(std::llrint(height * factor), 1),
            std::max<int64_t>(std::llrint(width * factor), 1)};
  Tensor photo =
      resizeTo(pixels, size, size, recipe).convertTo(ElementType::U16);

  int64_t unit = pixels.getElementType() == ElementType::U16 ? 257 : 1;
  Tensor boxed({ElementType::U16, {box.height, box.width, 4}});
  auto *out = boxed.getData<uint16_t>();
  for (int64_t index : llvm::seq(boxed.getNumElements()))
    out[index] = unit * (index % 4 == 3 ? 255 : recipe.fill);
  if (recipe.anchor == ImageOptions::Anchor::Center)
    out += 4 * ((box.height - size.height) / 2 * box.width +
                (box.width - size.width) / 2);
  for (int64_t row : llvm::seq(size.height))
    std::copy_n(photo.getData<uint16_t>() + 4 * row * size.width,
                4 * size.width, out + 4 * row * box.width);
  return boxed.convertTo(pixels.getElementType());
}

static Expected<Tensor> resizeAndCrop(const Tensor &pixels, Size wanted,
                                      const ImageRecipe &recipe) {
  Size size{pixels.getShape()[0], pixels.getShape()[1]};
  auto fillIn = [](Size partial, Size fallback) {
    return Size{isDynamic(partial.height) ? fallback.height : partial.height,
                isDynamic(partial.width) ? fallback.width : partial.width};
  };
  ImageOptions defaults;
  if (!recipe.letterbox &&
      (recipe.anchor != defaults.anchor || recipe.fill != defaults.fill))
    return makeError("'image.anchor' and 'image.fill' describe a letterbox; "
                     "set 'image.letterbox' too");
  if (recipe.letterbox && !recipe.crop.empty())
    return makeError("a letterbox keeps the whole photo; drop 'image.crop'");
  if (recipe.letterbox && recipe.resize.empty() &&
      (isDynamic(wanted.height) || isDynamic(wanted.width)))
    return makeError("the input's size is open, so a letterbox has none; set "
                     "'image.resize', such as to 640");
  if (recipe.resize.size() == 1 && !recipe.letterbox) {
    size = resizeShortSide(size, recipe.resize[0], recipe.longestSide);
  } else if (!recipe.resize.empty()) {
    size = {recipe.resize.front(), recipe.resize.back()};
  } else if (recipe.crop.empty()) {
    size = fillIn(wanted, size);
  }

  Size kept = recipe.letterbox ? size : fillIn(wanted, size);
  if (!recipe.crop.empty())
    kept = {recipe.crop.front(), recipe.crop.back()};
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
  return recipe.letterbox ? letterbox(pixels, size, recipe)
                          : resizeTo(pixels, size, kept, recipe);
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
                                           ImageRecipe recipe) {
  QO_ASSIGN(ImageInput wanted, interpret(input, recipe.layout));
  bool isRaw = !isFloat(input.elementType) && !input.takesFloats;
  ImageOptions defaults;
  if (recipe.yieldsToInput)
    fitSizes(recipe, wanted.size);
  // A model that takes bytes scales them itself.
  if (recipe.yieldsToInput && isRaw)
    std::tie(recipe.mean, recipe.std) = std::tie(defaults.mean, defaults.std);
  int64_t channels = wanted.channels;
  for (ArrayRef<double> values : {ArrayRef(recipe.mean), ArrayRef(recipe.std)})
    if (values.size() != 1 && std::ssize(values) != channels)
      return makeError("'image.mean' and 'image.std' need 1 or {0} values for "
                       "input '{1}'",
                       channels, input.name);
  if (isRaw && (input.elementType != ElementType::U8 ||
                recipe.mean != defaults.mean || recipe.std != defaults.std))
    return makeError(
        "input '{0}' holds {1}; images need floats, or uint8 without "
        "'image.mean' and 'image.std'",
        input.name, getName(input.elementType));

  QO_ASSIGN(Tensor sized, resizeAndCrop(pixels, wanted.size, recipe));
  int64_t height = sized.getShape()[0];
  int64_t width = sized.getShape()[1];
  Tensor result({ElementType::F32, wanted.isChannelsLast
                                       ? Shape{height, width, channels}
                                       : Shape{channels, height, width}});
  auto divisor = static_cast<float>(isRaw ? 1 : recipe.divisor);
  // The default divisor maps white to 1, whatever the bit depth.
  if (sized.getElementType() == ElementType::U16 &&
      (isRaw || recipe.divisor == defaults.divisor))
    divisor *= 257;
  sized = sized.convertTo(ElementType::U16);
  for (int64_t c = 0; c < channels; ++c) {
    auto mean = static_cast<float>(recipe.mean[c % recipe.mean.size()]);
    auto deviation = static_cast<float>(recipe.std[c % recipe.std.size()]);
    float *out = result.getData<float>() +
                 (wanted.isChannelsLast ? c : c * height * width);
    int64_t stride = wanted.isChannelsLast ? channels : 1;
    for (int64_t i = 0; i < height * width; ++i) {
      float pixel = readChannel(sized.getData<uint16_t>() + 4 * i, c, channels,
                                recipe.channels);
      out[i * stride] = (pixel / divisor - mean) / deviation;
    }
  }
  return input.takesFloats ? result : result.convertTo(input.elementType);
}
