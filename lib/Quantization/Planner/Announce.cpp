//===- Announce.cpp - Telling what the planner has chosen -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Planner/Planner.h"

#include "Analysis/Describing.h"
#include "Analysis/Roles.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Support/Names.h"
#include "llvm/ADT/StringExtras.h"
#include <set>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

namespace {
/// A node whose precision has changed.
struct Change {
  std::string name;
  const Option *from, *to;
  double multiplyAdds, weightBytes;

  bool leavesIntegers() const {
    return from->usesIntegers() && !to->usesIntegers();
  }

  StringRef getMeans() const {
    if (leavesIntegers() || to->kind == PlacementKind::Float)
      return "float";
    return to->kind != from->kind ? "dynamic activations" : "more bits";
  }
};
} // namespace

static std::string describeOption(const Option &option) {
  if (option.kind == PlacementKind::Float)
    return "stays in float";
  if (StringAttr format = option.precision.getFormat())
    return "gets weights in " + format.str();
  std::string weights =
      option.weightBits == 0
          ? ""
          : llvm::formatv("{0}-bit weights and ", option.weightBits).str();
  if (option.kind != PlacementKind::Quantized)
    return "gets " + weights +
           (option.kind == PlacementKind::Dynamic ? "dynamic" : "float") +
           " activations";
  unsigned bits = option.precision.getActivationBits();
  return "gets " + weights +
         (bits == 0 ? "the configured" : std::to_string(bits) + "-bit") +
         " activations";
}

static std::string listLargest(SmallVector<const Change *> changes) {
  std::ranges::sort(changes, {}, [](const Change *change) {
    return std::pair(-change->multiplyAdds, StringRef(change->name));
  });
  return formatNames(llvm::map_to_vector(changes,
                                         [](const Change *change) {
                                           return StringRef(change->name);
                                         }),
                     3);
}

void quantopt::announcePlan(const Verifier &verifier, const Attempt &start,
                            const Attempt &chosen, const QuantizeState &state) {
  const Estimates &estimates = verifier.estimates;
  const Objective &objective = verifier.objective;
  std::vector<Change> changes;
  double allWork = 0;
  double allNarrowBytes = 0;
  size_t numLayers = 0;
  for (auto [index, unit] : llvm::enumerate(estimates.units))
    for (Operation *node : unit.nodes) {
      const Option &from = unit.options.front();
      const Option &to = estimates.get(chosen.mix, index);
      double work = countMultiplyAdds(node, verifier.getShapes());
      double bytes = node == unit.nodes.front() ? from.own.bytes : 0;
      allWork += work;
      allNarrowBytes += from.weightBits < 8 ? bytes : 0;
      numLayers += work > 0;
      std::string name = getResultName(node);
      if (!to.precision || !chosen.recipe.precisions->contains(name))
        continue;
      changes.push_back({name, &from, &to, work, bytes});
      logDecision(changes.back().leavesIntegers() ? "float-layers"
                                                  : "quantized-layers",
                  node->getResult(0), "{0}", describeOption(to));
    }
  if (changes.empty() || objective.hasGoal)
    return;

  Location loc = state.getModule().getLoc();
  auto all =
      llvm::to_vector_of<const Change *>(llvm::make_pointer_range(changes));
  auto sum = [&](double Change::*field) {
    return llvm::sum_of(llvm::map_range(changes, std::mem_fn(field)));
  };
  if (objective.wideShare > 0) {
    emitRemark(loc) << llvm::formatv(
                           "gave {2} bits to {0}, for {1:P1} of the weights",
                           listLargest(all),
                           sum(&Change::weightBytes) / allNarrowBytes,
                           state.getTarget().hasOnlyFormats() ? "more" : "8")
                           .str();
    return;
  }
  size_t numFloat = llvm::count_if(changes, [](const Change &change) {
    return change.leavesIntegers() && change.multiplyAdds > 0;
  });
  if (objective.leeway.mindsSpeed && numFloat > 0 &&
      chosen.totals.time < start.totals.time)
    emitRemark(loc) << llvm::formatv(
                           "{0} of {1} layers compute in float, with quantized "
                           "weights, which is faster here; 'goal.speed=false' "
                           "keeps them on integers",
                           numFloat, numLayers)
                           .str();
  else if (objective.repairs &&
           chosen.totals.getScore() > start.totals.getScore()) {
    std::set<StringRef> means;
    for (const Change &change : changes)
      means.insert(change.getMeans());
    emitRemark(loc)
        << llvm::formatv("repaired {0} with {1}, for {2:P1} of the "
                         "multiply-adds: the worst output went from {3} to {4}",
                         listLargest(all), llvm::join(means, " and "),
                         sum(&Change::multiplyAdds) / std::max(allWork, 1.0),
                         formatSqnr(start.verdict.getSqnr()),
                         formatSqnr(chosen.verdict.getSqnr()))
               .str();
  }
}
