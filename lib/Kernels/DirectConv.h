//===- DirectConv.h - Convolution as one matrix product ---------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_KERNELS_DIRECTCONV_H
#define QUANTOPT_LIB_KERNELS_DIRECTCONV_H

#include "Gemm.h"
#include "Scratch.h"
#include "quantopt/Kernels/Window.h"

namespace quantopt {

/// Convolves by copying a band of input rows into a padded buffer, in which all
/// windows consist of the same segments. The layout of the weights does not
/// depend on the input's size. A matrix product is a convolution with no
/// spatial axes.
template <typename Arithmetic>
class DirectConv {
public:
  using Operand = typename Arithmetic::Operand;
  using Packed = typename Arithmetic::Weight;
  using Sum = typename Arithmetic::Sum;

  explicit DirectConv(const ConvGeometry &geometry);

  // These sizes count elements, not bytes.
  size_t getPackedSize() const;
  size_t getScratchSize() const;

  bool isDepthwise() const { return groups > 1 && inputs == 1 && outputs == 1; }

  /// `weights` are row-major, in the order that the geometry states. Packing
  /// subtracts each output channel's entry in `zeroPoints`, which may be empty.
  template <typename Weight>
  void pack(const Weight *weights, ArrayRef<int32_t> zeroPoints,
            Packed *packed) const;

  /// `input` and `result` are channels-last, and `scratch` may be null.
  /// Subtracting `zeroPoint` would overflow a byte, so bytes are only made
  /// unsigned, and the bias must account for the zero point.
  template <typename Input>
  void run(const Input *input, int32_t zeroPoint, const Packed *packed,
           const Sum *bias, Clamp clamp, Sum *result, Operand *scratch) const;

private:
  /// How one axis is laid out in the copy.
  struct Axis {
    int64_t input = 1, output = 1, kernel = 1, dilation = 1;
    /// Windows lie `stride` apart and inputs `spread` apart, and the first
    /// input is at `origin`.
    int64_t stride = 1, spread = 1, origin = 0;

    int64_t getExtent(int64_t outputs) const {
      return (outputs - 1) * stride + (kernel - 1) * dilation + 1;
    }
  };

  template <typename Input>
  void copyBand(const Input *image, int32_t zeroPoint, int64_t z, int64_t y,
                int64_t height, Operand *scratch) const;
  void multiplyGroups(Product<Arithmetic> product) const;

  static constexpr bool kHasBytes = sizeof(Operand) == 1;

  int64_t batch, groups;
  /// Each group has this many input and output channels.
  int64_t inputs, outputs;
  bool isTransposed;
  std::array<Axis, kMaxSpatialRank> axes;
  /// One copy of the input serves this many output rows.
  int64_t bandHeight;
  std::vector<int64_t> rows;
  std::vector<Segment> segments;
  /// Each tap's first input channel lies at this offset along the depth.
  std::vector<size_t> tapStarts;
  PanelLayout<Arithmetic> panels;
};

template <typename Arithmetic>
DirectConv<Arithmetic>::DirectConv(const ConvGeometry &geometry)
    : batch(geometry.batch), groups(geometry.groups),
      inputs(geometry.inputChannels / groups),
      outputs(geometry.outputChannels / groups),
      isTransposed(geometry.isTransposed) {
  // A transposed convolution is a mirrored one, on an input with gaps.
  llvm::transform(geometry.window, axes.end() - geometry.window.size(),
                  [&](const WindowAxis &axis) {
                    return Axis{axis.input,
                                axis.output,
                                axis.kernel,
                                axis.dilation,
                                isTransposed ? 1 : axis.stride,
                                isTransposed ? axis.stride : 1,
                                isTransposed
                                    ? axis.getSpan() - 1 - axis.padBefore
                                    : axis.padBefore};
                  });
  auto &[deep, high, wide] = axes;
  if (geometry.window.empty())
    high.input = high.output = std::exchange(batch, 1);

  // Each band reads all weights again, so it should not be small.
  constexpr int64_t kBandPixels = 1024;
  bandHeight =
      std::clamp<int64_t>(kBandPixels / std::max<int64_t>(wide.output, 1), 1,
                          std::max<int64_t>(high.output, 1));
  int64_t pixel = groups * inputs;
  int64_t line = wide.getExtent(wide.output) * pixel;
  for (int64_t y = 0; y < bandHeight; ++y)
    for (int64_t x = 0; x < wide.output; ++x)
      rows.push_back(y * high.stride * line + x * wide.stride * pixel);

  int64_t adjacent = groups == 1 && wide.dilation == 1 ? wide.kernel : 1;
  for (int64_t z = 0; z < deep.kernel; ++z)
    for (int64_t y = 0; y < high.kernel; ++y)
      for (int64_t x = 0; x < wide.kernel; x += adjacent) {
        for (int64_t tap = 0; tap < adjacent; ++tap)
          tapStarts.push_back(panels.depth + tap * inputs);
        // A segment may read a few elements too many, whose weights are zero.
        segments.push_back(
            {(z * high.getExtent(bandHeight) + y * high.dilation) * line +
                 x * wide.dilation * pixel,
             static_cast<int64_t>(
                 llvm::alignTo(adjacent * inputs, Arithmetic::kInterleave))});
        panels.depth += segments.back().length;
      }
  panels.columns = outputs;
}

template <typename Arithmetic>
size_t DirectConv<Arithmetic>::getPackedSize() const {
  return groups * (isDepthwise() ? tapStarts.size() : panels.size());
}

template <typename Arithmetic>
size_t DirectConv<Arithmetic>::getScratchSize() const {
  auto &[deep, high, wide] = axes;
  return deep.kernel * high.getExtent(bandHeight) *
             wide.getExtent(wide.output) * groups * inputs +
         Arithmetic::kInterleave;
}

template <typename Arithmetic>
template <typename Weight>
void DirectConv<Arithmetic>::pack(const Weight *weights,
                                  ArrayRef<int32_t> zeroPoints,
                                  Packed *packed) const {
  std::fill_n(packed, getPackedSize(), 0);
  int64_t taps = std::ssize(tapStarts);
  auto width = static_cast<int64_t>(panels.width);
  int64_t inputStride = isTransposed ? outputs * taps : taps;
  int64_t outputStride = isTransposed ? taps : inputs * taps;
  std::vector<Sum> zeros(groups * outputs);
  for (size_t out = 0; out < zeros.size() && !zeroPoints.empty(); ++out)
    zeros[out] = static_cast<Sum>(zeroPoints[out % zeroPoints.size()]);
  auto copy = [](const Weight *__restrict from, auto stride, int64_t count,
                 const Sum *__restrict zero, Packed *__restrict to) {
    for (int64_t out = 0; out < count; ++out)
      to[out * Arithmetic::kInterleave] =
          static_cast<Packed>(from[out * stride] - zero[out]);
  };
  // Where outputs lie side by side, a few inputs go to all panels before the
  // next few, so that memory is read in order.
  int64_t inputsAtOnce = isTransposed ? 16 : inputs;
  for (int64_t group = 0; group < groups; ++group)
    for (int64_t start = 0; start < inputs; start += inputsAtOnce)
      for (int64_t first = 0; first < outputs; first += width) {
        int64_t count = std::min(width, outputs - first);
        const Sum *zero = &zeros[group * outputs + first];
        Packed *panel =
            packed + (isDepthwise()
                          ? group
                          : group * panels.size() + panels.locateColumn(first));
        for (int64_t in = start; in < std::min(inputs, start + inputsAtOnce);
             ++in)
          for (int64_t tap = 0; tap < taps; ++tap) {
            const Weight *from = weights + group * inputs * outputs * taps +
                                 first * outputStride + in * inputStride +
                                 (isTransposed ? taps - 1 - tap : tap);
            Packed *to =
                panel + (isDepthwise() ? tap * groups
                                       : panels.locateRow(tapStarts[tap] + in));
            if (outputStride == 1)
              copy(from, std::integral_constant<int, 1>(), count, zero, to);
            else
              copy(from, outputStride, count, zero, to);
          }
      }
}

template <typename Arithmetic>
template <typename Input>
void DirectConv<Arithmetic>::copyBand(const Input *image, int32_t zeroPoint,
                                      int64_t z, int64_t y, int64_t height,
                                      Operand *scratch) const {
  auto &[deep, high, wide] = axes;
  int64_t pixel = groups * inputs;
  int64_t extent = wide.getExtent(wide.output);
  auto findInput = [](const Axis &axis, int64_t position) {
    position -= axis.origin;
    return position >= 0 && position % axis.spread == 0 &&
                   position / axis.spread < axis.input
               ? position / axis.spread
               : -1;
  };
  int32_t offset = !kHasBytes                ? zeroPoint
                   : std::is_signed_v<Input> ? INT8_MIN
                                             : 0;
  auto padding = static_cast<Operand>(zeroPoint - offset);
  auto copy = [&](const Input *from, int64_t count, Operand *to) {
    if constexpr (std::is_same_v<Input, float>)
      std::copy_n(from, count, to);
    else
      std::transform(from, from + count, to, [=](Input value) {
        return static_cast<Operand>(value - offset);
      });
  };
  for (int64_t plane = 0; plane < deep.kernel; ++plane)
    for (int64_t row = 0; row < high.getExtent(height); ++row) {
      Operand *to =
          scratch + (plane * high.getExtent(bandHeight) + row) * extent * pixel;
      int64_t fromZ = findInput(deep, z * deep.stride + plane * deep.dilation);
      int64_t fromY = findInput(high, y * high.stride + row);
      if (fromZ < 0 || fromY < 0) {
        std::fill_n(to, extent * pixel, padding);
        continue;
      }
      const Input *from =
          image + (fromZ * high.input + fromY) * wide.input * pixel;
      if (isTransposed) {
        std::fill_n(to, extent * pixel, padding);
        for (int64_t x = 0; x < extent; ++x)
          if (int64_t fromX = findInput(wide, x); fromX >= 0)
            copy(from + fromX * pixel, pixel, to + x * pixel);
        continue;
      }
      int64_t before = std::min(wide.origin, extent);
      int64_t count = std::min(wide.input, extent - before);
      std::fill_n(to, before * pixel, padding);
      copy(from, count * pixel, to + before * pixel);
      std::fill_n(to + (before + count) * pixel,
                  (extent - before - count) * pixel, padding);
    }
}

template <typename Arithmetic>
void DirectConv<Arithmetic>::multiplyGroups(Product<Arithmetic> product) const {
  if constexpr (!kHasBytes)
    if (isDepthwise()) {
      product.columns = groups;
      return multiplyDepthwise(product);
    }
  for (int64_t group = 0; group < groups; ++group) {
    multiply(product);
    product.lhs += inputs;
    product.rhs += panels.size();
    product.bias += product.bias ? outputs : 0;
    product.result += outputs;
  }
}

template <typename Arithmetic>
template <typename Input>
void DirectConv<Arithmetic>::run(const Input *input, int32_t zeroPoint,
                                 const Packed *packed, const Sum *bias,
                                 Clamp clamp, Sum *result,
                                 Operand *scratch) const {
  const Axis &deep = axes[0], &high = axes[1], &wide = axes[2];
  bool needsCopy = deep.kernel != 1 ||
                   wide.getExtent(wide.output) != wide.input ||
                   inputs % Arithmetic::kInterleave != 0;
  for (const Axis &axis : axes)
    needsCopy |= axis.origin != 0 || axis.spread != 1 ||
                 axis.getExtent(axis.output) > axis.input;
  constexpr bool kReadsInput = std::is_same_v<Input, float> ||
                               (kHasBytes && std::is_same_v<Input, Operand>);
  needsCopy |= !kReadsInput;

  int64_t inputLine = wide.input * groups * inputs;
  int64_t outputLine = wide.output * groups * outputs;
  auto runLines = [&](int64_t line, int64_t end) {
    Scratch own(scratch, needsCopy ? getScratchSize() : 0, line);
    while (line < end) {
      int64_t y = line % high.output;
      int64_t z = line / high.output % deep.output;
      const Input *image = input + line / high.output / deep.output *
                                       deep.input * high.input * inputLine;
      int64_t height = std::min({bandHeight, high.output - y, end - line});
      const Operand *lhs = own.get();
      if (needsCopy)
        copyBand(image, zeroPoint, z, y, height, own.get());
      else if constexpr (kReadsInput)
        lhs = image +
              (z * deep.stride * high.input + y * high.stride) * inputLine;
      multiplyGroups({lhs, ArrayRef(rows).take_front(height * wide.output),
                      segments, packed, static_cast<size_t>(outputs), bias,
                      result + line * outputLine,
                      static_cast<size_t>(groups * outputs), clamp});
      line += height;
    }
  };
  shareRange(batch * deep.output * high.output,
             outputLine *
                 (1 + static_cast<int64_t>(panels.depth) / kProductsPerCopy),
             runLines);
}

} // namespace quantopt

#endif // QUANTOPT_LIB_KERNELS_DIRECTCONV_H
