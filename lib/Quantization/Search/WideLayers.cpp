//===- WideLayers.cpp - 8 bits for the few layers that need them ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Search/Search.h"

#include "Analysis/Matrices.h"
#include "Analysis/Roles.h"
#include "Search/Blame.h"
#include "State/SampleSets.h"
#include "Transforms/Transforms.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Support/Names.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static constexpr size_t kProbes = 24;
/// A layer needs more bits if its weights do this many times the usual harm.
static constexpr double kLeastHarm = 1.5;

namespace {

/// The layers that share one matrix.
struct Candidate {
  SmallVector<std::string, 2> names;
  double size = 0, effect = 0;
};

} // namespace

static Expected<std::vector<Candidate>>
listCandidates(const QuantizeState &state) {
  QO_ASSIGN(llvm::StringSet<> overridden, findOverriddenNames(state));
  std::vector<Candidate> candidates;
  for (const auto &group : groupBlockLayers(state)) {
    auto names = llvm::map_to_vector<2>(
        group, [](Operation *op) { return getTensorName(op->getResult(0)); });
    if (llvm::any_of(group, isEmbedding) ||
        llvm::any_of(names,
                     [&](StringRef name) { return overridden.contains(name); }))
      continue;
    Matrix matrix(group.front());
    candidates.push_back(
        {names, static_cast<double>(matrix.rows * matrix.depth)});
  }
  return candidates;
}

static Error measureEffects(Search &search, SampleSourcePtr witnesses,
                            std::vector<Candidate> &candidates) {
  QuantConfig quiet = search.state.getConfig();
  quiet.measuresError = false;
  QO_ASSIGN(std::unique_ptr<Trial> trial, search.tryOut({quiet}));
  Judge judge(search.state, search.state.getNetwork(), std::move(witnesses));
  QO_ASSIGN(Judgement verdict, judge.judge(trial->getNetwork(), 1));
  QO_ASSIGN(std::vector<RoundingSite> sites,
            blameOnSamples(trial->getState(), judge, verdict, 1, kProbes));
  llvm::StringMap<double> effects;
  for (const RoundingSite &site : sites)
    effects[site.name] += site.effect;
  for (Candidate &candidate : candidates)
    for (const std::string &name : candidate.names)
      candidate.effect += effects.lookup(name);
  return Error::success();
}

Error quantopt::widenLayers(Search &search) {
  QuantizeState &state = search.state;
  QuantConfig config = state.getConfig();
  SampleSourcePtr witnesses = getWitnesses(state);
  if (config.wideShare == 0 || !config.node.hasDynamicBlocks() ||
      config.node.weights.bits != 4 || !witnesses)
    return Error::success();
  QO_TRY(placeQuietly(search.state));
  QO_ASSIGN(std::vector<Candidate> candidates, listCandidates(state));
  state.clearPlan();
  QO_TRY(measureEffects(search, witnesses, candidates));

  std::ranges::sort(candidates, {}, [](const Candidate &each) {
    return std::pair(-each.effect / each.size, each.names.front());
  });
  double total =
      llvm::sum_of(llvm::map_range(candidates, std::mem_fn(&Candidate::size)));
  double share = 0;
  SmallVector<StringRef> chosen;
  for (const auto &[names, size, effect] : candidates) {
    if (effect < kLeastHarm * size / total ||
        share + size / total > config.wideShare)
      continue;
    share += size / total;
    for (const std::string &name : names) {
      config.customConfigs[name] = {
          "wide_share",
          {{"weight_bits", {"8"}}, {"weights.mode", {"symmetric"}}}};
      chosen.push_back(name);
    }
    PassLog::add("wide-layers", state.getModule().getLoc(), [&] {
      return llvm::formatv(
                 "'{0}' has {1:P1} of the weights, and does {2:P1} of the harm",
                 chosen.back(), size / total, effect)
          .str();
    });
  }
  if (!chosen.empty())
    emitRemark(state.getModule().getLoc())
        << llvm::formatv("gave 8 bits to {0}, for {1:P1} of the weights",
                         formatNames(chosen, 3), share)
               .str();
  // A saved configuration needs no second search.
  config.wideShare = 0;
  return search.settleOn({config});
}
