//===- Measure.h - How one kind of output is compared -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_JUDGE_MEASURE_H
#define QUANTOPT_LIB_QUANTIZATION_JUDGE_MEASURE_H

#include "quantopt/Support/Tensor.h"

#include <cmath>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace quantopt {

enum class OutputKind : uint8_t {
  Classes,
  Tokens,
  Detections,
  Sound,
  Embeddings,
  Numbers
};
inline constexpr StringRef kOutputKindNames[] = {
    "classes", "tokens", "detections", "sound", "embeddings", "numbers"};

/// A *score* puts all measures on one scale, on which 6 more points stand for
/// half the noise's amplitude. A result is good from `kGoodScore` on, and poor
/// under `kPoorScore`.
inline constexpr double kGoodScore = 25;
inline constexpr double kPoorScore = 20;

/// Maps a figure in dB to a score, given its own limits for good and poor.
double toScore(double decibels, double good, double poor);
/// Does `toScore` for a loss that grows in proportion to the noise.
double lossToScore(double loss, double good, double poor);

/// A reading is what a measure keeps of one part of an output, after one run.
struct Reading {
  Shape shape;
  std::vector<float> values;
  /// Only the float network's reading has these. `draws` are the tokens on
  /// which all networks are compared, and `baseline` is what `values` are a
  /// correction to.
  std::vector<int32_t> draws;
  std::vector<float> baseline;
  /// The top class of each row.
  std::vector<int64_t> classes;
};

/// The sums from comparing two readings.
struct Tally {
  /// Counts the rows, elements or frames that were compared. It is zero if
  /// rounding has changed the shape.
  double count = 0;
  /// The error grows with the square of the noise. It is not finite after a new
  /// NaN or infinity.
  double error = 0, power = 0;
  /// These count the float network's decisions, and how many have changed.
  double decisions = 0, changed = 0;
  /// The KL divergences and the absolute errors, for the kinds that have them.
  double divergence = 0, distance = 0;
  std::vector<int64_t> classes;

  static Tally sum(ArrayRef<Tally> tallies);
};

/// Returns by what factor the true error may exceed that of these samples. It
/// is 1 plus their relative standard error, so one bad sample nearly doubles
/// it.
double estimateDoubt(ArrayRef<Tally> tallies);

/// The runs of one use of a model, for one part.
struct Comparisons {
  /// The sum of the tallies' errors is finite.
  std::vector<Tally> tallies;
  /// The float network's reading for each tally.
  std::vector<const Reading *> expected;
  /// The float network's readings of single samples show best what is usual.
  std::vector<const Reading *> usual;
  /// For sound, this compares the float network with itself on an input that is
  /// off in its 16th bit.
  Tally nudged;
};

/// Holds what a measure concludes from many runs.
struct Figures {
  /// The score allows for the sampling error, and so is pessimistic.
  double score = HUGE_VAL;
  /// The dB between a poor result and a good one, which the score squeezes into
  /// the same few points for all kinds.
  double fairWidth = kGoodScore - kPoorScore;
  /// The noise is the error's power over the signal's. It varies less by chance
  /// than the score, so it serves to rank networks.
  double noise = 0;
  /// Whether the runs hold too few of the rare cases that the output is for.
  bool lacksCases = false;
  /// Whether the float network differs so much from itself that the score is
  /// only rough.
  bool isUnsteady = false;
  std::optional<double> sqnr, divergence, agreement, distance;
  /// These words stand before and after the samples in the verdict, as in "has
  /// {the same class for 98% of} 64 samples{, but ...}".
  std::string lead, aside;
};

/// Compares one kind of output with that of the float network.
class Measure {
public:
  virtual ~Measure() = default;

  /// `part` is f32. `expected` is null for the float network, which may have a
  /// `baseline` instead.
  virtual Reading read(const Tensor &part, const Tensor &baseline,
                       const Reading *expected) const = 0;
  virtual Tally compare(const Reading &actual,
                        const Reading &expected) const = 0;
  virtual Figures conclude(const Comparisons &runs) const = 0;
  /// Turns random signs, one for each element of the float network's `part`,
  /// into a direction. Its squared product with a small change of the part is
  /// on average the error that `compare` would find.
  virtual void weigh(const Tensor &part,
                     llvm::MutableArrayRef<float> signs) const = 0;
};

/// Describes how a tensor holds the scores of classes.
struct ClassLayout {
  enum class Form : uint8_t { Logits, Probabilities };

  size_t axis = 0;
  /// An axis of length 1 holds the second of two classes.
  Form form = Form::Logits;
};

/// Measures the plain SQNR, in which masks and offsets count as signal.
std::unique_ptr<Measure> measurePlainly();
std::unique_ptr<Measure> measureNumbers();
std::unique_ptr<Measure> measureEmbeddings();
/// Boxes bear more noise than other numbers, since most of them are discarded.
std::unique_ptr<Measure> measureBoxes();
std::unique_ptr<Measure> measureClasses(ClassLayout layout);
std::unique_ptr<Measure> measureTokens();
/// `background` is the class along the axis that stands for no object.
std::unique_ptr<Measure> measureDetections(ClassLayout layout,
                                           std::optional<int64_t> background);
std::unique_ptr<Measure> measureSound();

/// Returns evenly spread elements of an f32 tensor, about `limit` at most.
std::vector<float> thinOut(const Tensor &tensor, int64_t limit);

/// Returns what a direction must be multiplied by to stand for the elements
/// that `thinOut` keeps.
float getThinnedWeight(const Tensor &tensor, int64_t limit);

/// Fills in the count, the error and the power of two lists of one length. It
/// leaves out the elements that are not finite in `expected`.
Tally compareElements(ArrayRef<float> actual, ArrayRef<float> expected);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_JUDGE_MEASURE_H
