//===- Image.h - Photos as samples ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_IMAGE_H
#define QUANTOPT_SUPPORT_IMAGE_H

#include "quantopt/Support/Samples.h"

namespace quantopt {

/// docs/reference/Keys.md explains each field, under its `image` key.
struct ImageOptions {
  enum class ChannelOrder : uint8_t { RGB, BGR };
  enum class AxisOrder : uint8_t { Auto, NCHW, NHWC };
  enum class Anchor : uint8_t { Center, TopLeft };

  /// Empty, the length of the short side, or height and width.
  Shape resize;
  /// Empty, the side of a square, or height and width.
  Shape crop;
  /// Whether the photo keeps its proportions, and a border fills the rest.
  bool letterbox = false;
  Anchor anchor = Anchor::Center;
  /// The grey of the border, from 0 to 255.
  int64_t fill = 114;
  /// A pixel becomes `(pixel / divisor - mean) / std`.
  double divisor = 255;
  std::vector<double> mean = {0};
  std::vector<double> std = {1};
  ChannelOrder channels = ChannelOrder::RGB;
  AxisOrder layout = AxisOrder::Auto;

  bool operator==(const ImageOptions &) const = default;
};

/// Adds the settings that only a model's published preprocessor files can give.
struct ImageRecipe : ImageOptions {
  bool isBicubic = false;
  /// Bounds the long side when the short side is resized. Zero means no bound.
  int64_t longestSide = 0;
  /// Whether a centre crop rounds its offset down, rather than to even.
  bool cropsEarly = false;
  /// Whether the model's input overrides the recipe: a fixed input size changes
  /// the sizes, and a uint8 input drops the mean and the std.
  bool yieldsToInput = false;
};

/// Decodes a JPEG or PNG to uint8 RGBA of shape `[height, width, 4]`. The
/// content decides the format. A 16-bit grey PNG gives uint16.
Expected<Tensor> decodeImage(StringRef bytes);

/// Turns decoded pixels into the tensor for `input`, whose number of channels
/// selects greyscale, colour, or colour with alpha.
Expected<Tensor> preprocessImage(const Tensor &pixels, const InputSpec &input,
                                 ImageRecipe recipe);

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_IMAGE_H
