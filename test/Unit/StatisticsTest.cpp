//===- StatisticsTest.cpp - Tests of the mergeable statistics -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TestSupport.h"
#include "quantopt/Calibration/Bytes.h"
#include "quantopt/Calibration/Distribution.h"
#include "quantopt/Support/Parallel.h"

#include <cfloat>
#include <cmath>

using namespace quantopt;

namespace {

constexpr ChannelLayout kThreeChannels{1, 3, true};

TEST(ExactSum, LosesNothing) {
  ExactSum sum;
  for (float value :
       {FLT_MAX, FLT_TRUE_MIN, -3.5F, FLT_MAX, -FLT_MAX, 3.5F, -FLT_MAX})
    sum.add(value);
  EXPECT_EQ(sum.get(), FLT_TRUE_MIN);
  sum.add(-0.75F);
  EXPECT_EQ(sum.get(), -0.75);
}

TEST(Statistics, KeepExactExtremesAndMomentsByChannel) {
  for (Layout layout : {Layout::RowMajor, Layout::ChannelsLast}) {
    TensorStatistics statistics(kThreeChannels);
    check(statistics.add(
        floats({1, 3, -2, 0, 5, 7}).reshape({1, 3, 2}).convertTo(layout)));
    check(statistics.add(floats({2, -4, 9}).reshape({1, 3, 1})));
    const ChannelStatistics &second = statistics.getChannels()[1];
    EXPECT_EQ(second.range, (Range{-4, 0}));
    EXPECT_EQ(second.getMean(), -2);
    EXPECT_EQ(second.getMeanSquare(), 20.0 / 3);
    EXPECT_EQ(statistics.getRange(), (Range{-4, 9}));
    EXPECT_EQ(statistics.getMeanExtremes(), (Range{-3, 8}));
    EXPECT_EQ(Distribution(statistics).getNumZeros(), 1);
    EXPECT_TRUE(failsWith(statistics.add(makeNormal({1, 4}, 0)),
                          "expected 3 channels"));
  }
}

TEST(Statistics, IgnoreOrderAndHowSamplesAreSplit) {
  std::vector<Tensor> samples;
  TensorStatistics whole(kThreeChannels);
  for (unsigned seed = 0; seed < 30; ++seed) {
    samples.push_back(
        makeNormal({1, 3, 50 + seed}, seed, std::pow(3.0F, seed % 20) / 1000));
    check(whole.add(samples.back()));
  }
  std::ranges::shuffle(samples, std::mt19937(1));
  std::vector shards(4, TensorStatistics(kThreeChannels));
  for (auto [index, sample] : llvm::enumerate(samples))
    check(shards[index % 3].add(sample));
  for (size_t index : {2, 0, 1})
    check(shards[3].merge(
        unwrap(TensorStatistics::deserialize(shards[index].serialize()))));
  EXPECT_EQ(shards[3].serialize(), whole.serialize());
}

TEST(Statistics, LeaveOutNonFiniteValues) {
  TensorStatistics statistics;
  check(statistics.add(floats({1, NAN, -INFINITY, 3e30F, 2})));
  EXPECT_EQ(statistics.getRange(), (Range{1, 3e30F}));
  EXPECT_EQ(statistics.getNumNonFinite(), 2U);
  EXPECT_EQ(Distribution(statistics).getAll().count, 3);
  EXPECT_EQ(Distribution(statistics).getNumZeros(), 0);
}

TEST(Statistics, DoNotGrowWithTheSamples) {
  TensorStatistics statistics;
  check(statistics.add(makeNormal({20000}, 0)));
  size_t early = statistics.serialize().size();
  for (unsigned seed = 1; seed < 100; ++seed)
    check(statistics.add(makeNormal({20000}, seed)));
  EXPECT_LT(statistics.serialize().size(), 3 * early);
}

TEST(Statistics, CountLargeTensorsAsSmallOnes) {
  Tensor tensor = makeNormal({100000}, 0);
  ArrayRef<float> values = tensor.getValues<float>();
  Histogram whole, parts;
  whole.add(values);
  for (; !values.empty(); values = values.drop_front(1000))
    parts.add(values.take_front(1000));
  ByteWriter first, second;
  whole.write(first);
  parts.write(second);
  EXPECT_EQ(first.bytes, second.bytes);
}

TEST(Statistics, CountEachOutlierOfAChannel) {
  constexpr float kFar = 8;
  for (AxisSplit split : {AxisSplit{5003, 1, 1},
                          {5003, 3, 1},
                          {1001, 24, 1},
                          {203, 301, 1},
                          {1, 3, 5003},
                          {150, 2, 7}}) {
    Tensor tensor = makeNormal({split.outer, split.extent, split.inner}, 0);
    llvm::MutableArrayRef<float> values = tensor.getValues<float>();
    std::vector<uint64_t> expected(split.extent);
    for (size_t fromEnd = 1; fromEnd <= values.size(); fromEnd += 97) {
      size_t at = values.size() - fromEnd;
      values[at] = at % 2 ? 2 * kFar : -2 * kFar;
      ++expected[at / split.inner % split.extent];
    }
    ChannelHistograms histograms(split.extent);
    histograms.add(values.data(), split,
                   summarizeChannels(values.data(), split));
    std::vector<uint64_t> far(split.extent);
    double all = 0;
    for (size_t channel = 0; channel < far.size(); ++channel)
      histograms.forEachBin(channel, [&](double low, double, uint64_t count) {
        far[channel] += std::abs(low) > kFar ? count : 0;
        all += static_cast<double>(count);
      });
    EXPECT_EQ(far, expected);
    EXPECT_NEAR(all / static_cast<double>(values.size()), 1, 0.25);
  }
}

TEST(Statistics, ThinningKeepsTheTailsAndTheQuantiles) {
  for (Layout layout : {Layout::RowMajor, Layout::ChannelsLast}) {
    Tensor tensor = makeNormal({1, 3, 600, 601}, 0);
    for (float &value : tensor.getValues<float>())
      value = value * value * value;
    tensor = tensor.convertTo(layout);
    auto gather = [&](unsigned threads) {
      ThreadShare share(threads);
      TensorStatistics statistics(kThreeChannels);
      check(statistics.add(tensor));
      return statistics;
    };
    EXPECT_EQ(gather(1).serialize(), gather(3).serialize());

    std::vector<float> sorted = tensor.toVector<float>();
    llvm::sort(sorted);
    Distribution values(gather(1));
    for (auto [fraction, tolerance] :
         {std::pair(0.9, 0.15), {0.9999, 0.01}, {0.99999, 0.01}}) {
      float expected = sorted[std::lround(
          fraction * static_cast<double>(sorted.size() - 1))];
      EXPECT_NEAR(values.getQuantile(fraction) / expected, 1, tolerance)
          << fraction;
    }
  }
}

TEST(Statistics, LessDetailLeavesOnlyHistogramsOut) {
  Tensor tensor = makeNormal({100, 3}, 0);
  auto count = [&](TensorStatistics::Detail detail) {
    TensorStatistics statistics(kThreeChannels);
    check(statistics.add(tensor, detail));
    EXPECT_EQ(statistics.getTotal().count, 300U);
    return std::pair(Distribution(statistics).getAll().count,
                     Distribution(statistics.extractChannel(0)).getAll().count >
                         0);
  };
  using enum TensorStatistics::Detail;
  EXPECT_EQ(count(Totals), std::pair(0.0, false));
  EXPECT_EQ(count(Histogram), std::pair(300.0, false));
  EXPECT_EQ(count(ChannelHistograms), std::pair(300.0, true));
}

/// Gathers the same values in samples of `rows` each, before and after scaling.
void expectRescaleAsIfAfresh(int64_t rows, ArrayRef<double> fractions) {
  const std::vector<float> factors{1, 7.3F, 0.31F};
  Tensor tensor = makeNormal({40000, 3}, 0);
  auto gather = [&] {
    TensorStatistics statistics(kThreeChannels);
    for (int64_t at = 0; at < tensor.getNumElements(); at += 3 * rows)
      check(statistics.add(Tensor::borrow({ElementType::F32, {rows, 3}},
                                          tensor.getData<float>() + at)));
    return statistics;
  };
  TensorStatistics rescaled = gather().rescale(factors);
  for (auto [index, value] : llvm::enumerate(tensor.getValues<float>()))
    value *= factors[index % 3];
  TensorStatistics afresh = gather();

  EXPECT_EQ(rescaled.getRange(), afresh.getRange());
  EXPECT_NEAR(rescaled.getTotal().getMeanSquare(),
              afresh.getTotal().getMeanSquare(), 1e-3);
  for (double fraction : fractions) {
    double expected = Distribution(afresh).getQuantile(fraction);
    EXPECT_NEAR(Distribution(rescaled).getQuantile(fraction), expected,
                0.02 * std::abs(expected))
        << fraction;
  }
}

TEST(Statistics, RescaleAsIfGatheredAfresh) {
  expectRescaleAsIfAfresh(8, {0.001, 0.2, 0.9, 0.999, 0.9999});
}

// Only the tails of a large sample are counted exactly, and they set the range.
TEST(Statistics, RescaleKeepsTheTailsOfALargeSample) {
  expectRescaleAsIfAfresh(40000, {0.0001, 0.0003, 0.9997, 0.9999});
}

TEST(Statistics, RefuseEveryTruncation) {
  TensorStatistics statistics(kThreeChannels);
  check(statistics.add(makeNormal({9, 3}, 0)));
  std::string bytes = statistics.serialize();
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_TRUE(failsWith(TensorStatistics::deserialize(bytes.substr(0, size)),
                          "damaged"));
  bytes[0] = 2;
  EXPECT_TRUE(failsWith(TensorStatistics::deserialize(bytes), "newer format"));
}

} // namespace
