//===- Objective.h - What a plan is chosen for ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_PLANNER_OBJECTIVE_H
#define QUANTOPT_LIB_QUANTIZATION_PLANNER_OBJECTIVE_H

#include "State/Precision.h"
#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// The three quantities that the planner trades against each other.
struct Totals {
  /// The noise is the power of the outputs' error, over that of the outputs.
  double noise = 0;
  /// The time is in nanoseconds if speed counts. Otherwise the configured plan
  /// has the time 1, and each changed node adds a toll.
  double time = 0;
  double bytes = 0;

  Totals &add(const Totals &other, double factor = 1);
  /// Returns the noise in dB, within the span where differences mean something.
  double getScore() const;
  static double toNoise(double score);
};

/// The ways in which a plan may leave the configuration.
struct Leeway {
  /// Whether layers leave the integers to save time.
  bool mindsSpeed = false;
  /// Whether layers get more precision to save accuracy.
  bool raises = false;
  bool lowersWeights = false;
  bool widensActivations = false;
  bool allowsFloat = false;
  /// Whether any matmul may become dynamic, and not just a promising one.
  bool triesAllDynamic = false;
  /// Whether a file stores two 4-bit weights in each byte.
  bool packsWeights = false;
  /// Whether the options are the encodings of packed blocks, and nothing else.
  bool choosesBlocks = false;
  /// Whether nodes that the user has set are open too, as they are to a report.
  bool overridesUser = false;
};

/// Rates any plan by what the user has asked for.
class Objective {
public:
  /// Names the samples that a trial is judged on.
  enum class Test : uint8_t { None, FewSamples, AsUsed, AllSamples };

  /// Returns nothing if the configuration leaves nothing to plan.
  static Expected<std::optional<Objective>> of(QuantizeState &state);
  /// Returns the objective under which a report explores the plans around
  /// `ours`.
  static Objective forReport(const QuantizeState &state,
                             const Precisions &ours);

  /// Adapts the prices and the aim to the results of the configured plan.
  void start(const Totals &totals, bool hasOnlyClasses);

  /// A higher rating is better, and 0.01 is worth 1% of the time.
  double rate(const Totals &totals, bool reachesAim) const;
  double rate(const Totals &totals) const {
    return rate(totals, !aim || totals.getScore() >= *aim);
  }
  bool fits(const Totals &totals) const {
    return !mostBytes || totals.bytes <= *mostBytes;
  }
  /// Returns what one byte takes off the rating.
  double getBytePrice() const { return sizePrice / startBytes; }

  /// These return an objective that seeks the cheapest plan that reaches
  /// `score`, or the most accurate plan that fits into `bytes`.
  Objective withAim(double score) const;
  Objective withSize(double bytes) const;

  Leeway leeway;
  Test test = Test::None;
  /// Reaching this score is worth any time.
  std::optional<double> aim;
  std::optional<double> mostBytes;
  /// Whether a result that the check would not call good is to be mended.
  bool repairs = false;
  /// Whether the aim falls to a fair result if the configured plan has one.
  bool acceptsFair = false;
  /// Whether the user has set a goal for accuracy or size.
  bool hasGoal = false;
  /// This share of the 4-bit weights may get 8 bits.
  double wideShare = 0;
  /// Whether the first estimates choose the plan. A decoder's weights are
  /// fitted afterwards, so a trial would say little, and their bytes are known.
  bool trustsEstimates = false;
  /// At most this many plans are tried after the configured one.
  size_t maxTrials = 0;

  /// A plan must promise this much more than the best to be worth a trial.
  static constexpr double kLeastGain = 0.02;
  /// The cost model cannot resolve a smaller gain than this. So a good plan
  /// that is faster than float is given up only for at least this gain.
  static constexpr double kLeastSpeedGain = 0.06;
  /// Integer kernels and casts count as this much slower than their costs say,
  /// so that the more accurate float wins where the two are nearly equal.
  static constexpr double kIntegerDoubt = 1.04;
  /// A change between integers and floats counts as this much slower, since its
  /// time is the least certain.
  static constexpr double kCrossingDoubt = 1.3;
  /// With `cpu=host`, the planner also times the plans that would be best if
  /// the integer kernels' times were scaled by these factors.
  static constexpr double kHostDoubts[] = {0.7, 1.4};
  /// An estimate must exceed the aim by one of these margins in dB. Each miss
  /// moves on to the next margin.
  static constexpr double kMargins[] = {0.5, 1, 2, 4, 10, 100};
  /// An estimate that is off by this many dB needs a new blame.
  static constexpr double kSurprise = 2;
  /// An estimate that is off by this many dB has failed.
  static constexpr double kFailure = 6;
  /// Outputs under this score hide one fault behind another. So the next plan
  /// aims just this much higher, and is blamed again.
  static constexpr double kRuinedScore = 12;
  /// A goal in points of accuracy is sought in steps of this many dB.
  static constexpr double kDropStep = 6;
  /// Samples that calibration has not seen do this many dB worse.
  static constexpr double kUnseenMargin = 0.5;
  /// A fair result is not accepted if an output has fewer dB than this, since
  /// users may read more of it than the check has weighed.
  static constexpr double kLeastFairSqnr = 20;
  /// A repair goes on until the score is this much better than good.
  static constexpr double kRepairMargin = 1;
  /// A matmul on tokens keeps this share of its input's noise if it is dynamic.
  static constexpr double kDynamicNoise = 0.25;
  /// With a scale for each block, it keeps these shares of the noise of its
  /// input and of its weights.
  static constexpr double kBlockNoise = 0.03, kBlockWeightNoise = 0.4;
  /// Where speed does not count, a changed node adds its share of all
  /// multiply-adds to the time, times the toll of its new kind. `kChangeToll`
  /// is spread over all nodes, so that no change is free.
  static constexpr double kFloatToll = 1, kWideToll = 0.5, kDynamicToll = 0.02,
                          kChangeToll = 0.1;

  /// The time of GGUF's formats counts by this share, so a tenth more of it
  /// must gain about 0.1 dB.
  static constexpr double kFormatToll = 0.05;
  /// A file may take this many times as long as llama.cpp's of its size.
  static constexpr double kFormatSlack = 1.13;

  /// One dB is worth `price` up to the score `end`.
  struct Band {
    double end, price, priceForClasses = price;
  };

private:
  ArrayRef<Band> bands;
  bool isThrifty = false;
  /// Doubling the configured plan's bytes takes this much off the rating.
  double sizePrice = 0;
  double startBytes = 1;
  double mostTime = HUGE_VAL;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_PLANNER_OBJECTIVE_H
