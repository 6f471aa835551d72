//===- CalibratorTest.cpp - Tests of the calibrator classes ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TestSupport.h"
#include "quantopt/Calibration/DynamicRangeCalibrator.h"

#include <cmath>

using namespace quantopt;

namespace {

const QuantScheme kAffine =
    QuantScheme().setMode(QuantScheme::Mode::Affine).setQType({8, false});
const CalibrationConfig kMax{.mode = CalibrationConfig::Mode::Max};

Tensor scalar(float value) { return floats(value).reshape({}); }

std::unique_ptr<Calibrator> bind(FakeQuantizer &quantizer) {
  return unwrap(CalibratorRegistry().create(quantizer, kMax));
}

TEST(Calibrator, GoesFromPrepareToUpdate) {
  HookRegistry hooks;
  hooks.declare("x");
  FakeQuantizer quantizer("x", kAffine);
  auto calibrator = bind(quantizer);
  EXPECT_TRUE(failsWith(calibrator->update(), "has seen no value"));

  HookHandle handle = unwrap(calibrator->prepare(hooks));
  EXPECT_TRUE(failsWith(calibrator->prepare(hooks), "is prepared already"));
  EXPECT_FALSE(calibrator->checkCalibReady());
  hooks.call("x", floats({-10, 3}), {});
  hooks.call("x", floats({500, NAN}), {1, "second"});
  EXPECT_TRUE(calibrator->checkCalibReady());
  EXPECT_EQ(calibrator->getNonFiniteSamples(), std::set<std::string>{"second"});
  EXPECT_TRUE(failsWith(quantizer.simulate(floats(1)), "is not calibrated"));

  check(calibrator->update());
  EXPECT_FALSE(handle.isActive());
  EXPECT_EQ(quantizer.getParams().scales[0], 2);
  EXPECT_EQ(quantizer.getParams().zeroPoints[0], 5);
  EXPECT_EQ(
      unwrap(quantizer.simulate(floats({-99, 1, 3, 4.2F}))).toVector<float>(),
      (std::vector<float>{-10, 0, 4, 4}));
}

TEST(Calibrator, SeesNothingOnceItsHandleIsRemoved) {
  HookRegistry hooks;
  hooks.declare("x");
  FakeQuantizer quantizer("x", kAffine);
  auto calibrator = bind(quantizer);
  unwrap(calibrator->prepare(hooks)).remove();
  hooks.call("x", floats(1), {});
  EXPECT_FALSE(calibrator->checkCalibReady());
  EXPECT_TRUE(unwrap(calibrator->prepare(hooks)).isActive());
}

TEST(Calibrator, CalibratesEachChannel) {
  HookRegistry hooks;
  hooks.declare("x");
  FakeQuantizer quantizer("x", QuantScheme(), /*axis=*/1, /*channels=*/2);
  auto calibrator = bind(quantizer);
  unwrap(calibrator->prepare(hooks));
  hooks.call("x", floats({1, -254, -127, 3}).reshape({2, 2}), {});
  check(calibrator->update());
  EXPECT_EQ(quantizer.getParams().scales, (std::vector<float>{1, 2}));
}

TEST(Calibrator, UpdatesAnAffineQuantizerFromBounds) {
  FakeQuantizer quantizer("x", QuantScheme(kAffine).setQType({8, true}), 0, 3);
  check(bind(quantizer)->updateWithMaxMin(floats({510, -3, 200}),
                                          floats({100, -255, -55})));
  EXPECT_EQ(quantizer.getParams().scales, (std::vector<float>{2, 1, 1}));
  EXPECT_EQ(quantizer.getParams().zeroPoints,
            (std::vector<int32_t>{-128, 127, -73}));
}

TEST(Calibrator, UpdatesASymmetricQuantizerFromBounds) {
  FakeQuantizer quantizer("x", QuantScheme());
  check(bind(quantizer)->updateWithMaxMin(scalar(63.5)));
  EXPECT_EQ(quantizer.getParams().scales[0], 0.5);
  check(bind(quantizer)->updateWithMaxMin(scalar(1), scalar(-254)));
  EXPECT_EQ(quantizer.getParams().scales[0], 2);
  EXPECT_EQ(quantizer.getParams().zeroPoints[0], 0);
}

TEST(Calibrator, RefusesBadBounds) {
  FakeQuantizer quantizer("x", kAffine);
  auto calibrator = bind(quantizer);
  EXPECT_TRUE(
      failsWith(calibrator->updateWithMaxMin(scalar(1)), "needs a minimum"));
  EXPECT_TRUE(failsWith(calibrator->updateWithMaxMin(floats({1, 2}), scalar(0)),
                        "has shape scalar, but the bounds have shape 2"));
  EXPECT_TRUE(failsWith(calibrator->updateWithMaxMin(scalar(1), scalar(2)),
                        "is no range"));
  EXPECT_FALSE(quantizer.isCalibrated());
}

TEST(CalibratorRegistry, RefusesUnknownAndRepeatedNames) {
  CalibratorRegistry registry;
  EXPECT_TRUE(
      failsWith(registry.checkKnown("entropie"), "did you mean 'entropy'"));
  EXPECT_TRUE(failsWith(registry.add("MSE", nullptr), "already"));
}

TEST(DynamicRangeCalibrator, GivesEachLayerItsOwnParameters) {
  DynamicRangeCalibrator ranges;
  EXPECT_EQ(ranges.getRange("a"), std::nullopt);
  check(ranges.collect("a", floats({-10, 3})));
  check(ranges.collect("a", makeNormal({2, 3}, 0)));
  check(ranges.collect("a", floats(500)));
  check(ranges.collect("b", floats({1, 63.75})));
  EXPECT_EQ(ranges.getRange("a"), (Range{-10, 500}));

  std::map<std::string, LayerConfig> configs =
      unwrap(ranges.finalize({kAffine, kMax}));
  EXPECT_EQ(configs.size(), 2U);
  EXPECT_EQ(configs["a"].scale, 2);
  EXPECT_EQ(configs["a"].zeroPoint, 5);
  EXPECT_EQ(configs["b"].scale, 0.25);
  EXPECT_EQ(configs["b"].scheme, kAffine);

  ranges.reset();
  EXPECT_EQ(ranges.getRange("a"), std::nullopt);
}

} // namespace
