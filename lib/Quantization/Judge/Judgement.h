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
  /// Its place among the judge's parts.
  size_t part = 0;
  /// The name of the part, and that of the tap which holds it.
  std::string name, tap;
  /// This is "chosen" or "made" if the tap stands in for an output that is
  /// chosen or made from it.
  StringRef relation;
  OutputKind kind = OutputKind::Numbers;
  Use use = Use::Samples;
  /// The runs behind the figures, such as "64 unseen samples".
  std::string scope;
  /// Rounding may change a shape that depends on data.
  bool hasSameShape = true;

  Grade getGrade() const;
  /// As "output 'y' has 31.5 dB on 64 samples".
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
  /// The worst comes first.
  std::vector<Finding> findings;
  /// These have the plain SQNR of each whole tap, on single samples.
  std::vector<Finding> plain;
  /// If this is set, the score and the grade follow it.
  std::optional<Evaluation> evaluation;

  /// The single samples that were run, and the other uses.
  size_t numSamples = 0;
  SmallVector<Use, 2> uses;
  bool isAsUsed = false;
  /// As `[part][sample]`.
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
  /// Tells the worst finding or the evaluation, and how it was judged.
  std::string describe() const;

  void sortFindings();
};

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_JUDGE_JUDGEMENT_H
