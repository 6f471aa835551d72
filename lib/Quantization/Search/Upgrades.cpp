//===- Upgrades.cpp - More bits for some nodes ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Search/Upgrades.h"

#include "Analysis/Costs.h"
#include "Analysis/Obstacles.h"
#include "Analysis/Speed.h"
#include "Analysis/Taps.h"
#include "Targets/TargetRules.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include <set>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// A share of the weights costs this much of the same share of the work.
static constexpr double kSizeCost = 0.25;
/// Any node costs the casts around it. All together cost this much, in a
/// network of 100 to 500 nodes.
static constexpr double kCastCost = 0.1;

/// A layer whose float form spares this share of the time needs no other
/// reason.
static constexpr double kWorthwhileSaving = 0.005;
/// A kernel of 16 bits is still one of the target's own.
static constexpr double kWideCost = 0.5;

void quantopt::merge(Upgrades &upgrades, const Upgrades &more) {
  for (const auto &[name, upgrade] : more)
    upgrades[name] = std::max(upgrades[name], upgrade);
}

static bool allows(const Target &target, Operation *op, NodeConfig node) {
  dropZeroPointIfLacking(target, node);
  bool hasWeights = isa<WeightedOpInterface>(op);
  const Target::OpSupport *support = target.find(op->getName().getStringRef());
  return !findConflict(target, target.types, node, hasWeights) &&
         !(support && (findConflict(target, support->types, node, hasWeights) ||
                       !findLackingVariant(*support, op, node).empty()));
}

UpgradePlanner::UpgradePlanner(const QuantizeState &state,
                               const QuantizeState &quantized,
                               const SeenShapes &seen,
                               llvm::StringSet<> untouchable)
    : allowsFloat(!state.getTarget().isIntegerOnly &&
                  !state.getConfig().isStrict),
      untouchable(std::move(untouchable)) {
  llvm::StringMap<Slowdown> slowdowns = estimateSlowdowns(quantized, seen);
  double work = 1;
  double size = 1;
  for (const auto &[name, op] : indexNodes(state.getNetwork())) {
    Node &node = nodes[name];
    NodeConfig config = state.getNodeConfig(op->getResult(0));
    node.slowdown = slowdowns.lookup(name);
    node.work = countMultiplyAdds(op, seen);
    if (isa<WeightedOpInterface, RecurrentOp>(op) &&
        isConstant(op->getOperand(1))) {
      node.size = static_cast<double>(
          getTensorType(op->getOperand(1)).getNumElements());
      node.hasNarrowWeights = config.weights.bits < 8;
    }
    // Sums of whole numbers, which no order changes.
    work += node.work;
    size += node.size;
    if (config.isDynamic)
      continue;
    config.activations.bits = 16;
    node.takesWideActivations = allows(state.getTarget(), op, config);
    config.weights.bits = 16;
    node.takesWideWeights =
        node.size > 0 && allows(state.getTarget(), op, config);
  }
  for (Node &node : llvm::make_second_range(nodes)) {
    node.work /= work;
    node.size /= size;
  }
}

double UpgradePlanner::getCost(const std::string &name, Upgrade upgrade) const {
  if (upgrade == Upgrade::None)
    return 0;
  const Node &node = nodes.at(name);
  double casts = kCastCost / std::clamp(nodes.size(), 100U, 500U);
  if (upgrade == Upgrade::Weights)
    return kSizeCost * node.size + casts / 2;
  // Where float is as fast, another runtime may still need the integers.
  if (allowsFloat)
    return std::max(node.slowdown.inRegion, node.work) + kSizeCost * node.size +
           casts;
  return kWideCost * node.work + casts +
         (node.takesWideWeights || node.hasNarrowWeights ? kSizeCost * node.size
                                                         : 0);
}

double UpgradePlanner::getCost(const Upgrades &upgrades) const {
  double cost = 0;
  for (const auto &[name, upgrade] : upgrades)
    cost += getCost(name, upgrade);
  return cost;
}

double UpgradePlanner::getFloatShare(const Upgrades &upgrades) const {
  double share = 0;
  for (const auto &[name, upgrade] : upgrades)
    share += allowsFloat && upgrade == Upgrade::Whole ? nodes.at(name).work : 0;
  return share;
}

Upgrades UpgradePlanner::addFree(Upgrades upgrades, double share) const {
  SmallVector<std::pair<double, StringRef>> ranked;
  for (const auto &[name, node] : nodes)
    if (allowsFloat && node.size > 0 &&
        node.slowdown.alone < -kWorthwhileSaving && !untouchable.contains(name))
      ranked.emplace_back(node.slowdown.alone / std::max(node.work, 1e-9),
                          name);
  llvm::sort(ranked);

  for (StringRef name : llvm::make_second_range(ranked))
    if (double work = nodes.at(name).work;
        work <= share &&
        upgrades.try_emplace(name.str(), Upgrade::Whole).second)
      share -= work;
  return upgrades;
}

Upgrade UpgradePlanner::findNeed(const RoundingSite &site) const {
  Upgrade need =
      site.isWeights && site.bits < 8 ? Upgrade::Weights : Upgrade::Whole;
  auto canTake = [&](const std::string &name) {
    auto node = nodes.find(name);
    if (node == nodes.end() || untouchable.contains(name))
      return false;
    return allowsFloat || need == Upgrade::Weights ||
           (site.bits < 16 &&
            (site.isWeights ? node->second.takesWideWeights
                            : node->second.takesWideActivations));
  };
  return !site.nodes.empty() && llvm::all_of(site.nodes, canTake)
             ? need
             : Upgrade::None;
}

std::vector<UpgradePlanner::Step>
UpgradePlanner::plan(ArrayRef<RoundingSite> sites, Upgrades given,
                     size_t maxSteps, bool mindsCost) const {
  auto has = [&](const std::string &name) {
    auto found = given.find(name);
    return found == given.end() ? Upgrade::None : found->second;
  };
  auto needs = llvm::map_to_vector(
      sites, [&](const RoundingSite &site) { return findNeed(site); });
  auto isGone = [&](size_t site, const Upgrades &more) {
    return llvm::all_of(sites[site].nodes, [&](const std::string &name) {
      return has(name) >= needs[site] ||
             (more.contains(name) && more.at(name) >= needs[site]);
    });
  };
  llvm::StringMap<SmallVector<size_t>> sitesOf;
  for (auto [index, site] : llvm::enumerate(sites))
    for (const std::string &name : site.nodes)
      sitesOf[name].push_back(index);

  // What it takes to be rid of one site, and all else that goes with it.
  auto consider = [&](size_t index) {
    Step step{&sites[index], {}, 0};
    double cost = 0;
    std::set<size_t> touched;
    for (const std::string &name : sites[index].nodes)
      if (has(name) < needs[index]) {
        step.upgrades[name] = needs[index];
        cost += getCost(name, needs[index]) - getCost(name, has(name));
        touched.insert(sitesOf[name].begin(), sitesOf[name].end());
      }
    for (size_t other : touched)
      if (isGone(other, step.upgrades) && !isGone(other, {}))
        step.effect += sites[other].effect;
    if (step.upgrades.empty())
      return std::pair(0.0, std::move(step));
    double gain = mindsCost ? step.effect / cost : sites[index].effect;
    return std::pair(gain, std::move(step));
  };
  std::vector<Step> steps;
  while (steps.size() < maxSteps) {
    std::pair<double, Step> best{0, {}};
    for (size_t index : llvm::seq(sites.size()))
      if (auto candidate = consider(index); candidate.first > best.first)
        best = std::move(candidate);
    if (best.first == 0)
      break;
    merge(given, best.second.upgrades);
    steps.push_back(std::move(best.second));
  }
  return steps;
}

QuantConfig UpgradePlanner::apply(const Upgrades &upgrades,
                                  QuantConfig config) const {
  for (const auto &[name, upgrade] : upgrades) {
    const Node &node = nodes.at(name);
    bool isWhole = upgrade == Upgrade::Whole;
    std::vector<Setting> settings;
    if (isWhole && allowsFloat)
      settings.push_back({"sensitive", {"true"}});
    else if (isWhole && node.takesWideWeights)
      settings.push_back({"weight_bits", {"16"}});
    else if (node.hasNarrowWeights)
      settings.push_back({"weight_bits", {"8"}});
    if (auto earlier = config.customConfigs.find(name);
        !isWhole && earlier != config.customConfigs.end() &&
        earlier->second.origin == "repair")
      llvm::append_range(settings, earlier->second.settings);
    if (isWhole && !allowsFloat)
      settings.push_back({"activation_bits", {"16"}});
    config.layerOverrides.erase(name);
    config.customConfigs[name] = {"repair", std::move(settings)};
  }
  // Another repair would make another model of it.
  config.repairs = false;
  return config;
}
