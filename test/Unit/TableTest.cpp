//===- TableTest.cpp - Tables, rescales and norms -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TestSupport.h"
#include "quantopt/Calibration/QuantScheme.h"
#include "quantopt/Calibration/TableClustering.h"
#include "quantopt/Kernels/Normalize.h"
#include "quantopt/Kernels/Rescale.h"

#include "llvm/ADT/Sequence.h"

#include <cmath>
#include <deque>
#include <random>
#include <set>

using namespace quantopt;

namespace {

QuantParams cover(float magnitude, unsigned bits) {
  return QuantScheme()
      .setQType({bits, true})
      .computeQParams(Range{-magnitude, magnitude});
}

double tanhOf(double x) { return std::tanh(x); }

TEST(LookupTable, IsWithinAStepOrTwoOfItsFunction) {
  for (auto [bits, steps] : {std::pair(8U, 0.501), {16U, 2.0}}) {
    auto table = LookupTable::create(tanhOf, cover(4, bits), cover(1, bits));
    for (int64_t q = table.input.type.getMin(); q <= table.input.type.getMax();
         ++q)
      ASSERT_NEAR(table.lookUp(q),
                  std::tanh(table.input.dequantize(q)) / table.output.scales[0],
                  steps)
          << q;
  }
}

TEST(FixedPoint, RoundsAsTosaDoes) {
  FixedPoint quarter = FixedPoint::approximate(0.25, 32);
  EXPECT_EQ(quarter, (FixedPoint{1 << 30, 32}));
  EXPECT_EQ(quarter.apply(-2, false), 0);
  EXPECT_EQ(quarter.apply(-2, true), -1);
  EXPECT_EQ(quarter.apply(1, false), 0);
  EXPECT_EQ(quarter.apply(1, true), 1);
  EXPECT_EQ(FixedPoint::approximate(0.99999, 16), (FixedPoint{1 << 14, 14}));
}

TEST(TableClustering, MethodsMeasureDifferentThings) {
  std::mt19937 random(1);
  std::uniform_real_distribution<float> octaves(0, 4);
  std::deque<TensorStatistics> statistics;
  std::vector<TableLayer> layers;
  for (int i = 0; i < 16; ++i) {
    float width = std::exp2(octaves(random));
    ScalarFunction function = tanhOf;
    if (i % 2)
      function = [](double x) { return x / (1 + std::exp(-x)); };
    std::vector<float> values;
    for (int step = -100; step <= 100; ++step)
      values.push_back(width * static_cast<float>(step) / 100);
    check(statistics.emplace_back().add(Tensor::vectorOf<float>(values)));
    auto peak =
        static_cast<float>(function(width)) * std::exp2(octaves(random) / 2);
    layers.push_back(
        {function,
         LookupTable::create(function, cover(width, 8), cover(peak, 8)),
         &statistics.back(), true});
  }

  std::set<std::vector<size_t>> outcomes;
  for (size_t method : llvm::seq(std::size(kClusteringMethodNames))) {
    std::vector<size_t> clusters;
    for (int64_t budget : {3, 5, 7, 9}) {
      Clustering result = unwrap(clusterTables(
          layers, {budget, {}, {static_cast<ClusteringMethod>(method)}}));
      std::set<std::vector<int32_t>> tables;
      for (const Clustering::Member &member : result.members) {
        clusters.push_back(member.cluster);
        tables.insert(member.table.entries);
      }
      EXPECT_EQ(std::ssize(tables), budget);
    }
    outcomes.insert(clusters);
  }
  EXPECT_EQ(outcomes.size(), std::size(kClusteringMethodNames));
}

TEST(Normalize, MatchesAPlainLoop) {
  std::mt19937 random(2);
  for (int64_t length : {1, 7, 64, 2500}) {
    Tensor input({ElementType::F32, {length}});
    for (float &value : input.getValues<float>())
      value = std::normal_distribution<float>(30, 2)(random);
    double mean =
        llvm::sum_of(input.toVector<double>()) / static_cast<double>(length);
    double variance = 0;
    for (double value : input.getValues<float>())
      variance += (value - mean) * (value - mean) / static_cast<double>(length);
    Tensor output(input.getDesc());
    normalizeRows(input, length, 0.5F, /*centers=*/true, output);
    for (auto [in, out] :
         llvm::zip_equal(input.getValues<float>(), output.getValues<float>()))
      ASSERT_NEAR(out, (in - mean) / std::sqrt(variance + 0.5), 1e-4);
  }
}

} // namespace
