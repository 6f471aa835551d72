//===- Search.h - Passes that try configurations out ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_SEARCH_SEARCH_H
#define QUANTOPT_LIB_QUANTIZATION_SEARCH_SEARCH_H

#include "Search/Trial.h"

namespace quantopt {

/// One way to quantize a network.
struct Recipe {
  QuantConfig config;
  bool fitsWeights = false;
};

/// What the searching passes share. The network has no `net.observe` ops.
class Search {
public:
  /// `quantize` takes a configured copy through all the later passes.
  Search(QuantizeState &state, Trial::Work quantize)
      : state(state), quantize(quantize) {}

  /// Quantizes a copy.
  Expected<std::unique_ptr<Trial>> tryOut(const Recipe &recipe);

  /// Leaves `recipe` for the later passes. If `outcome` is what it gave, they
  /// need not run again.
  Error settleOn(const Recipe &recipe,
                 std::unique_ptr<Trial> outcome = nullptr);

  bool hasSettled() const { return isSettled; }

  QuantizeState &state;

private:
  Trial::Work quantize;
  bool isSettled = false;
};

// Passes.td describes each.
Error choosePrecision(Search &search);
Error widenLayers(Search &search);
Error repairLayers(Search &search);
Error chooseRegions(Search &search);
Error tryHighEffort(Search &search);

/// Whether the user has chosen a scheme that gives up accuracy on purpose.
bool isCoarse(const QuantConfig &config);
/// Writes it to its `goal.save_path`, if it has one, without the goal.
Error saveConfig(QuantConfig config);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_SEARCH_SEARCH_H
