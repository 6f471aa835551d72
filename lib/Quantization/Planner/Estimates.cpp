//===- Estimates.cpp - The noise, time and bytes of any plan --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Planner/Estimates.h"

#include "Analysis/Roles.h"
#include "Analysis/SharedWeights.h"
#include "Analysis/StatePaths.h"
#include "Analysis/Taps.h"
#include "Planner/BlockUnits.h"
#include "Planner/Times.h"
#include "Transforms/Transforms.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static double countWeights(Operation *node) {
  return llvm::sum_of(
      llvm::map_range(getConstantWeights(node),
                      [](Value weights) { return countElements(weights, {}); }),
      0.0);
}

/// Each further bit quarters the noise.
static double shiftNoise(double noise, unsigned from, unsigned to) {
  return std::ldexp(noise, 2 * (static_cast<int>(from) - static_cast<int>(to)));
}

void Estimates::addUnits(const QuantizeState &state, QuantizeState &start,
                         ArrayRef<RoundingSite> sites,
                         const llvm::StringSet<> &overridden,
                         const Leeway &leeway) {
  llvm::StringSet<> rounders;
  for (const RoundingSite &site : sites)
    if (!site.isWeights)
      rounders.insert_range(site.nodes);
  DenseMap<Operation *, Operation *> leaders;
  for (const auto &group : findSharedWeights(state.getNetwork()))
    for (Operation *node : group)
      leaders[node] = group.front();

  DenseSet<Operation *> onStates = findStatePaths(state).nodes;

  llvm::StringMap<Operation *> twins = indexNodes(start.getNetwork());
  for (Operation *node : getAllOps(state.getBody())) {
    if (!isNode(node) || node->getNumResults() == 0)
      continue;
    std::string name = getResultName(node);
    Operation *twin = twins.lookup(name);
    if (!twin || twin->getName() != node->getName())
      continue;
    bool isOpen = leeway.overridesUser || !overridden.contains(name);
    Option first = describeTwin(twin, rounders.contains(name));
    // No stream is long enough to show what a state makes of rounded weights.
    isOpen &= first.kind != PlacementKind::Float || !onStates.contains(node);
    if (Operation *leader = leaders.lookup(node); leader && isOpen)
      if (auto found = unitOf.find(getResultName(leader));
          found != unitOf.end()) {
        Unit &unit = units[found->second];
        if (unit.options.size() > 1 &&
            unit.options.front().kind == first.kind) {
          unit.nodes.push_back(node);
          unitOf[name] = size_t(found->second);
          continue;
        }
      }
    unitOf[name] = units.size();
    Unit &unit = units.emplace_back(Unit{{node}, {first}});
    if (isOpen)
      llvm::append_range(unit.options, listOptions(node, first, leeway, state));
    double weights = countWeights(node);
    for (Option &option : unit.options)
      option.own.bytes = weights * option.weightBits / 8;
  }
}

Expected<Estimates> Estimates::of(const QuantizeState &state,
                                  QuantizeState &start, double noise,
                                  const SeenShapes &seen,
                                  const Leeway &leeway) {
  QO_ASSIGN(llvm::StringSet<> overridden, findOverriddenNames(state));
  std::vector<RoundingSite> sites = listRoundings(start);
  Estimates estimates;
  if (leeway.choosesBlocks) {
    estimates.units = listBlockUnits(state, start, overridden, seen, leeway);
    for (auto [index, unit] : llvm::enumerate(estimates.units))
      for (Operation *node : unit.nodes)
        estimates.unitOf[getResultName(node)] = index;
  } else {
    estimates.addUnits(state, start, sites, overridden, leeway);
    for (Link &link :
         estimateTimes(estimates.units, state, start, seen, leeway))
      estimates.links[estimates.addLink(link.name, link.units)].time =
          link.time;
  }

  Mix configured(estimates.units.size());
  estimates.learn(configured, sites, noise);
  Totals sum = estimates.sum(configured);
  estimates.fixed.time = leeway.mindsSpeed ? 0 : 1;
  estimates.fixed.bytes = countGoalBytes(start.getNetwork()) - sum.bytes;
  return estimates;
}

size_t Estimates::addLink(StringRef name, ArrayRef<size_t> members) {
  for (size_t unit : members)
    units[unit].links.push_back(links.size());
  links.push_back({name.str(), SmallVector<size_t, 2>(members)});
  return links.size() - 1;
}

SmallVector<size_t, 2> Estimates::findUnits(const RoundingSite &site) const {
  llvm::SmallSetVector<size_t, 2> members;
  for (const std::string &name : site.nodes)
    if (auto found = unitOf.find(name); found != unitOf.end())
      members.insert(found->second);
  return members.takeVector();
}

//===----------------------------------------------------------------------===//
// Predicting
//===----------------------------------------------------------------------===//

size_t Estimates::countNarrow(const Mix &mix, const Link &link) const {
  return llvm::count_if(link.units,
                        [&](size_t unit) { return get(mix, unit).isNarrow; });
}

Totals Estimates::sum(const Mix &mix) const {
  Totals totals = fixed;
  for (size_t unit : llvm::seq(units.size()))
    totals.add(get(mix, unit).own);
  for (const Link &link : links)
    totals.add(link.getTotals(countNarrow(mix, link)));
  return totals;
}

Totals Estimates::predict(const Mix &mix) const {
  if (tried.empty())
    return sum(mix);
  const auto &nearest =
      *std::ranges::min_element(tried, {}, [&](const auto &entry) {
        return std::inner_product(mix.begin(), mix.end(), entry.mix.begin(),
                                  size_t(0), std::plus(), std::not_equal_to());
      });
  return sum(mix).add(nearest.error);
}

//===----------------------------------------------------------------------===//
// Learning
//===----------------------------------------------------------------------===//

void Estimates::updateNoises() {
  for (Unit &unit : units) {
    std::string name = getResultName(unit.nodes.front());
    for (Option &option : unit.options) {
      if (option.inputShare > 0) {
        option.inputNoise = 0;
        // A dynamic layer does not round its result.
        for (size_t link : unit.links)
          if (option.kind != PlacementKind::Dynamic || links[link].name != name)
            option.inputNoise += option.inputShare * links[link].noise /
                                 static_cast<double>(links[link].units.size());
      }
      option.own.noise = option.weightNoise + option.inputNoise;
    }
  }
}

/// Whether two options that are not narrow round their inputs alike.
static bool isLike(const Option &a, const Option &b) {
  return !a.isNarrow && !b.isNarrow && a.kind == b.kind &&
         a.weightShare == b.weightShare;
}

/// The input noise of dynamic layers is a guess until they are blamed. So it
/// absorbs the difference from the real `noise` first, within plausible bounds.
void Estimates::fitGuesses(const Mix &mix, double noise) {
  constexpr double kLeastShare = 0.01;
  SmallVector<Option *> guessed;
  double guessedNoise = 0;
  for (auto [unit, index] : llvm::zip_equal(units, mix))
    if (Option &option = unit.options[index];
        option.kind == PlacementKind::Dynamic && option.inputShare > 0) {
      guessed.push_back(&option);
      guessedNoise += option.inputNoise;
    }
  if (!(guessedNoise > 0))
    return;
  double factor = 1 + (noise - sum(mix).noise) / guessedNoise;
  for (Option *option : guessed)
    option->inputShare =
        std::clamp(option->inputShare * factor, kLeastShare, 1.0);
  updateNoises();
}

void Estimates::learn(const Mix &mix, ArrayRef<RoundingSite> sites,
                      double noise) {
  std::map<size_t, double> ofWeights, ofInputs, ofLinks;
  fixed.noise = 0;
  for (const RoundingSite &site : sites) {
    double amount = site.effect * noise;
    SmallVector<size_t, 2> members = findUnits(site);
    if (members.empty()) {
      fixed.noise += amount;
    } else if (site.isWeights) {
      ofWeights[members.front()] += amount;
    } else if (llvm::any_of(members, [&](size_t unit) {
                 return get(mix, unit).isNarrow;
               })) {
      // A float reader of a rounded tensor has no say in its rounding.
      llvm::erase_if(members, [&](size_t unit) {
        return !units[unit].options.front().isNarrow;
      });
      auto [entry, isNew] = roundingOf.try_emplace(site.name, links.size());
      if (isNew)
        addLink(site.name, members);
      ofLinks[entry->second] += amount;
    } else {
      for (size_t unit : members)
        ofInputs[unit] += amount / static_cast<double>(members.size());
    }
  }
  for (auto [link, amount] : ofLinks)
    links[link].noise = amount;
  for (auto [unit, amount] : ofInputs)
    for (Option &option : units[unit].options)
      if (isLike(option, get(mix, unit)))
        std::tie(option.inputNoise, option.inputShare) = std::pair(amount, 0);
  for (auto [unit, amount] : ofWeights) {
    unsigned bits = get(mix, unit).weightBits;
    double whole = amount / get(mix, unit).weightShare;
    // The faint noise of wide weights says little about narrow ones.
    for (Option &option : units[unit].options)
      if (option.weightBits >= bits || bits <= 8)
        option.weightNoise =
            option.weightShare * shiftNoise(whole, bits, option.weightBits);
  }
  updateNoises();
  for (const Tried &other : tried)
    if (other.mix != mix)
      fitGuesses(other.mix, other.noise);
}

void Estimates::correct(const Mix &mix, const Totals &totals) {
  Totals predicted = sum(mix);
  std::erase_if(tried, [&](const auto &entry) { return entry.mix == mix; });
  tried.push_back(
      {mix,
       totals.noise,
       {0, totals.time - predicted.time, totals.bytes - predicted.bytes}});
  fitGuesses(mix, totals.noise);
  predicted = sum(mix);
  if (!(predicted.noise > 0))
    return;
  // Only the roundings that were there can be to blame for the difference.
  double factor = totals.noise / predicted.noise;
  fixed.noise *= factor;
  for (Link &link : links)
    link.noise *= countNarrow(mix, link) > 0 ? factor : 1;
  for (auto [index, unit] : llvm::enumerate(units)) {
    Option chosen = get(mix, index);
    for (Option &option : unit.options) {
      option.weightNoise *= option.weightBits == chosen.weightBits &&
                                    option.weightShare == chosen.weightShare
                                ? factor
                                : 1;
      if (isLike(option, chosen)) {
        option.inputNoise *= factor;
        option.inputShare *= factor;
      }
    }
  }
  updateNoises();
}

//===----------------------------------------------------------------------===//
// Mixes and precisions
//===----------------------------------------------------------------------===//

void Estimates::scaleIntegerTimes(double factor) {
  for (Unit &unit : units)
    for (Option &option : unit.options)
      option.own.time *= option.usesIntegers() ? factor : 1;
  for (Link &link : links)
    link.time *= factor;
  tried.clear();
}

void Estimates::dropNarrowerWeights() {
  for (Unit &unit : units)
    for (Option &option : unit.options)
      if (option.weightBits < std::min(unit.options.front().weightBits, 8U))
        option = unit.options.front();
}

/// An op without weights stays in float by itself if its inputs do.
bool Estimates::readsRounded(const Mix &mix, Operation *node) const {
  return llvm::any_of(node->getOperands(), [&](Value operand) {
    auto found = unitOf.find(getTensorName(getOrigin(operand)));
    return found != unitOf.end()
               ? get(mix, found->second).kind == PlacementKind::Quantized
               : isGiven(operand);
  });
}

static bool isLayer(const Unit &unit) {
  return unit.options.front().weightBits != 0 ||
         isa<WeightedOpInterface>(unit.nodes.front());
}

Precisions Estimates::getPrecisions(const Mix &mix) const {
  Precisions precisions;
  for (auto [index, unit] : llvm::enumerate(units))
    for (Operation *node : unit.nodes) {
      const Option &option = get(mix, index);
      bool isImplied = option.kind == PlacementKind::Float && !isLayer(unit) &&
                       option.precision && !readsRounded(mix, node);
      if (option.precision && !isImplied)
        precisions[getResultName(node)] = option.precision;
    }
  return precisions;
}

Mix Estimates::findMix(const Precisions &precisions) const {
  Mix mix(units.size());
  for (auto [at, unit] : llvm::enumerate(units)) {
    auto found = precisions.find(getResultName(unit.nodes.front()));
    for (auto [index, option] : llvm::enumerate(unit.options))
      if (found != precisions.end()
              ? option.precision == found->second
              : option.precision && option.kind == PlacementKind::Float &&
                    !isLayer(unit) && !readsRounded(mix, unit.nodes.front()))
        mix[at] = static_cast<uint8_t>(index);
  }
  return mix;
}

Mix Estimates::remove(const RoundingSite &site, Mix mix) const {
  for (size_t unit : findUnits(site)) {
    const Option &now = get(mix, unit);
    std::optional<std::tuple<double, double, size_t>> best;
    for (auto [index, option] : llvm::enumerate(units[unit].options)) {
      bool helps = site.isWeights
                       ? option.weightBits >= std::max(2 * now.weightBits, 8U)
                       : !option.isNarrow &&
                             option.kind != PlacementKind::Dynamic &&
                             option.weightBits >= now.weightBits;
      std::tuple cost{option.own.time, option.own.bytes, index};
      if (helps && (!best || cost < *best))
        best = cost;
    }
    if (best)
      mix[unit] = static_cast<uint8_t>(std::get<2>(*best));
  }
  return mix;
}
