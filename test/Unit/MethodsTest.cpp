//===- MethodsTest.cpp - Each method against brute force on raw values ----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TestSupport.h"
#include "quantopt/Calibration/Calibrator.h"

#include <cmath>
#include <numbers>

using namespace quantopt;
using Family = CalibrationConfig::Family;

namespace {

enum class Data : uint8_t { Skewed, HeavyTailed, OneSided, Constant };

class Methods
    : public testing::TestWithParam<std::tuple<Data, QuantScheme::Mode>> {
protected:
  static constexpr size_t kSamples = 10;
  static constexpr size_t kPerSample = 3000;
  /// The width of the histogram's widest bins.
  static constexpr double kResolution = 1.0 / 128;

  Methods() {
    // Few levels make clipping worth it even for so few values.
    scheme.setMode(std::get<1>(GetParam())).setQType({4, true});
    std::mt19937 engine(7);
    for (size_t i = 0; i < kSamples * kPerSample; ++i)
      values.push_back(draw(engine));
    for (size_t i = 0; i < kSamples; ++i)
      check(statistics.add(
          floats(ArrayRef(values).slice(i * kPerSample, kPerSample))));
    auto [min, max] = std::ranges::minmax(values);
    extremes = {min, max};
  }

  float draw(std::mt19937 &engine) const {
    switch (std::get<0>(GetParam())) {
    case Data::Skewed:
      return std::lognormal_distribution<float>(0, 0.7F)(engine) - 1;
    case Data::HeavyTailed:
      return std::student_t_distribution<float>(4)(engine);
    case Data::OneSided:
      return std::max(std::normal_distribution<float>(0, 30)(engine), 0.0F);
    case Data::Constant:
      break;
    }
    return 2.7F;
  }

  Range choose(const CalibrationConfig &config) {
    FakeQuantizer quantizer("x", scheme);
    return unwrap(CalibratorRegistry().create(quantizer, config))
        ->chooseRange(statistics);
  }

  /// Compares what two ranges quantize to.
  void expectSame(Range actual, Range expected, double tolerance) const {
    QuantParams ours = scheme.computeQParams(actual);
    QuantParams theirs = scheme.computeQParams(expected);
    EXPECT_NEAR(ours.scales[0] / theirs.scales[0], 1, tolerance + 1e-6);
    EXPECT_NEAR(ours.zeroPoints[0], theirs.zeroPoints[0],
                tolerance == 0 ? 0 : 1);
  }

  Range findPercentiles(double fraction) const {
    std::vector<float> sorted = values;
    if (scheme.isSymmetric())
      for (float &value : sorted)
        value = std::abs(value);
    llvm::sort(sorted);
    auto outside = static_cast<size_t>(
        std::lround((1 - fraction) * double(sorted.size())));
    return {sorted[outside], sorted[sorted.size() - 1 - outside]};
  }

  template <typename Transform>
  double measureError(Range range, Transform transform) const {
    QuantParams params = scheme.computeQParams(range);
    double error = 0;
    for (float x : values)
      error += std::pow(
          transform(x) - transform(params.dequantize(params.quantize(x))), 2);
    return error;
  }

  /// Returns the least cost over a grid of ranges.
  template <typename Cost>
  double findLeast(Cost cost) const {
    double least = cost(extremes);
    for (int high = 1; high <= 40; ++high) {
      float share = std::pow(static_cast<float>(high) / 40, 2.0F);
      if (scheme.isSymmetric()) {
        least =
            std::min(least, cost(Range{0, extremes.getMagnitude() * share}));
        continue;
      }
      for (int low = 1; low <= (extremes.min < 0 ? 10 : 1); ++low)
        least = std::min(least, cost(Range{std::min(extremes.min, 0.0F) *
                                               static_cast<float>(low) / 10,
                                           extremes.max * share}));
    }
    return least;
  }

  /// Returns TensorRT's KL divergence, computed naively on the raw values'
  /// bins.
  double measureDivergence(ArrayRef<double> bins, size_t first,
                           size_t end) const {
    size_t levels = scheme.isSymmetric() ? 8 : 16;
    ArrayRef<double> inside = bins.slice(first, end - first);
    if (inside.size() < levels)
      return INFINITY;
    std::vector<double> clipped = inside.vec();
    clipped.front() += llvm::sum_of(bins.take_front(first));
    clipped.back() += llvm::sum_of(bins.drop_front(end));
    double total = llvm::sum_of(bins);
    double kept = llvm::sum_of(inside);
    double divergence = 0;
    for (size_t level = 0; level < levels; ++level) {
      size_t from = level * inside.size() / levels;
      ArrayRef<double> part =
          inside.slice(from, (level + 1) * inside.size() / levels - from);
      double occupied =
          std::max<double>(1, double(part.size() - llvm::count(part, 0.0)));
      double q = std::max(llvm::sum_of(part), 1e-4) / occupied / kept;
      for (double count : ArrayRef(clipped).slice(from, part.size()))
        divergence +=
            count > 0 ? count / total * std::log(count / total / q) : 0;
    }
    return divergence;
  }

  QuantScheme scheme;
  std::vector<float> values;
  TensorStatistics statistics;
  Range extremes;
};

TEST_P(Methods, Extremes) {
  EXPECT_EQ(choose({.mode = CalibrationConfig::Mode::Max}), extremes);
  float magnitude = extremes.getMagnitude();
  EXPECT_EQ(choose({.calibrator = "absmax"}),
            (Range{extremes.min < 0 ? -magnitude : 0, magnitude}));
}

TEST_P(Methods, MeanOfExtremes) {
  Range mean{0, 0};
  for (size_t i = 0; i < kSamples; ++i) {
    auto [min, max] =
        std::ranges::minmax(ArrayRef(values).slice(i * kPerSample, kPerSample));
    mean = {mean.min + min / kSamples, mean.max + max / kSamples};
  }
  expectSame(choose({.calibrator = "mean_extremes"}), mean, 0);
}

TEST_P(Methods, Percentile) {
  for (double fraction : {0.9, 0.99, 0.999, 1.0}) {
    expectSame(choose({.mode = CalibrationConfig::Mode::MaxPercentile,
                       .maxPercentile = fraction}),
               findPercentiles(fraction), kResolution);
    expectSame(choose({.mode = CalibrationConfig::Mode::Histogram,
                       .histogram = {CalibrationConfig::Search::Percentile,
                                     fraction, 1 << 16}}),
               findPercentiles(fraction), 2 * kResolution);
  }
}

TEST_P(Methods, LeastSquaredError) {
  auto cost = [&](Range range) {
    return measureError(range, [](double x) { return x; });
  };
  EXPECT_LE(cost(choose({.mode = CalibrationConfig::Mode::Histogram})),
            1.05 * findLeast(cost) + 1e-6);
}

TEST_P(Methods, LeastErrorAfterASigmoid) {
  scheme.setQType({8, true});
  auto cost = [&](Range range) {
    return measureError(range, [](double x) { return 1 / (1 + std::exp(-x)); });
  };
  EXPECT_LE(cost(choose({.calibrator = "sigmoid"})),
            1.1 * findLeast(cost) + 1e-6);
}

TEST_P(Methods, LeastDivergence) {
  constexpr size_t kBins = 64;
  Range span = scheme.isSymmetric() ? Range{0, extremes.getMagnitude()}
                                    : extremes.withZero();
  auto locate = [&](float x) {
    return (x - span.min) / (span.max - span.min) * kBins;
  };
  std::vector<double> bins(kBins);
  for (float x : values)
    if (x != 0)
      ++bins[std::min<size_t>(kBins - 1,
                              locate(scheme.isSymmetric() ? std::abs(x) : x))];
  double least = INFINITY;
  for (size_t first = 0; first == 0 || double(first) < locate(0); ++first)
    for (size_t end = kBins; double(end) > locate(0); --end)
      if (llvm::sum_of(ArrayRef(bins).slice(first, end - first)) > 0)
        least = std::min(least, measureDivergence(bins, first, end));

  Range range =
      choose({.mode = CalibrationConfig::Mode::Histogram,
              .histogram = {.searchType = CalibrationConfig::Search::KL,
                            .numBins = kBins}});
  size_t first = scheme.isSymmetric() ? 0 : std::lround(locate(range.min));
  EXPECT_LE(measureDivergence(bins, first, std::lround(locate(range.max))),
            1.1 * least + 1e-3);
}

TEST_P(Methods, DistributionFit) {
  std::vector<double> kept;
  llvm::copy_if(values, std::back_inserter(kept),
                [](float x) { return x != 0; });
  bool isHalf = extremes.min == 0;
  double centre = isHalf ? 0 : llvm::sum_of(kept) / double(kept.size());
  double variance = 0;
  for (double x : kept)
    variance += (x - centre) * (x - centre) / double(kept.size());
  double steps = scheme.isSymmetric() ? 7 : (isHalf ? 15 : 7.5);

  for (Family family : {Family::Gaussian, Family::Laplace}) {
    // Integrates the clipping error numerically, at unit variance.
    auto getError = [&](double clip) {
      double error = clip * clip / (steps * steps * 12);
      for (int i = 0; i < 1500; ++i) {
        double excess = (i + 0.5) / 100;
        double x = clip + excess;
        double density =
            family == Family::Gaussian
                ? std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi)
                : std::exp(-x * std::numbers::sqrt2) / std::numbers::sqrt2;
        error += 2 * density * excess * excess / 100;
      }
      return error;
    };
    double best = 1;
    while (getError(best + 0.01) < getError(best))
      best += 0.01;
    double clip = best * std::sqrt(variance);
    expectSame(choose({.fastDist = {true, family}}),
               {std::max(extremes.min, static_cast<float>(centre - clip)),
                std::min(extremes.max, static_cast<float>(centre + clip))},
               kResolution);
  }
}

TEST_P(Methods, MinClipRatioBoundsTheThresholds) {
  Range range = choose({.mode = CalibrationConfig::Mode::MaxPercentile,
                        .maxPercentile = 0.8,
                        .minClipRatio = 0.75});
  EXPECT_GE(range.max, 0.75F * extremes.max);
  EXPECT_LE(range.withZero().min, 0.75F * extremes.withZero().min);
}

INSTANTIATE_TEST_SUITE_P(
    All, Methods,
    testing::Combine(testing::Values(Data::Skewed, Data::HeavyTailed,
                                     Data::OneSided, Data::Constant),
                     testing::Values(QuantScheme::Mode::Symmetric,
                                     QuantScheme::Mode::Affine)));

TEST(DistributionFit, PicksTheBetterFamily) {
  QuantScheme scheme = QuantScheme().setQType({4, true});
  Tensor gaussian = makeNormal({20000}, 0);
  Tensor laplace = gaussian.clone();
  std::mt19937 engine(0);
  for (float &value : laplace.getValues<float>())
    value =
        std::copysign(std::exponential_distribution<float>()(engine), value);
  auto fit = [&](const Tensor &tensor, Family family) {
    return unwrap(scheme.computeRange(tensor, {.fastDist = {true, family}}))
        .ranges[0];
  };
  EXPECT_EQ(fit(gaussian, Family::Auto), fit(gaussian, Family::Gaussian));
  EXPECT_EQ(fit(laplace, Family::Auto), fit(laplace, Family::Laplace));
  EXPECT_NE(fit(laplace, Family::Auto), fit(laplace, Family::Gaussian));
}

} // namespace
