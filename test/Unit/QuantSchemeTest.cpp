//===- QuantSchemeTest.cpp - Tests of the scheme as a value ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/QuantScheme.h"

#include "TestSupport.h"
#include "llvm/Support/JSON.h"

#include <cmath>
#include <set>
#include <unordered_set>

using namespace quantopt;
using Level = QuantScheme::Level;

namespace {

/// Returns the default scheme, and variants that each change a field.
std::vector<QuantScheme> makeVariants() {
  return {QuantScheme(),
          QuantScheme().setLevel(Level::Block),
          QuantScheme().setLevel(Level::Block).setBlockSize(8),
          QuantScheme().setMode(QuantScheme::Mode::Affine),
          QuantScheme().setQType({2, true}),
          QuantScheme().setQType({8, false}),
          QuantScheme().setQType({8, true, true}),
          QuantScheme().setAccPrecision(QuantScheme::AccPrecision::Half),
          QuantScheme().setPropagation(QuantScheme::Propagation::Inhibit)};
}

TEST(QuantScheme, IsOrderedAndHashedByEveryField) {
  std::vector<QuantScheme> variants = makeVariants();
  EXPECT_EQ(variants, makeVariants());
  EXPECT_EQ(std::set(variants.begin(), variants.end()).size(), variants.size());
  std::unordered_set<size_t> hashes;
  for (const QuantScheme &scheme : variants)
    hashes.insert(std::hash<QuantScheme>()(scheme));
  EXPECT_EQ(hashes.size(), variants.size());
}

TEST(QuantScheme, SurvivesJson) {
  for (const QuantScheme &scheme : makeVariants()) {
    std::string text = llvm::formatv("{0}", scheme.toJson());
    EXPECT_EQ(unwrap(QuantScheme::fromJson(unwrap(llvm::json::parse(text)))),
              scheme);
  }
  EXPECT_TRUE(failsWith(
      QuantScheme::fromJson(llvm::json::Object{{"q_type", "int5"}}), "int5"));
  EXPECT_TRUE(failsWith(
      QuantScheme::fromJson(llvm::json::Object{{"levle", "block"}}), "levle"));
}

TEST(QuantScheme, ComputesARangeForEachGroup) {
  Tensor tensor = floats({1, -2, 3, 4, 5, NAN}).reshape({2, 3});
  auto getRanges = [&](Level level, size_t axis) {
    return unwrap(QuantScheme().setLevel(level).setBlockSize(2).computeRange(
                      tensor, {.mode = CalibrationConfig::Mode::Max}, axis))
        .ranges;
  };
  using Ranges = std::vector<Range>;
  EXPECT_EQ(getRanges(Level::Tensor, 0), (Ranges{{-2, 5}}));
  EXPECT_EQ(getRanges(Level::Channel, 0), (Ranges{{-2, 3}, {4, 5}}));
  EXPECT_EQ(getRanges(Level::Channel, 1), (Ranges{{1, 4}, {-2, 5}, {3, 3}}));
  EXPECT_EQ(getRanges(Level::Block, 1), (Ranges{{-2, 1}, {3, 3}, {4, 5}, {}}));
}

TEST(QuantScheme, ComputesParametersForEachType) {
  auto affine = QuantScheme().setMode(QuantScheme::Mode::Affine);
  EXPECT_EQ(affine.setQType({2, false}).computeQParams(Range{-1, 2}),
            (QuantParams{{2, false}, {1}, {1}}));
  EXPECT_EQ(affine.setQType({4, true, true}).computeQParams(Range{-4, 24}),
            (QuantParams{{4, true, true}, {2}, {-5}}));
  EXPECT_EQ(QuantScheme().setQType({16, true}).computeQParams(Range{-32767, 5}),
            (QuantParams{{16, true}, {1}, {0}}));
  EXPECT_EQ(QuantScheme().computeQParams(Range{0, 0}, 0.125).scales[0], 0.125);
  EXPECT_GT(QuantScheme().computeQParams(Range(), 0).scales[0], 0);
}

} // namespace
