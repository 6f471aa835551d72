//===- Solver.cpp - The best mix by the estimates -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// 1. Given prices for noise, time and bytes, each unit has one best narrow
//    option and one best other. Only the links couple the units, and each costs
//    something if any of its units is narrow, or if they differ. So the best
//    choice of sides is a minimum cut, which is exact on any graph.
// 2. Raising the price of noise traces the curve from the fastest mix to the
//    most accurate. The price of bytes is raised as far as a size demands.
// 3. Prices find only the corners of that curve. So the best corner is improved
//    by changing one unit at a time.
//
//===----------------------------------------------------------------------===//

#include "Planner/Solver.h"

#include "Planner/MinCut.h"
#include <cmath>

using namespace mlir;
using namespace quantopt;

static double getCost(const Totals &totals, const Totals &price) {
  return totals.noise * price.noise + totals.time * price.time +
         totals.bytes * price.bytes;
}

Mix quantopt::solve(const Estimates &estimates, const Totals &price) {
  // The narrow units end up on the source's side.
  MinCut graph;
  std::vector<std::array<uint8_t, 2>> bests;
  std::vector<size_t> vertices;
  for (const Unit &unit : estimates.units) {
    std::array<double, 2> least{HUGE_VAL, HUGE_VAL};
    std::array<uint8_t, 2> &best = bests.emplace_back();
    for (auto [index, option] : llvm::enumerate(unit.options))
      if (double cost = getCost(option.own, price);
          cost < least[option.isNarrow]) {
        least[option.isNarrow] = cost;
        best[option.isNarrow] = static_cast<uint8_t>(index);
      }
    size_t vertex = vertices.emplace_back(graph.addVertex());
    if (least[true] > least[false])
      graph.addEdge(vertex, MinCut::kSink, least[true] - least[false]);
    else
      graph.addEdge(MinCut::kSource, vertex, least[false] - least[true]);
  }
  for (const Link &link : estimates.links) {
    // The crossing is charged once if any unit is narrow, and once if any is
    // not. So every mix pays it once, and a mix whose units differ pays it
    // twice.
    double crossing = link.time * price.time;
    size_t anyNarrow = graph.addVertex();
    size_t allNarrow = graph.addVertex();
    graph.addEdge(anyNarrow, MinCut::kSink,
                  link.noise * price.noise + crossing);
    graph.addEdge(MinCut::kSource, allNarrow, crossing);
    for (size_t unit : link.units) {
      graph.addEdge(vertices[unit], anyNarrow, HUGE_VAL);
      if (crossing > 0)
        graph.addEdge(allNarrow, vertices[unit], HUGE_VAL);
    }
  }
  std::vector<bool> sides = graph.solve();
  Mix mix;
  for (auto [best, vertex] : llvm::zip_equal(bests, vertices))
    mix.push_back(best[sides[vertex]]);
  return mix;
}

namespace {
class Chooser {
public:
  Chooser(const Estimates &estimates, const Objective &objective,
          double ceiling)
      : estimates(estimates), objective(objective),
        leastNoise(Totals::toNoise(ceiling)), best(estimates.units.size()),
        bestTotals(estimates.predict(best)) {}

  Mix run() {
    traceCurve();
    constexpr int kMaxSweeps = 6;
    for (int sweep = 0; sweep < kMaxSweeps && polish();)
      ++sweep;
    return best;
  }

private:
  double rate(Totals totals) const {
    totals.noise = std::max(totals.noise, leastNoise);
    return objective.rate(totals);
  }

  Totals consider(const Totals &price) {
    Mix mix = solve(estimates, price);
    Totals totals = estimates.predict(mix);
    if (rate(totals) > rate(bestTotals))
      std::tie(best, bestTotals) = std::pair(std::move(mix), totals);
    return totals;
  }

  /// Finds the least price of bytes at which the mix fits.
  Totals considerFitting(Totals price) {
    constexpr int kSteps = 14;
    constexpr double kWidestFactor = 1e9;
    Totals totals = consider(price);
    double low = price.bytes;
    double high = low * kWidestFactor;
    for (int step = objective.fits(totals) ? kSteps : 0; step < kSteps;
         ++step) {
      price.bytes = std::sqrt(low * high);
      totals = consider(price);
      (objective.fits(totals) ? high : low) = price.bytes;
    }
    return totals;
  }

  void traceCurve() {
    // At the first price, all the configured plan's noise is worth almost no
    // time.
    constexpr double kFirstPrice = 1e-5, kLastPrice = 1e12;
    double step = objective.mostBytes && !objective.trustsEstimates ? 4 : 1.4;
    double noise = std::max(bestTotals.noise, Totals::toNoise(HUGE_VAL));
    Totals price{kFirstPrice / noise, 1 / std::max(bestTotals.time, 1e-9),
                 objective.getBytePrice()};
    for (; price.noise * noise < kLastPrice; price.noise *= step)
      if (considerFitting(price).noise <= leastNoise && !objective.mostBytes)
        break;
  }

  Totals getTotalsWith(size_t unit, size_t index) const {
    const Option &now = estimates.get(best, unit);
    const Option &next = estimates.units[unit].options[index];
    Totals totals = bestTotals;
    totals.add(next.own).add(now.own, -1);
    if (now.isNarrow == next.isNarrow)
      return totals;
    for (size_t at : estimates.units[unit].links) {
      const Link &link = estimates.links[at];
      size_t count = numNarrow[at];
      totals.add(link.getTotals(next.isNarrow ? count + 1 : count - 1))
          .add(link.getTotals(count), -1);
    }
    return totals;
  }

  /// Makes the single changes that gain, the largest first.
  bool polish() {
    constexpr double kLeastGain = 1e-7;
    numNarrow.clear();
    for (const Link &link : estimates.links)
      numNarrow.push_back(estimates.countNarrow(best, link));
    std::vector<std::tuple<double, size_t, size_t>> changes;
    double rating = rate(bestTotals);
    for (auto [unit, each] : llvm::enumerate(estimates.units))
      for (size_t index : llvm::seq(each.options.size()))
        if (double gain = rate(getTotalsWith(unit, index)) - rating;
            gain > kLeastGain)
          changes.emplace_back(-gain, unit, index);
    llvm::sort(changes);
    for (auto [loss, unit, index] : changes)
      if (Totals totals = getTotalsWith(unit, index);
          rate(totals) > rate(bestTotals) + kLeastGain) {
        bool wasNarrow = estimates.get(best, unit).isNarrow;
        std::tie(best[unit], bestTotals) = std::pair(index, totals);
        for (size_t at : estimates.units[unit].links)
          numNarrow[at] += estimates.get(best, unit).isNarrow - wasNarrow;
      }
    return !changes.empty();
  }

  const Estimates &estimates;
  const Objective &objective;
  double leastNoise;
  Mix best;
  Totals bestTotals;
  /// While `polish` runs, this counts the narrow units of each link in `best`.
  std::vector<size_t> numNarrow;
};
} // namespace

Mix quantopt::chooseMix(const Estimates &estimates, const Objective &objective,
                        double ceiling) {
  return Chooser(estimates, objective, ceiling).run();
}
