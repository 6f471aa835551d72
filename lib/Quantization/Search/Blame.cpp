//===- Blame.cpp - What each rounding does to the outputs -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Search/Blame.h"

#include "Analysis/Costs.h"
#include "State/Parts.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Support/Memory.h"
#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

// Two runs that round alike up to one site, and of which one goes on rounding
// up to another, differ by just what the sites between do to the outputs. So
// the stretch that does most is halved, again and again. Where the probes run
// out, the sites of a stretch share its effect by their local noise.

/// A stretch with less of the whole is not worth a probe.
static constexpr double kNegligible = 0.004;

namespace {

class Bisection {
public:
  Bisection(QuantizeState &state, const Judge &judge,
            const Judgement &judgement, Scenario examples)
      : judge(judge), examples(std::move(examples)),
        floats(judge.cut(*state.getReference())), simulation(*floats, state),
        progress(Host::get(*floats->getContext()).progress),
        keepsWeights(
            3 * countBytes(*floats) <=
            static_cast<double>(state.getConfig().memoryBudget << 20)) {
    if (!keepsWeights && this->examples.reference.size() == 1)
      cache.forbidRepacking();
    // The worst parts count most.
    constexpr double kRuin = 10;
    for (const Finding &finding : judgement.findings)
      if (finding.use == this->examples.use) {
        double noise = std::min(std::pow(10, -finding.score / 10), kRuin);
        weights[finding.part] = std::min(noise, 1.0) * noise;
      }
  }

  Expected<std::vector<RoundingSite>> run(size_t numProbes) {
    std::vector<RoundingSite> &sites = simulation.sites;
    if (sites.empty() || examples.reference.empty())
      return sites;
    readings[0] = examples.reference;
    QO_TRY(probe(sites.size()));
    for (size_t part : llvm::make_first_range(weights))
      totals[part] = measureError(part, 0, sites.size());
    stretches.push_back(measure(0, sites.size()));
    for (size_t done = 1; done < numProbes; ++done) {
      if (progress)
        progress(kActivity, done, numProbes);
      Stretch &worst =
          *std::ranges::max_element(stretches, {}, [](const Stretch &each) {
            return each.end - each.first > 1 ? each.noise : -1;
          });
      if (worst.end - worst.first == 1 ||
          worst.noise <= kNegligible * getTotal())
        break;
      auto [first, end, noise] = worst;
      size_t middle = (first + end) / 2;
      QO_TRY(probe(middle));
      worst = measure(first, middle);
      stretches.push_back(measure(middle, end));
    }
    if (progress)
      progress(kActivity, numProbes, numProbes);
    spreadEffects();
    return std::move(sites);
  }

private:
  static constexpr StringRef kActivity = "Finding the layers at fault";

  struct Stretch {
    size_t first, end;
    double noise;
  };

  Error probe(size_t count) {
    simulation.switchOnFirst(count);
    floats->walk([&](Operation *op) {
      if (isa<NestingOpInterface>(op) || !keepsWeights)
        cache.forget(op);
    });
    if (!keepsWeights)
      trimHeap();
    QO_ASSIGN(readings[count], judge.read(*floats, cache, examples));
    for (std::vector<Reading> &run : readings[count])
      for (auto [part, reading] : llvm::enumerate(run))
        if (!weights.contains(part))
          reading = {};
    return Error::success();
  }

  double measureError(size_t part, size_t first, size_t end) const {
    double error = 0;
    for (auto [after, before] :
         llvm::zip_equal(readings.at(end), readings.at(first)))
      error += judge.getParts()[part]
                   .measure->compare(after[part], before[part])
                   .error;
    return error;
  }

  Stretch measure(size_t first, size_t end) const {
    double noise = 0;
    for (auto [part, weight] : weights) {
      double error = measureError(part, first, end);
      // The stretch that makes a NaN takes all the blame for it.
      if (!std::isfinite(error))
        noise += weight;
      else if (error > 0 && totals.at(part) > 0)
        noise += weight * error / totals.at(part);
    }
    return {first, end, noise};
  }

  double getTotal() const {
    return llvm::sum_of(
        llvm::map_range(stretches, std::mem_fn(&Stretch::noise)));
  }

  void spreadEffects() {
    double total = getTotal();
    auto getShare = [](const RoundingSite &site) {
      return site.localNoise + 1e-12;
    };
    for (auto [first, end, noise] : stretches) {
      auto some = MutableArrayRef(simulation.sites).slice(first, end - first);
      double local = llvm::sum_of(llvm::map_range(some, getShare));
      for (RoundingSite &site : some)
        site.effect = total > 0 ? noise / total * getShare(site) / local : 0;
    }
  }

  const Judge &judge;
  Scenario examples;
  OwningOpRef<func::FuncOp> floats;
  Simulation simulation;
  const ProgressCallback &progress;
  /// Whether there is room for the packed weights, both exact and rounded,
  /// beside the float ones.
  bool keepsWeights;
  NodeCache cache;
  /// How much each part matters, and its error with all sites on.
  std::map<size_t, double> weights, totals;
  /// By the number of sites that were on.
  std::map<size_t, Readings> readings;
  std::vector<Stretch> stretches;
};

} // namespace

std::vector<RoundingSite> quantopt::listRoundings(QuantizeState &state) {
  OwningOpRef<func::FuncOp> floats = state.getReference()->clone();
  std::vector<RoundingSite> sites = Simulation(*floats, state).sites;
  double total = llvm::sum_of(
      llvm::map_range(sites, std::mem_fn(&RoundingSite::localNoise)));
  for (RoundingSite &site : sites)
    site.effect = total > 0 ? site.localNoise / total : 0;
  return sites;
}

Expected<std::vector<RoundingSite>>
quantopt::blameRoundings(QuantizeState &state, const Judge &judge,
                         const Judgement &judgement, size_t numProbes) {
  // A small model gets the runs that a few seconds allow, and a large one a
  // share of those that calibration had.
  constexpr double kFreeMultiplyAdds = 2e11;
  constexpr double kProbesPerCalibration = 48;
  constexpr size_t kLeastProbes = 12;
  constexpr size_t kLeastSamples = 2, kMostSamples = 8;
  const auto &witnesses = state.getParts().evidence.witnesses;
  double work = std::max(
      llvm::sum_of(llvm::make_second_range(judge.getMultiplyAdds())), 1.0);
  auto runs = static_cast<size_t>(std::max(
      kFreeMultiplyAdds / work,
      witnesses ? static_cast<double>(witnesses->numSamples * numProbes) /
                      kProbesPerCalibration
                : 0));
  size_t numSamples = std::min({std::max(runs / numProbes, kLeastSamples),
                                judgement.numSamples, kMostSamples});
  return blameOnSamples(
      state, judge, judgement, numSamples,
      std::min(std::max(runs / std::max<size_t>(numSamples, 1), kLeastProbes),
               numProbes));
}

Expected<std::vector<RoundingSite>>
quantopt::blameOnSamples(QuantizeState &state, const Judge &judge,
                         const Judgement &judgement, size_t numSamples,
                         size_t numProbes) {
  QO_ASSIGN(Scenario examples, judge.pickExamples(judgement, numSamples));
  return Bisection(state, judge, judgement, std::move(examples)).run(numProbes);
}
