//===- Upgrades.h - More bits for some nodes ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_SEARCH_UPGRADES_H
#define QUANTOPT_LIB_QUANTIZATION_SEARCH_UPGRADES_H

#include "Analysis/Speed.h"
#include "Search/Simulation.h"
#include "llvm/ADT/StringSet.h"

namespace quantopt {

enum class Upgrade : uint8_t {
  None,
  /// Narrow weights get 8 bits.
  Weights,
  /// Float, or 16 bits where float is ruled out.
  Whole,
};
/// By the name of the node.
using Upgrades = std::map<std::string, Upgrade>;

/// Orders the ways to be rid of roundings by what they gain for their cost.
class UpgradePlanner {
public:
  /// `state` has the float network, and `quantized` its present outcome. The
  /// nodes in `untouchable` stay as they are.
  UpgradePlanner(const QuantizeState &state, const QuantizeState &quantized,
                 const SeenShapes &seen, llvm::StringSet<> untouchable = {});

  struct Step {
    /// The one that it is taken for.
    const RoundingSite *site;
    Upgrades upgrades;
    /// The effects of all sites that it does away with.
    double effect;
  };
  /// Each step builds on `given` and on those before it. Unless it `mindsCost`,
  /// the largest effect comes first.
  std::vector<Step> plan(ArrayRef<RoundingSite> sites, Upgrades given,
                         size_t maxSteps, bool mindsCost = true) const;

  /// Mostly the share of the time that they add.
  double getCost(const Upgrades &upgrades) const;
  /// Of the multiply-adds that they take off the integers.
  double getFloatShare(const Upgrades &upgrades) const;

  /// Adds float for the layers that are faster that way, up to this share of
  /// the multiply-adds.
  Upgrades addFree(Upgrades upgrades, double share) const;

  /// `config` with an override for each.
  QuantConfig apply(const Upgrades &upgrades, QuantConfig config) const;
  bool spendsFloat() const { return allowsFloat; }

private:
  struct Node {
    Slowdown slowdown;
    /// Shares of the multiply-adds and the weights.
    double work = 0, size = 0;
    bool hasNarrowWeights = false, takesWideActivations = false,
         takesWideWeights = false;
  };
  double getCost(const std::string &name, Upgrade upgrade) const;
  /// `None` if the site has to stay.
  Upgrade findNeed(const RoundingSite &site) const;

  bool allowsFloat;
  llvm::StringMap<Node> nodes;
  llvm::StringSet<> untouchable;
};

/// Adds `more`, and keeps the larger where a node is in both.
void merge(Upgrades &upgrades, const Upgrades &more);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_SEARCH_UPGRADES_H
