//===- Speed.cpp - The time that a target is expected to take -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Speed.h"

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
  // Packed blocks are faster for one token and slower for many, which the
  // prices do not model.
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
