//===- LinearKernelTest.cpp - Convolution and pools against plain loops ---===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TestSupport.h"
#include "quantopt/Kernels/FloatLinear.h"
#include "quantopt/Kernels/IntegerLinear.h"
#include "quantopt/Kernels/Pool.h"
#include "quantopt/Kernels/RoundedLinear.h"
#include "quantopt/Support/Parallel.h"

using namespace quantopt;

namespace {

/// A random two-dimensional convolution, with tensors of integers.
struct Case {
  explicit Case(unsigned seed) : engine(seed) {
    int64_t groups = pick(0, 2) ? 1 : pick(2, 21);
    bool isDepthwise = groups > 1 && pick(0, 1);
    inputs = isDepthwise ? 1 : pick(1, groups > 1 ? 3 : 19);
    outputs = isDepthwise ? 1 : pick(1, groups > 1 ? 3 : 70);
    geometry = {pick(1, 2), groups * inputs, groups * outputs, groups,
                {},         pick(0, 3) == 0};
    for (int i = 0; i < 2; ++i) {
      WindowAxis axis{pick(5, 9), 0,          pick(1, 3), pick(1, 3),
                      pick(1, 2), pick(0, 2), pick(0, 2)};
      int64_t excess = axis.getSpan() - axis.padBefore - axis.padAfter;
      axis.output = geometry.isTransposed
                        ? (axis.input - 1) * axis.stride + excess
                        : (axis.input - excess) / axis.stride + 1;
      geometry.window.push_back(axis);
    }
  }

  int64_t pick(int64_t min, int64_t max) {
    return std::uniform_int_distribution(min, max)(engine);
  }

  /// Half of the values are extremes, where a kernel would saturate.
  Tensor makeIntegers(ShapeRef shape, QuantType type) {
    Tensor values({ElementType::I64, Shape(shape)});
    for (int64_t &value : values.getValues<int64_t>())
      value = pick(0, 1) ? type.getMax() : pick(type.getMin(), type.getMax());
    return values.convertTo(type.getStorageType());
  }

  Shape getShape(int64_t channels, int64_t WindowAxis::*extent) const {
    return {geometry.batch, channels, geometry.window[0].*extent,
            geometry.window[1].*extent};
  }
  Shape getInputShape() const {
    return getShape(geometry.inputChannels, &WindowAxis::input);
  }
  Shape getOutputShape() const {
    return getShape(geometry.outputChannels, &WindowAxis::output);
  }
  Shape getWeightShape() const {
    return {geometry.isTransposed ? geometry.inputChannels
                                  : geometry.outputChannels,
            geometry.isTransposed ? outputs : inputs, geometry.window[0].kernel,
            geometry.window[1].kernel};
  }

  /// Returns the (input, output, tap) triples that meet along one axis.
  std::vector<std::array<int64_t, 3>>
  getMeetings(const WindowAxis &axis) const {
    std::vector<std::array<int64_t, 3>> meetings;
    for (int64_t in = 0; in < axis.input; ++in)
      for (int64_t out = 0; out < axis.output; ++out)
        for (int64_t tap = 0; tap < axis.kernel; ++tap)
          if ((geometry.isTransposed ? in : out) * axis.stride +
                  tap * axis.dilation ==
              (geometry.isTransposed ? out : in) + axis.padBefore)
            meetings.push_back({in, out, tap});
    return meetings;
  }

  std::vector<int64_t> convolve(const Tensor &input, int64_t inputZero,
                                const Tensor &weights, int64_t weightZero,
                                ArrayRef<int32_t> bias) const {
    auto at = [](ShapeRef shape, int64_t a, int64_t b, int64_t y, int64_t x) {
      return ((a * shape[1] + b) * shape[2] + y) * shape[3] + x;
    };
    std::vector<int64_t> xs = input.toVector<int64_t>();
    std::vector<int64_t> ws = weights.toVector<int64_t>();
    Shape shape = getOutputShape();
    std::vector<int64_t> sums;
    for (int64_t plane = 0; plane < shape[0] * shape[1]; ++plane)
      sums.insert(sums.end(), shape[2] * shape[3], bias[plane % shape[1]]);
    for (auto [inY, outY, tapY] : getMeetings(geometry.window[0]))
      for (auto [inX, outX, tapX] : getMeetings(geometry.window[1]))
        for (int64_t n = 0; n < geometry.batch; ++n)
          for (int64_t o = 0; o < geometry.outputChannels; ++o)
            for (int64_t i = 0; i < inputs; ++i) {
              int64_t c = o / outputs * inputs + i;
              int64_t w =
                  geometry.isTransposed
                      ? ws[at(weights.getShape(), c, o % outputs, tapY, tapX)]
                      : ws[at(weights.getShape(), o, i, tapY, tapX)];
              sums[at(shape, n, o, outY, outX)] +=
                  (xs[at(input.getShape(), n, c, inY, inX)] - inputZero) *
                  (w - weightZero);
            }
    return sums;
  }

  std::mt19937 engine;
  ConvGeometry geometry;
  int64_t inputs, outputs;
};

constexpr unsigned kNumCases = 40;

TEST(IntegerLinear, IsExactOnEveryInstructionSet) {
  for (unsigned seed = 0; seed < kNumCases; ++seed) {
    SCOPED_TRACE(seed);
    Case test(seed);
    QuantParams inputParams{{seed % 3 ? 8U : 16U, seed % 4 == 0}, {1}, {3}};
    QuantParams weightParams{{seed % 5 ? 8U : 16U, true}, {1}, {-1}};
    Tensor input = test.makeIntegers(test.getInputShape(), inputParams.type);
    Tensor weights =
        test.makeIntegers(test.getWeightShape(), weightParams.type);
    auto bias = test.makeIntegers(test.geometry.outputChannels, {16})
                    .toVector<int32_t>();
    std::vector<int64_t> expected = test.convolve(input, 3, weights, -1, bias);

    ElementType type = IntegerLinear::getSumType(
        inputParams, weightParams, test.geometry.getNumTaps() * test.inputs,
        1 << 15);
    forEachTarget([&] {
      auto kernel = IntegerLinear::create(test.geometry, weights, weightParams,
                                          bias, type);
      Tensor sums({type, test.getOutputShape(), Layout::ChannelsLast});
      kernel->run(test.geometry, input.convertTo(Layout::ChannelsLast), 3,
                  sums);
      EXPECT_EQ(sums.toVector<int64_t>(), expected);
    });
  }
}

TEST(IntegerLinear, IsExactOnBytesWithAnyThreads) {
  for (unsigned seed = 0; seed < 3 * kNumCases; ++seed) {
    SCOPED_TRACE(seed);
    Case test(seed);
    QuantType inputType{8, seed % 2 == 0};
    auto zero = static_cast<int32_t>(inputType.getMin() + seed * 37 % 256);
    int32_t weightZero = seed % 3 == 0 ? 128 : 0;
    QuantParams weightParams{{8, weightZero == 0}, {1}, {weightZero}};
    Tensor input = test.makeIntegers(test.getInputShape(), inputType);
    Tensor weights =
        test.makeIntegers(test.getWeightShape(), weightParams.type);
    auto bias = test.makeIntegers(test.geometry.outputChannels, {16})
                    .toVector<int32_t>();
    std::vector<int64_t> expected =
        test.convolve(input, zero, weights, weightZero, bias);

    ThreadShare share(1 + seed % 3);
    forEachTarget([&] {
      auto kernel =
          IntegerLinear::create(test.geometry, weights, weightParams, bias,
                                ElementType::I32, {inputType, {1}, {zero}});
      Tensor sums(
          {ElementType::I32, test.getOutputShape(), Layout::ChannelsLast});
      kernel->run(test.geometry, input.convertTo(Layout::ChannelsLast), zero,
                  sums);
      EXPECT_EQ(sums.toVector<int64_t>(), expected);
    });
  }
}

class RoundedLinearKernel : public testing::TestWithParam<bool> {
protected:
  static constexpr int64_t kRows = 251, kDepth = 214, kColumns = 77;

  float &weight(int64_t k, int64_t column) {
    return weights.getData<float>()[GetParam() ? k * kColumns + column
                                               : column * kDepth + k];
  }
  float *row(int64_t index) { return input.getData<float>() + index * kDepth; }

  std::vector<float> run(int64_t first, int64_t count) {
    RoundedLinear kernel([&] { return weights; }, kDepth, kColumns, GetParam());
    kernel.pack();
    std::vector<float> result(count * kColumns);
    kernel.run(row(first), count, nullptr, {}, result.data());
    return result;
  }

  /// Returns the SQNR of one row of the result, against plain loops.
  double measureSqnr(ArrayRef<float> result, int64_t index) {
    double signal = 0;
    double noise = 0;
    for (int64_t column = 0; column < kColumns; ++column) {
      double sum = 0;
      for (int64_t k = 0; k < kDepth; ++k)
        sum += double(row(index)[k]) * weight(k, column);
      signal += sum * sum;
      noise += std::pow(result[index * kColumns + column] - sum, 2);
    }
    return 10 * std::log10(signal / noise);
  }

  Tensor input = makeNormal({kRows, kDepth}, 1);
  Tensor weights = makeNormal({kDepth * kColumns}, 2);
};

TEST_P(RoundedLinearKernel, IsCloseAndKeepsRowsApart) {
  // The worst case for overflow is a row that is parallel to a column.
  for (int64_t k = 0; k < kDepth; ++k)
    row(3)[k] = 1e6F * weight(k, 5);
  forEachTarget([&] {
    std::vector<float> all = run(0, kRows);
    for (int64_t index = 0; index < kRows; ++index)
      EXPECT_GT(measureSqnr(all, index), 68) << index;
    EXPECT_EQ(run(200, 1), ArrayRef(all).slice(200 * kColumns, kColumns).vec());
    ThreadShare share(3);
    EXPECT_EQ(run(0, kRows), all);
  });
}

TEST_P(RoundedLinearKernel, LeavesHardRowsToFloats) {
  // An input that no weight reads would swamp the others.
  for (int64_t column = 0; column < kColumns; ++column)
    weight(0, column) = 0;
  row(1)[0] = 1e5F;
  std::transform(row(2), row(3), row(2), [](float x) { return x * 1e-20F; });
  std::transform(row(3), row(4), row(3), [](float x) { return x * 1e25F; });
  row(4)[7] = NAN;
  forEachTarget([&] {
    std::vector<float> all = run(0, 6);
    for (int64_t index : {1, 2, 3})
      EXPECT_GT(measureSqnr(all, index), 100) << index;
    EXPECT_TRUE(std::isnan(all[4 * kColumns]));
    EXPECT_GT(measureSqnr(all, 5), 68);
  });
}

TEST_P(RoundedLinearKernel, LeavesHardWeightsToFloats) {
  for (int64_t k = 0; k < kDepth; ++k)
    weight(k, 9) *= 1e-20F;
  double expected = 0;
  for (int64_t k = 0; k < kDepth; ++k)
    expected += double(row(0)[k]) * weight(k, 9);
  EXPECT_NEAR(run(0, 1)[9] / expected, 1, 1e-3);
  weight(3, 9) = INFINITY;
  EXPECT_TRUE(std::isinf(run(0, 1)[9]));
}

INSTANTIATE_TEST_SUITE_P(BothOrders, RoundedLinearKernel, testing::Bool());

TEST(IntegerLinear, WidensSumsThatCouldOverflow) {
  QuantParams input{{8, false}, {1}, {0}};
  QuantParams weights{{8, true}, {1}, {0}};
  EXPECT_EQ(IntegerLinear::getSumType(input, weights, 65793, 0),
            ElementType::I32);
  EXPECT_EQ(IntegerLinear::getSumType(input, weights, 65794, 0),
            ElementType::I64);
  EXPECT_EQ(IntegerLinear::getSumType(input, weights, 1, INT32_MAX),
            ElementType::I64);
}

/// Small integers sum exactly in any order.
void expectFloatsMatch(Case &test, double tolerance) {
  Tensor input = test.makeIntegers(test.getInputShape(), {4});
  Tensor weights = test.makeIntegers(test.getWeightShape(), {4});
  Tensor bias = test.makeIntegers(test.geometry.outputChannels, {8});
  std::vector<int64_t> expected =
      test.convolve(input, 0, weights, 0, bias.toVector<int32_t>());
  // Most sums lie within the clamp's bounds.
  auto max = static_cast<float>(llvm::sum_of(expected)) /
             static_cast<float>(expected.size());
  Clamp clamp{-50, std::ceil(std::abs(max) * 1.2F)};
  forEachTarget([&] {
    FloatLinear kernel =
        unwrap(FloatLinear::createConv(test.geometry, true, clamp));
    Tensor packed = weights.convertTo(ElementType::F32);
    if (auto size = static_cast<int64_t>(kernel.getPackedSize())) {
      packed = Tensor({ElementType::U8, {size}});
      check(kernel.pack(weights.toVector<float>().data(), packed.getData()));
    }
    Tensor scratch(
        {ElementType::U8, {static_cast<int64_t>(kernel.getScratchSize())}});
    Tensor output(
        {ElementType::F32, test.getOutputShape(), Layout::ChannelsLast});
    check(kernel.run(input.convertTo(ElementType::F32)
                         .convertTo(Layout::ChannelsLast)
                         .getData<float>(),
                     packed.getData(), bias.toVector<float>().data(),
                     output.getData<float>(), scratch.getData()));
    for (auto [actual, sum] :
         llvm::zip_equal(output.toVector<float>(), expected))
      ASSERT_NEAR(actual,
                  std::clamp(static_cast<float>(sum), clamp.min, clamp.max),
                  tolerance * clamp.max);
  });
}

TEST(FloatLinear, MatchesPlainLoops) {
  for (unsigned seed = 0; seed < kNumCases; ++seed) {
    SCOPED_TRACE(seed);
    Case test(seed);
    expectFloatsMatch(test, 0);
  }
}

TEST(FloatLinear, MatchesThemInEachSpecialCase) {
  struct Special {
    ConvGeometry geometry;
    double tolerance = 0;
  };
  for (const auto &[geometry, tolerance] : std::vector<Special>{
           // Winograd, with partial tiles and several blocks.
           {{2, 21, 19, 1, {{18, 17, 3, 1, 1, 1, 0}, {13, 15, 3, 1, 1, 2, 2}}},
            1e-5},
           // Windows that tile the output.
           {{2, 5, 7, 1, {{4, 8, 2, 2}, {7, 21, 3, 3}}, true}},
           // Several slices of the depth, with no copy of the input.
           {{1, 1700, 21, 1, {{3, 3}, {5, 5}}}},
           // Several bands, and blocks of rows within them.
           {{1,
             3,
             9,
             1,
             {{90, 45, 3, 2, 1, 1, 1}, {70, 70, 3, 1, 1, 1, 1}}}}}) {
    Case test(0);
    test.geometry = geometry;
    std::tie(test.inputs, test.outputs) =
        std::pair(geometry.inputChannels, geometry.outputChannels);
    expectFloatsMatch(test, tolerance);
  }
}

TEST(Pool, MatchesPlainLoops) {
  constexpr int64_t kChannels = 23;
  constexpr int64_t kLength = 131;
  Tensor input = makeNormal({1, kChannels, kLength}, 0);
  Tensor last = input.convertTo(Layout::ChannelsLast);
  WindowTaps taps({{kLength, 66, 3, 2, 1, 1, 1}});
  forEachTarget([&] {
    Tensor maxes({ElementType::F32, {1, kChannels, 66}, Layout::ChannelsLast});
    Tensor means(maxes.getDesc());
    Tensor global({ElementType::F32, {1, kChannels, 1}, Layout::ChannelsLast});
    applyPool(PoolKind::Max, taps, last, maxes);
    applyPool(PoolKind::Average, taps, last, means);
    applyGlobalAveragePool(last, global);
    for (int64_t c = 0; c < kChannels; ++c) {
      ArrayRef<float> row =
          input.getValues<float>().slice(c * kLength, kLength);
      EXPECT_NEAR(global.getData<float>()[c], llvm::sum_of(row) / kLength,
                  1e-6);
      for (int64_t out = 0; out < 66; ++out) {
        ArrayRef<float> window =
            row.take_front(2 * out + 2).drop_front(out ? 2 * out - 1 : 0);
        EXPECT_EQ(maxes.getData<float>()[out * kChannels + c],
                  *llvm::max_element(window));
        EXPECT_NEAR(means.getData<float>()[out * kChannels + c],
                    llvm::sum_of(window) / static_cast<float>(window.size()),
                    1e-6);
      }
    }
  });
}

} // namespace
