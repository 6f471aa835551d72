//===- Verifier.h - Trying mixes on copies of a network -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_PLANNER_VERIFIER_H
#define QUANTOPT_LIB_QUANTIZATION_PLANNER_VERIFIER_H

#include "Planner/Estimates.h"
#include "Search/Check.h"
#include "Search/Search.h"
#include "quantopt/Support/Labels.h"

namespace quantopt {

/// A mix that has been tried.
struct Attempt {
  Mix mix;
  Recipe recipe;
  Judgement verdict;
  Totals totals;
  bool reachesAim = true;
  /// Whether `Verifier::confirm` has checked the attempt on unseen samples.
  bool isConfirmed = false;
  /// This is the quantized copy, for as long as it is kept.
  std::unique_ptr<Trial> trial;
};

/// Quantizes and judges mixes, and corrects the estimates by what they give.
class Verifier {
public:
  /// Without a `judge`, the verifier makes the one that the objective asks for.
  Verifier(Search &search, Objective objective, Judge *judge = nullptr)
      : objective(objective), search(search), state(search.state),
        judge(judge) {}

  /// Tries the configured plan, and makes the estimates from that.
  Expected<Attempt> begin();
  /// Makes later mixes use the same samples as `verdict`.
  void judgeLike(const Judgement &verdict) { pattern = verdict; }
  Expected<Attempt> verify(Mix mix, bool packsWeights = false);
  Recipe makeRecipe(const Mix &mix, bool packsWeights = false) const;

  /// Quantizes the attempt again, if its copy has been dropped.
  Error revive(Attempt &attempt);
  /// Measures the effect of each of the attempt's roundings.
  Error blame(Attempt &attempt);
  /// Makes sure that the check will agree that the attempt reaches the aim.
  Error confirm(Attempt &attempt);
  /// Gives the attempt's copy its verdict, so that the check need not run it.
  Error leaveCheck(Attempt &attempt);

  /// Returns null if the objective judges nothing.
  Judge *getJudge() const { return judge; }
  const SeenShapes &getShapes() const {
    return judge ? judge->getShapes() : shapes;
  }

  Objective objective;
  Estimates estimates;

private:
  Expected<SampleSourcePtr> openSamples();
  Error observeShapes();
  Error readLabels();
  Expected<Judgement> runTest(mlir::func::FuncOp network);
  Error assess(Attempt &attempt);
  bool meetsGoals(const Judgement &verdict) const;
  void measureCosts(Attempt &attempt);

  Search &search;
  QuantizeState &state;
  std::optional<Judge> ownJudge;
  Judge *judge;
  SeenShapes shapes;
  std::optional<Judgement> pattern;
  Labels labels;
  double leastMatches = 0;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_PLANNER_VERIFIER_H
