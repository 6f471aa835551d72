//===- FloatLinear.cpp - Picks the fastest float kernel -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/FloatLinear.h"
#include "DirectConv.h"
#include "FloatKernels.h"
#include <typeinfo>

using namespace quantopt;

namespace {
class DirectKernel final : public FloatLinear::Impl {
public:
  DirectKernel(const ConvGeometry &geometry, Clamp clamp)
      : conv(geometry), clamp(clamp) {}

  size_t getPackedSize() const override {
    return conv.getPackedSize() * sizeof(float);
  }
  size_t getScratchSize() const override {
    return conv.getScratchSize() * sizeof(float);
  }

  Error pack(const float *weights, float *packed) const override {
    conv.pack(weights, {}, packed);
    return Error::success();
  }

  Error run(const float *input, const float *packed, const float *bias,
            float *output, float *scratch) const override {
    conv.run(input, 0, packed, bias, clamp, output, scratch);
    return Error::success();
  }

private:
  DirectConv<FloatArithmetic> conv;
  Clamp clamp;
};

/// A transposed convolution whose windows tile the output. Each row of the
/// kernel is then a matrix product that writes a row of the output.
class UpsamplingKernel final : public FloatLinear::Impl {
public:
  UpsamplingKernel(const ConvGeometry &geometry, Clamp clamp)
      : numLines(geometry.batch * geometry.window[0].input),
        height(geometry.window[0].kernel), width(geometry.window[1].kernel),
        outputs(geometry.outputChannels), segment{0, geometry.inputChannels},
        panels{static_cast<size_t>(segment.length),
               static_cast<size_t>(width * outputs)},
        clamp(clamp) {
    for (int64_t x = 0; x < geometry.window[1].input; ++x)
      rows.push_back(x * segment.length);
  }

  static bool fits(const ConvGeometry &geometry) {
    return geometry.groups == 1 && geometry.window.size() == 2 &&
           llvm::all_of(geometry.window, [](const WindowAxis &axis) {
             return axis.getSpan() == axis.kernel &&
                    axis.stride == axis.kernel && axis.padBefore == 0 &&
                    axis.output == axis.input * axis.stride;
           });
  }

  size_t getPackedSize() const override {
    return height * panels.size() * sizeof(float);
  }
  size_t getScratchSize() const override {
    return panels.columns * sizeof(float);
  }

  Error pack(const float *weights, float *packed) const override {
    std::fill_n(packed, height * panels.size(), 0);
    for (size_t in = 0; in < panels.depth; ++in)
      for (int64_t out = 0; out < outputs; ++out)
        for (int64_t y = 0; y < height; ++y)
          for (int64_t x = 0; x < width; ++x)
            packed[y * panels.size() + panels.locateRow(in) +
                   panels.locateColumn(x * outputs + out)] = *weights++;
    return Error::success();
  }

  Error run(const float *input, const float *packed, const float *bias,
            float *output, float *scratch) const override {
    for (int64_t x = 0; bias && x < width; ++x)
      std::copy_n(bias, outputs, scratch + x * outputs);
    int64_t inputLine = std::ssize(rows) * segment.length;
    int64_t outputLine = std::ssize(rows) * width * outputs;
    shareRange(numLines * height,
               outputLine * segment.length / kProductsPerCopy,
               [&](int64_t first, int64_t end) {
                 for (int64_t line = first; line < end; ++line)
                   multiply(Product<FloatArithmetic>{
                       input + line / height * inputLine, rows, segment,
                       packed + line % height * panels.size(), panels.columns,
                       bias ? scratch : nullptr, output + line * outputLine,
                       panels.columns, clamp});
               });
    return Error::success();
  }

private:
  int64_t numLines, height, width, outputs;
  Segment segment;
  PanelLayout<FloatArithmetic> panels;
  Clamp clamp;
  std::vector<int64_t> rows;
};
} // namespace

Expected<FloatLinear> FloatLinear::createConv(const ConvGeometry &geometry,
                                              bool hasBias, Clamp clamp) {
  if (FloatKernel winograd = tryWinograd(geometry, clamp))
    return FloatLinear(winograd);
  if (!geometry.isTransposed)
    return FloatLinear(std::make_shared<DirectKernel>(geometry, clamp));
  if (UpsamplingKernel::fits(geometry))
    return FloatLinear(std::make_shared<UpsamplingKernel>(geometry, clamp));
  QO_ASSIGN(FloatKernel kernel,
            createOneDnnTransposedConv(geometry, hasBias, clamp));
  return FloatLinear(kernel);
}

Expected<FloatLinear> FloatLinear::createMatMul(ShapeRef lhs, ShapeRef rhs,
                                                ShapeRef result,
                                                bool transposeRhs, bool packRhs,
                                                bool hasBias, Clamp clamp) {
  if (packRhs && rhs.size() == 2)
    return FloatLinear(std::make_shared<DirectKernel>(
        ConvGeometry{lhs[0], rhs[0], rhs[1], 1, {}, !transposeRhs}, clamp));
  QO_ASSIGN(FloatKernel kernel,
            createOneDnnMatMul(lhs, rhs, result, transposeRhs, hasBias, clamp));
  return FloatLinear(kernel);
}

bool FloatLinear::packsLike(const FloatLinear &other) const {
  const Impl &ours = *impl;
  const Impl &theirs = *other.impl;
  return typeid(ours) == typeid(theirs) && ours.packsLike(theirs);
}

size_t FloatLinear::getPackedSize() const { return impl->getPackedSize(); }

size_t FloatLinear::getScratchSize() const { return impl->getScratchSize(); }

Error FloatLinear::pack(const float *weights, void *packed) const {
  return impl->pack(weights, static_cast<float *>(packed));
}

Error FloatLinear::run(const float *input, const void *packed,
                       const float *bias, float *output, void *scratch) const {
  return impl->run(input, static_cast<const float *>(packed), bias, output,
                   static_cast<float *>(scratch));
}
