//===- Image.h - Photos as samples ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_IMAGE_H
#define QUANTOPT_SUPPORT_IMAGE_H

#include "quantopt/Support/Samples.h"

namespace quantopt {

/// docs/Configuration.md explains each field, under `image`.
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

/// The options, and what only the files beside a model can ask for.
struct ImageRecipe : ImageOptions {
  bool isBicubic = false;
  /// Unless it is 0, it bounds the long side when the short one is resized.
  int64_t longestSide = 0;
  /// Where a crop has no exact middle, it starts at the pixel before, rather
  /// than at the even one.
  bool cropsEarly = false;
  /// The sizes and the scaling give way to an input that fixes its own.
  bool yieldsToInput = false;
};

/// Decodes a JPEG or PNG, which its content tells apart, to uint8 RGBA of shape
/// `[height, width, 4]`. A 16-bit grey PNG gives uint16.
Expected<Tensor> decodeImage(StringRef bytes);

/// Turns decoded pixels into the tensor for `input`, whose number of channels
/// selects greyscale, colour, or colour with alpha.
Expected<Tensor> preprocessImage(const Tensor &pixels, const InputSpec &input,
                                 ImageRecipe recipe);

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_IMAGE_H
