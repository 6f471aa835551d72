//===- Search.h - Passes that try configurations out ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_SEARCH_SEARCH_H
#define QUANTOPT_LIB_QUANTIZATION_SEARCH_SEARCH_H

#include "Search/Trial.h"
#include "State/Precision.h"

namespace quantopt {

/// One way to quantize a network.
struct Recipe {
  QuantConfig config;
  bool fitsWeights = false;
  /// If this is unset, the nodes keep the precisions that they have.
  std::optional<Precisions> precisions;
};

/// Holds what the searching passes share. The network has no `net.observe` ops.
class Search {
public:
  /// `quantize` takes a configured copy through all the later passes.
  Search(QuantizeState &state, Trial::Work quantize)
      : state(state), quantize(quantize) {}

  /// Quantizes a copy.
  Expected<std::unique_ptr<Trial>> tryOut(const Recipe &recipe);

  /// Applies `recipe` for the later passes. They need not run again if
  /// `outcome` is the copy that `recipe` has produced.
  Error settleOn(const Recipe &recipe,
                 std::unique_ptr<Trial> outcome = nullptr);

  /// Returns a configuration that gives what `recipe` does, without a planner.
  QuantConfig spellOut(const Recipe &recipe) const;
  bool hasSettled() const { return isSettled; }

  QuantizeState &state;
  const Trial::Work quantize;

private:
  bool isSettled = false;
};

/// This is the work of `--try-high-effort`, which Passes.td describes.
Error tryHighEffort(Search &search);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_SEARCH_SEARCH_H
