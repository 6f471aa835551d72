//===- MeasureTest.cpp - Directions against the errors they stand for -----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Judge/Measure.h"
#include "TestSupport.h"
#include "quantopt/Kernels/Reduce.h"

#include <numeric>

using namespace quantopt;

/// Returns the mean squared product of a small change of `exact` with the
/// measure's directions, over the error that the measure finds in that change.
static double compareDirections(const Measure &measure, const Tensor &exact) {
  constexpr int kDraws = 400;
  Tensor change = makeNormal(exact.getShape(), 1, 0.01);
  Tensor changed = exact.clone();
  for (auto [value, step] :
       llvm::zip_equal(changed.getValues<float>(), change.getValues<float>())) {
    step *= value;
    value += step;
  }
  Reading expected = measure.read(exact, {}, nullptr);
  double error =
      measure.compare(measure.read(changed, {}, &expected), expected).error;

  std::mt19937 engine(2);
  double squares = 0;
  std::vector<float> signs(exact.getNumElements());
  for (int draw = 0; draw < kDraws; ++draw) {
    for (float &sign : signs)
      sign = engine() % 2 == 0 ? 1 : -1;
    measure.weigh(exact, signs);
    squares += std::pow(std::inner_product(signs.begin(), signs.end(),
                                           change.getData<float>(), 0.0),
                        2);
  }
  return squares / kDraws / error;
}

TEST(Measure, DirectionsStandForTheError) {
  using enum ClassLayout::Form;
  Tensor scores = makeNormal({2, 12, 30}, 3, 2);
  Tensor masked = scores.clone();
  masked.getData<float>()[5] = -1e9;
  Tensor shares(scores.getDesc());
  applySoftmax(scores, 1, /*takeLog=*/false, shares);
  auto expectMatch = [](StringRef kind, const std::unique_ptr<Measure> &measure,
                        const Tensor &exact) {
    EXPECT_NEAR(compareDirections(*measure, exact), 1, 0.25) << kind.str();
  };
  expectMatch("plain", measurePlainly(), scores);
  expectMatch("numbers", measureNumbers(), masked);
  expectMatch("logits", measureClasses({1, Logits}), masked);
  expectMatch("probabilities", measureClasses({1, Probabilities}), shares);
  expectMatch("two logits", measureClasses({1, Logits}),
              scores.reshape({720, 1}));
  expectMatch("two probabilities", measureClasses({1, Probabilities}),
              shares.reshape({720, 1}));
  expectMatch("tokens", measureTokens(), scores);
  expectMatch("raw detections", measureDetections({1, Logits}, {}), scores);
  expectMatch("detections", measureDetections({1, Probabilities}, 0), shares);
  expectMatch("sound", measureSound(), makeNormal({1, 1536}, 4));
}
