//===- ElementwiseKernelTest.cpp - Vector loops against scalar ones -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TestSupport.h"
#include "quantopt/Kernels/Elementwise.h"
#include "quantopt/Kernels/ErrorProducts.h"
#include "quantopt/Kernels/Quantize.h"
#include "quantopt/Kernels/Rescale.h"
#include "quantopt/Kernels/Scan.h"
#include "quantopt/Kernels/Signal.h"

#include "llvm/ADT/Sequence.h"
#include <cmath>
#include <complex>
#include <numbers>

using namespace quantopt;

namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

TEST(ErrorProductKernel, SumsEachColumnAndSkipsInfiniteErrors) {
  for (int64_t width : {1, 7, 600}) {
    Shape shape{91, width};
    Tensor exact = makeNormal(shape, 0), rounded = makeNormal(shape, 1);
    *exact.getData<float>() = -kInfinity;
    std::vector slopes{makeNormal(shape, 2), makeNormal(shape, 3)};
    forEachTarget([&] {
      std::vector<std::vector<float>> sums;
      addErrorProducts(exact, rounded, slopes, sums);
      addErrorProducts(exact, rounded, slopes, sums);
      for (auto [found, slope] : llvm::zip_equal(sums, slopes)) {
        std::vector<double> once(width);
        for (int64_t i = 1; i < exact.getNumElements(); ++i)
          once[i % width] +=
              (rounded.getData<float>()[i] - exact.getData<float>()[i]) *
              slope.getData<float>()[i];
        for (auto [sum, half] : llvm::zip_equal(found, once))
          EXPECT_NEAR(sum, 2 * half, 1e-3);
      }
    });
  }
}

TEST(UnaryKernels, MatchTheirFormulas) {
  std::vector<float> xs = makeNormal({215}, 0, 8).toVector<float>();
  xs.insert(xs.begin(), {0, 88, 89, -200, 1e30F, -1e30F, kInfinity, NAN});
  auto expectMatches = [&](auto kernel, double (*formula)(double)) {
    std::vector<float> ys(xs.size());
    kernel(xs.data(), ys.data(), xs.size());
    for (auto [x, y] : llvm::zip(xs, ys)) {
      auto want = static_cast<float>(formula(x));
      EXPECT_TRUE(y == want ||
                  std::abs(y - want) <= 1e-6 * std::max(1.0F, std::abs(want)) ||
                  (std::isnan(y) && std::isnan(want)))
          << x << " gives " << y << ", not " << want;
    }
  };
  forEachTarget([&] {
    expectMatches(applyExp, [](double x) { return std::exp(x); });
    expectMatches(applySigmoid,
                  [](double x) { return 1 / (1 + std::exp(-x)); });
    expectMatches(applySilu, [](double x) { return x / (1 + std::exp(-x)); });
    expectMatches(applyTanh, [](double x) { return std::tanh(x); });
    expectMatches(
        [](auto... row) { applyGelu(row..., false); },
        [](double x) { return x * std::erfc(-x / std::sqrt(2)) / 2; });
    expectMatches(
        [](auto... row) { applyGelu(row..., true); },
        [](double x) {
          return x *
                 (1 + std::tanh(0.7978845608 * (x + 0.044715 * x * x * x))) / 2;
        });
    expectMatches([](auto... row) { applyHardSigmoid(row..., 0.25F, 0.5F); },
                  [](double x) { return std::clamp(x / 4 + 0.5, 0.0, 1.0); });
    expectMatches(applyHardSwish, [](double x) {
      return x * std::clamp(x / 6 + 0.5, 0.0, 1.0);
    });
    expectMatches([](auto... row) { applyClamp(row..., {-1, 6}); },
                  [](double x) { return std::clamp(x, -1.0, 6.0); });
    expectMatches([](auto... row) { applyLeakyRelu(row..., 0.25F); },
                  [](double x) { return x < 0 ? x / 4 : x; });
  });
}

TEST(SoftmaxKernel, MatchesItsFormula) {
  std::vector<float> xs = makeNormal({37}, 0, 3).toVector<float>();
  xs[0] = -kInfinity;
  double sum = 0;
  for (float x : xs)
    sum += std::exp(x);
  forEachTarget([&] {
    std::vector<float> ys(xs.size());
    applySoftmax(xs.data(), ys.data(), xs.size());
    for (auto [x, y] : llvm::zip(xs, ys))
      EXPECT_NEAR(y, std::exp(x) / sum, 1e-6);
  });
}

TEST(BinaryKernel, BroadcastsInEveryLayout) {
  Shape shape{2, 21, 5};
  Tensor lhs = makeNormal(shape, 0);
  for (const Shape &other :
       {shape, Shape{21, 1}, Shape{2, 1, 5}, Shape{5}, Shape{}}) {
    Tensor rhs = makeNormal(other, 1);
    Shape full = expandToRank(other, 3);
    std::vector<float> expected = lhs.toVector<float>();
    for (auto [i, value] : llvm::enumerate(expected)) {
      size_t j =
          (i / 105 % full[0] * full[1] + i / 5 % 21 % full[1]) * full[2] +
          i % 5 % full[2];
      value = std::max(value - rhs.getData<float>()[j], -0.5F);
    }
    for (Layout layout : {Layout::RowMajor, Layout::ChannelsLast})
      forEachTarget([&] {
        Tensor result(lhs.getDesc().with(layout));
        check(applyBinary(BinaryKind::Sub, lhs.convertTo(layout), rhs, result,
                          {.min = -0.5F}));
        EXPECT_EQ(result.toVector<float>(), expected);
      });
  }
}

TEST(BinaryKernel, ComparesIntegersWithTheirSigns) {
  Tensor lhs = makeNormal({37}, 0, 1e9).convertTo(ElementType::I32);
  Tensor rhs = makeNormal({37}, 1, 1e9).convertTo(ElementType::I32);
  std::vector<int32_t> lows, highs;
  for (auto [x, y] :
       llvm::zip_equal(lhs.getValues<int32_t>(), rhs.getValues<int32_t>())) {
    lows.push_back(std::min(x, y));
    highs.push_back(std::max(x, y));
  }
  forEachTarget([&] {
    Tensor result(lhs.getDesc());
    check(applyBinary(BinaryKind::Min, lhs, rhs, result));
    EXPECT_EQ(result.toVector<int32_t>(), lows);
    check(applyBinary(BinaryKind::Max, lhs, rhs, result));
    EXPECT_EQ(result.toVector<int32_t>(), highs);
  });
}

TEST(QuantizeKernel, RoundsTiesToEvenAndSaturates) {
  Tensor real =
      floats({0.5F, 1.5F, 2.5F, -0.5F, -1.5F, 1e30F, -kInfinity, NAN});
  forEachTarget([&] {
    // An odd zero point must not move the ties.
    EXPECT_EQ(quantize(real, {{8, false}, {1}, {3}}).toVector<int32_t>(),
              (std::vector<int32_t>{3, 5, 5, 3, 1, 255, 0, 3}));
  });
}

TEST(QuantizeKernel, MatchesTheScalarDefinition) {
  Shape shape{3, 22, 7};
  Tensor real = makeNormal(shape, 0, 20);
  for (QuantType type : {QuantType{8, false},
                         {8, true, true},
                         {4, true},
                         {16, false},
                         {32, true}}) {
    for (Granularity groups : {Granularity{}, {1}, {2}, {1, 4}, {2, 4}}) {
      QuantParams params{.type = type, .granularity = groups};
      Shape scales = groups.getGroupShape(shape);
      for (int i = 0; i < getNumElements(scales); ++i) {
        params.scales.push_back(0.1F + 0.01F * static_cast<float>(i));
        params.zeroPoints.push_back(i % 5);
      }
      std::vector<int64_t> stored;
      std::vector<float> restored;
      for (auto [i, value] : llvm::enumerate(real.getValues<float>())) {
        std::array<size_t, 3> at{i / 154, i / 7 % 22, i % 7};
        size_t group = groups.axis ? at[*groups.axis] : 0;
        if (groups.blockSize) {
          at[*groups.axis] /= groups.blockSize;
          group = (at[0] * scales[1] + at[1]) * scales[2] + at[2];
        }
        stored.push_back(params.quantize(value, group));
        restored.push_back(params.dequantize(stored.back(), group));
      }
      forEachTarget([&] {
        Tensor result = quantize(
            groups.blockSize ? real : real.convertTo(Layout::ChannelsLast),
            params);
        EXPECT_EQ(result.toVector<int64_t>(), stored);
        EXPECT_EQ(dequantize(result, params).toVector<float>(), restored);
      });
    }
  }
}

TEST(ScanKernel, MatchesPlainLoops) {
  for (AxisSplit split :
       {AxisSplit{37, 3, 1}, {5, 48, 1}, {2, 5, 71}, {1, 1, 1}, {1001, 1, 1}}) {
    Tensor tensor = makeNormal({split.outer, split.extent, split.inner}, 0);
    ChannelSummary expected(split.extent);
    std::vector<uint32_t> nonZero;
    for (auto [i, value] : llvm::enumerate(tensor.getValues<float>())) {
      value = i % 3 == 1 ? -0.0F : value;
      size_t c = i / split.inner % split.extent;
      expected.min[c] = std::min(expected.min[c], value);
      expected.max[c] = std::max(expected.max[c], value);
      expected.sum[c] += value;
      expected.sumOfSquares[c] += value * value;
      if (value != 0)
        nonZero.push_back(std::bit_cast<uint32_t>(value));
    }
    forEachTarget([&] {
      ChannelSummary actual = summarizeChannels(tensor.getData<float>(), split);
      EXPECT_EQ(actual.min, expected.min);
      EXPECT_EQ(actual.max, expected.max);
      for (int64_t c = 0; c < split.extent; ++c) {
        EXPECT_NEAR(actual.sum[c], expected.sum[c], 1e-3);
        EXPECT_NEAR(actual.sumOfSquares[c], expected.sumOfSquares[c], 1e-2);
      }
      std::vector<uint32_t> bits(tensor.getNumElements() + kPackSlack);
      bits.resize(packNonZero(tensor.getData<float>(), tensor.getNumElements(),
                              bits.data()));
      EXPECT_EQ(bits, nonZero);

      // Only zeros are within these bounds.
      std::vector<float> zeros(split.extent);
      bits.resize(tensor.getNumElements() + kPackSlack);
      bits.resize(findOutliers(tensor.getData<float>(),
                               split.outer * split.inner, split.extent,
                               zeros.data(), zeros.data(), bits.data()));
      llvm::sort(bits);
      for (uint32_t &position : bits)
        position = tensor.getData<uint32_t>()[position];
      EXPECT_EQ(bits, nonZero);
    });
  }
}

TEST(Rescale, FastLoopsMatchTheScalarRule) {
  // There are so many channels that one run spans several rows.
  constexpr int64_t kChannels = 133;
  using enum ElementType;
  for (auto [from, to] : {std::pair(I32, I8), {I8, I32}, {I16, I32}})
    for (bool roundsTwice : {false, true})
      for (size_t axis : {0, 1}) {
        bool narrows = to == I8;
        Tensor input = makeNormal({kChannels, kChannels}, 1, narrows ? 1e5 : 50)
                           .convertTo(from);
        RescaleParams params{{},
                             axis,
                             roundsTwice,
                             narrows ? 0 : -7,
                             3,
                             narrows ? -100 : INT32_MIN,
                             narrows ? 127 : INT32_MAX};
        for (int64_t channel = 1; channel <= kChannels; ++channel)
          params.ratios.push_back(
              FixedPoint::approximate((narrows ? 1e-5 : 200) * channel, 32));
        std::vector<int64_t> expected = input.toVector<int64_t>();
        for (auto [at, value] : llvm::enumerate(expected))
          value = std::clamp(
              params.ratios[axis ? at % kChannels : at / kChannels].apply(
                  value - params.inputZeroPoint, roundsTwice) +
                  3,
              params.min, params.max);
        forEachTarget([&, to = to] {
          Tensor output(input.getDesc().with(to));
          applyRescale(input, params, output);
          EXPECT_EQ(output.toVector<int64_t>(), expected);
        });
      }
}

TEST(Fourier, MatchesThePlainSum) {
  for (int64_t length : {1, 2, 7, 12, 20, 64, 97, 400}) {
    Tensor input({ElementType::F64, {length, 2}});
    Tensor output(input.getDesc());
    for (auto [index, value] : llvm::enumerate(input.getValues<double>()))
      value = std::sin(static_cast<double>(index * index));
    applyFourier(input, /*isInverse=*/false, output);
    const double *from = input.getData<double>();
    for (int64_t bin : llvm::seq(length)) {
      std::complex<double> sum;
      for (int64_t at : llvm::seq(length))
        sum += std::complex<double>(from[2 * at], from[2 * at + 1]) *
               std::polar(1.0, -2 * std::numbers::pi *
                                   static_cast<double>(bin * at) /
                                   static_cast<double>(length));
      EXPECT_NEAR(output.getData<double>()[2 * bin], sum.real(), 1e-9);
      EXPECT_NEAR(output.getData<double>()[2 * bin + 1], sum.imag(), 1e-9);
    }
  }
}

} // namespace
