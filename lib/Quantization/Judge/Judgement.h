//===- Judgement.h - What the judge has found -------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_JUDGE_JUDGEMENT_H
#define QUANTOPT_LIB_QUANTIZATION_JUDGE_JUDGEMENT_H

#include "Judge/Scenario.h"

namespace quantopt {

enum class Grade : uint8_t { Poor, Fair, Good };
StringRef getGradeName(Grade grade);

/// The figures of one part of an output, in one use of the model.
struct Finding : Figures {
  /// This is the part's index in `Judge::getParts`.
  size_t part = 0;
  /// The name of the part, and that of the tap which holds it.
  std::string name, tap;
  /// This is "chosen" or "made" if the tap stands in for an output that is
  /// chosen or made from it.
  StringRef relation;
  OutputKind kind = OutputKind::Numbers;
  Use use = Use::Samples;
  /// Describes the runs behind the figures, as in "64 unseen samples".
  std::string scope;
  /// Rounding may change a shape that depends on data.
  bool hasSameShape = true;

  Grade getGrade() const;
  /// Returns a text such as "output 'y' has 31.5 dB on 64 samples".
  std::string describe() const;
};

/// The scores of the user's own function.
struct Evaluation {
  double exact = 0, quantized = 0;

  /// Returns the loss as a share of the float model's score.
  double getLoss() const;
  double getScore() const;
};

struct Judgement {
  /// The worst finding comes first.
  std::vector<Finding> findings;
  /// These have the plain SQNR of each whole tap, on single samples.
  std::vector<Finding> plain;
  /// An evaluation overrules the findings in the score and the grade.
  std::optional<Evaluation> evaluation;

  /// The judge has run this many single samples, and these other uses.
  size_t numSamples = 0;
  SmallVector<Use, 2> uses;
  bool isAsUsed = false;
  /// The tallies are indexed as `[part][sample]`.
  std::vector<std::vector<Tally>> tallies;
  /// The top class of each row of the first tap.
  std::vector<int64_t> classes;
  /// This is set if the first tap is a matrix or scores tokens.
  std::optional<double> topClassAgreement;

  /// Returns the least score. A part of another shape does not count, since
  /// more bits seldom mend that.
  double getScore() const;
  Grade getGrade() const;
  /// Returns the SQNR of what the measures read, for the worst part.
  double getSqnr() const;
  double getPlainSqnr() const;
  /// Returns the sum of the parts' noises.
  double getNoise() const;
  /// Returns how many more dB than points the score is short of a good one.
  double getHiddenShortfall() const;
  /// Describes the worst finding or the evaluation, and how it was judged.
  std::string describe() const;

  void sortFindings();
};

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_JUDGE_JUDGEMENT_H
