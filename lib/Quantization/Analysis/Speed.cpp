//===- Speed.cpp - The time that a target is expected to take -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Speed.h"

#include "Analysis/Taps.h"

#include <numeric>

using namespace mlir;
using namespace quantopt;

std::optional<CostModel> CostModel::of(const QuantizeState &state) {
  auto found = state.getTarget().costs.find(state.getConfig().cpu);
  if (found == state.getTarget().costs.end())
    return std::nullopt;
  CostModel costModel;
  costModel.areMeasured = found->second.areMeasured;
  for (auto [price, name] :
       llvm::zip_equal(costModel.prices.amounts, kWorkNames))
    if (auto given = found->second.prices.find(name);
        given != found->second.prices.end())
      price = given->second;
  return costModel;
}

double CostModel::getTime(const Work &work) const {
  return std::inner_product(work.amounts.begin(), work.amounts.end(),
                            prices.amounts.begin(), 0.0);
}

double CostModel::getTime(const QuantizeState &state, func::FuncOp network,
                          const SeenShapes &seen, Spelling spelling) const {
  Work total;
  for (const auto &[op, work] : countWork(state, network, seen, spelling))
    total += work;
  return getTime(total);
}

std::optional<double> quantopt::estimateSpeed(QuantizeState &state,
                                              const SeenShapes &seen) {
  // Blocks gain on one token and lose on many, which no price tells.
  if (state.getConfig().node.hasDynamicBlocks())
    return std::nullopt;
  std::optional<CostModel> costModel = CostModel::of(state);
  double time =
      costModel ? costModel->getTime(state, state.getNetwork(), seen) : 0;
  if (time == 0)
    return std::nullopt;
  return costModel->getTime(state, *state.getReference(), seen,
                            Spelling::Source) /
         time;
}

llvm::StringMap<Slowdown>
quantopt::estimateSlowdowns(const QuantizeState &state,
                            const SeenShapes &seen) {
  std::optional<CostModel> costModel = CostModel::of(state);
  llvm::StringMap<Slowdown> slowdowns;
  // Whole numbers add up alike in any order.
  double gain = 0;
  for (const auto &[name, node] : indexNodes(state.getNetwork())) {
    double own =
        costModel ? std::round(costModel->getTime(countLayerLoss(node, seen)))
                  : countMultiplyAdds(node, seen);
    slowdowns[name] = {
        own,
        own + (costModel ? costModel->getTime(countCastLoss(node, seen)) : 0)};
    gain += std::max(own, 0.0);
  }
  double whole = std::max(
      {gain,
       costModel ? costModel->getTime(state, state.getNetwork(), seen) : 0,
       1.0});
  for (Slowdown &slowdown : llvm::make_second_range(slowdowns))
    slowdown = {slowdown.inRegion / whole, slowdown.alone / whole};
  return slowdowns;
}

bool quantopt::areIntegersFutile(const QuantizeState &state,
                                 const QuantizeState &quantized,
                                 const SeenShapes &seen) {
  // The call of a smaller network takes as long as any cast in it.
  constexpr double kLeastTime = 200'000;
  constexpr double kMostLayerShare = 1.0 / 3;
  std::optional<CostModel> costModel = CostModel::of(state);
  if (!costModel || state.getTarget().isIntegerOnly)
    return false;
  double total = 0;
  double inLayers = 0;
  for (const auto &[op, work] :
       countWork(state, state.getNetwork(), seen, Spelling::Ours)) {
    total += costModel->getTime(work);
    inLayers +=
        isa<net::WeightedOpInterface>(op) ? costModel->getTime(work) : 0;
  }
  return total > kLeastTime && inLayers < kMostLayerShare * total &&
         costModel->getTime(quantized, quantized.getNetwork(), seen) > total;
}
