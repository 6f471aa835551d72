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
  /// The power of the outputs' error, over that of the outputs.
  double noise = 0;
  /// This is in nanoseconds if speed counts. Otherwise the configured plan has
  /// 1, and each step away from its integers adds to that.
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

/// What the user has asked for, as one rating of any plan.
class Objective {
public:
  /// What a trial is judged on.
  enum class Test : uint8_t { None, FewSamples, AsUsed, AllSamples };

  /// Returns nothing if the configuration leaves nothing to plan.
  static Expected<std::optional<Objective>> of(QuantizeState &state);
  /// Returns the objective under which a report explores the plans around
  /// `ours`.
  static Objective forReport(const QuantizeState &state,
                             const Precisions &ours);

  /// Takes in what the configured plan has shown.
  void start(const Totals &totals, bool hasOnlyClasses);

  /// More is better, and 0.01 is worth a hundredth of the time.
  double rate(const Totals &totals, bool reachesAim) const;
  double rate(const Totals &totals) const {
    return rate(totals, !aim || totals.getScore() >= *aim);
  }
  bool fits(const Totals &totals) const {
    return !mostBytes || totals.bytes <= *mostBytes;
  }
  /// Returns what one byte takes off the rating.
  double getBytePrice() const { return sizePrice / startBytes; }

  /// Returns the cheapest plan's objective that reaches `score`, or the most
  /// accurate one's that fits into `bytes`.
  Objective withAim(double score) const;
  Objective withSize(double bytes) const;

  Leeway leeway;
  Test test = Test::None;
  /// The score that is worth any price.
  std::optional<double> aim;
  std::optional<double> mostBytes;
  /// Whether a result that the check would not call good is to be mended.
  bool repairs = false;
  /// Whether the aim falls to a fair result if the configured plan has one.
  bool acceptsFair = false;
  /// Whether the user has set a goal for accuracy or size.
  bool hasGoal = false;
  /// The share of the 4-bit weights that may get 8 bits.
  double wideShare = 0;
  /// Whether the first estimates choose the plan. A decoder's weights are
  /// fitted afterwards, so a trial would say little, and their bytes are known.
  bool trustsEstimates = false;
  /// The most plans to try after the configured one.
  size_t maxTrials = 0;

  /// A plan must promise this much more than the best to be worth a trial.
  static constexpr double kLeastGain = 0.02;
  /// The costs cannot tell a smaller gain from none. So a good plan that is
  /// faster than float is left only for this much.
  static constexpr double kLeastSpeedGain = 0.06;
  /// Integer kernels and casts count as this much slower than their costs say,
  /// so that the more accurate float wins where the two are nearly equal.
  static constexpr double kIntegerDoubt = 1.04;
  /// The time of a change between integers and floats is the least sure.
  static constexpr double kCrossingDoubt = 1.3;
  /// With `cpu=host`, the best plans if integers took this long are timed too.
  static constexpr double kHostDoubts[] = {0.7, 1.4};
  /// An estimate must pass the aim by this many dB, the more the more often one
  /// has failed.
  static constexpr double kMargins[] = {0.5, 1, 2, 4, 10, 100};
  /// An estimate that is off by this many dB needs a new blame.
  static constexpr double kSurprise = 2;
  /// One that is off by this many has failed.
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
  /// Where speed does not count, a node adds these shares of its multiply-adds
  /// to the time, and any changed nodes together add the last.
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
  /// What as many bytes again as the configured plan has take off the rating.
  double sizePrice = 0;
  double startBytes = 1;
  double mostTime = HUGE_VAL;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_PLANNER_OBJECTIVE_H
