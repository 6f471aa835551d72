//===- Estimates.h - The noise, time and bytes of any plan ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_PLANNER_ESTIMATES_H
#define QUANTOPT_LIB_QUANTIZATION_PLANNER_ESTIMATES_H

#include "Planner/Options.h"
#include "Search/Blame.h"
#include "llvm/ADT/StringSet.h"

namespace quantopt {

/// One node, or several that share their weights and so get one precision.
struct Unit {
  SmallVector<mlir::Operation *, 1> nodes;
  /// The first option is the configured one.
  SmallVector<Option, 2> options;
  /// These index the links that the unit is part of.
  SmallVector<size_t, 2> links;
};

/// A link joins the units that write and read one tensor.
struct Link {
  std::string name;
  SmallVector<size_t, 2> units;
  /// The tensor is rounded if any unit is narrow.
  double noise = 0;
  /// The tensor needs a cast or another layout if some are narrow and some are
  /// not.
  double time = 0;

  Totals getTotals(size_t numNarrow) const {
    return {numNarrow > 0 ? noise : 0,
            numNarrow > 0 && numNarrow < units.size() ? time : 0};
  }
};

/// A mix holds the index of the chosen option for each unit.
using Mix = std::vector<uint8_t>;

/// Predicts what any mix would give, as a sum over its options and its links.
class Estimates {
public:
  /// `state` has the float network, and `start` the network as its
  /// configuration quantizes it. Until `learn` is called, the noise of `start`
  /// is spread by a guess.
  static Expected<Estimates> of(const QuantizeState &state,
                                QuantizeState &start, double noise,
                                const SeenShapes &seen, const Leeway &leeway);

  const Option &get(const Mix &mix, size_t unit) const {
    return units[unit].options[mix[unit]];
  }
  size_t countNarrow(const Mix &mix, const Link &link) const;
  /// Sums over `mix`, and adds the error that this sum had for the nearest
  /// tried mix.
  Totals predict(const Mix &mix) const;

  /// Corrects the estimates by the measured `totals` of `mix`.
  void correct(const Mix &mix, const Totals &totals);
  /// Learns from `sites` how the `noise` of `mix` is shared among its
  /// roundings.
  void learn(const Mix &mix, ArrayRef<RoundingSite> sites, double noise);

  /// Makes each option on integers take `factor` times as long.
  void scaleIntegerTimes(double factor);
  /// Rules out fewer bits than the configured ones, and keeps all indices.
  void dropNarrowerWeights();

  Precisions getPrecisions(const Mix &mix) const;
  /// A unit whose precision is none of its options gets the configured one.
  Mix findMix(const Precisions &precisions) const;
  /// Returns `mix` with the quickest options that do away with most of `site`.
  Mix remove(const RoundingSite &site, Mix mix) const;

  std::vector<Unit> units;
  std::vector<Link> links;

private:
  void addUnits(const QuantizeState &state, QuantizeState &start,
                ArrayRef<RoundingSite> sites,
                const llvm::StringSet<> &overridden, const Leeway &leeway);
  Totals sum(const Mix &mix) const;
  SmallVector<size_t, 2> findUnits(const RoundingSite &site) const;
  bool readsRounded(const Mix &mix, mlir::Operation *node) const;
  size_t addLink(StringRef name, ArrayRef<size_t> members);
  void updateNoises();
  void fitGuesses(const Mix &mix, double noise);

  llvm::StringMap<size_t> unitOf, roundingOf;
  /// No option changes this part of the totals.
  Totals fixed;
  struct Tried {
    Mix mix;
    double noise;
    /// Holds the real time and bytes, less the predicted ones.
    Totals error;
  };
  std::vector<Tried> tried;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_PLANNER_ESTIMATES_H
