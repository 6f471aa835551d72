//===- WeightsAhead.cpp - Quantizes all weights at once -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Weights/WeightsAhead.h"
#include "Analysis/SharedWeights.h"

#include "Analysis/Roles.h"
#include "State/Threads.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Support/Parallel.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// What `op` will read its input as: no scales for floats. Unset if the walk
/// has yet to find out.
static std::optional<QuantParams> predictInput(WeightedOpInterface op,
                                               QuantizeState &state) {
  Placement::Kind kind = state.getPlacement(op).kind;
  if (kind == Placement::Kind::WeightOnly || kind == Placement::Kind::Dynamic)
    return QuantParams();
  Value input = getOrigin(op.getInput());
  if (kind != Placement::Kind::Quantized ||
      !state.getScaleGroups().contains(input))
    return std::nullopt;
  return llvm::expectedToOptional(state.getScaleGroups().get(input).getParams(
      state.getNodeConfig(op->getResult(0)).getActivationScheme(),
      Host::get(*op.getContext()).calibrators));
}

/// A layer on integers leads, as its scales heed the most.
void WeightsAhead::share(ArrayRef<Operation *> group,
                         const QuantizeState &state) {
  auto done = llvm::filter_to_vector(group, [&](Operation *op) {
    return entries.contains(op) && entries[op].weights;
  });
  if (done.empty())
    return;
  Operation *leader = *std::ranges::min_element(done, {}, [&](Operation *op) {
    return state.getPlacement(op).kind == Placement::Kind::WeightOnly;
  });
  auto getScheme = [&](Operation *op) {
    const NodeConfig &config = state.getNodeConfig(op->getResult(0));
    return std::pair(config.weights,
                     config.accPrecision == QuantScheme::AccPrecision::Full);
  };
  for (Operation *op : done)
    if (op != leader && getScheme(op) == getScheme(leader) &&
        getScheme(op).second)
      entries[op].weights = entries[leader].weights;
}

void WeightsAhead::prepare(QuantizeState &state, bool onlyShared) {
  auto groups = findSharedWeights(state.getNetwork());
  SmallVector<Operation *> nodes =
      onlyShared ? SmallVector<Operation *>() : getAllOps(state.getBody());
  DenseSet<Operation *> shared;
  for (const auto &group : groups) {
    nodes.append(group);
    shared.insert_range(group);
  }
  for (Operation *node : nodes) {
    if (blocks && blocks->has(node))
      continue;
    if (isEmbedding(node) &&
        state.getPlacement(node).kind == Placement::Kind::WeightOnly)
      entries.try_emplace(node);
    if (auto op = dyn_cast<WeightedOpInterface>(node);
        op && isConstant(op.getWeights()))
      if (std::optional<QuantParams> input = predictInput(op, state))
        entries[node].input = *input;
  }

  forEachInParallel(
      entries.size(), getNumWeightThreads(state), [&](size_t index, unsigned) {
        auto &[node, entry] = entries.begin()[index];
        WeightContext context{entry.input.scales.empty() ? nullptr
                                                         : &entry.input};
        // Shared weights must suit any input.
        if (auto op = dyn_cast<WeightedOpInterface>(node);
            op && !shared.contains(node))
          context.statistics = state.findStatistics(op.getInput());
        entry.weights =
            llvm::expectedToOptional(quantizeConstants(node, context, state));
      });
  for (const auto &group : groups)
    share(group, state);
}

std::optional<QuantizedWeights> WeightsAhead::take(Operation *op,
                                                   const QuantParams &input) {
  auto *found = entries.find(op);
  if (found == entries.end() || found->second.input != input)
    return std::nullopt;
  return std::exchange(found->second.weights, std::nullopt);
}
