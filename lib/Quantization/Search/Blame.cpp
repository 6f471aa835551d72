//===- Blame.cpp - What each rounding does to the outputs -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Search/Blame.h"

#include "Analysis/Costs.h"
#include "State/Parts.h"
#include "State/Threads.h"
#include "quantopt/Interpreter/Interpreter.h"
#include "quantopt/Kernels/ErrorProducts.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Support/Parallel.h"
#include "quantopt/Support/StridedLoop.h"
#include <cmath>
#include <random>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

// 1. Each part of the outputs gets random signs, which its measure weighs. The
//    squared product of such a direction with a change of the outputs is on
//    average the error that the judge would find.
// 2. A backward pass through the float network carries the directions to every
//    tensor, and along the states of a stream to its earlier steps.
// 3. The product of a rounding's real error with the gradient there tells how
//    far that rounding alone moves the outputs along the direction. Its square
//    is the effect. So clipping counts, and so do errors that add up in step.
// 4. That holds only for small errors, so the effects are fitted to the error
//    that the quantized network really has.

static constexpr size_t kMostSamples = 8;
static constexpr size_t kLeastDirections = 2;

/// Each start has directions of its own, so many starts need few. The steps of
/// a stream depend on each other, and count as one start.
static size_t countDirections(size_t numStarts) {
  return std::clamp(llvm::divideCeil(kLeastDirections * kMostSamples,
                                     std::max<size_t>(numStarts, 1)),
                    kLeastDirections, 2 * kLeastDirections);
}

static double sumOver(ArrayRef<RoundingSite> sites,
                      double RoundingSite::*field) {
  return llvm::sum_of(llvm::map_range(sites, std::mem_fn(field)));
}

/// A changed shape shows that a decision has changed, such as the length of a
/// sound. The sites that no gradient reaches then share an effect of 1.
static void blameUnreached(MutableArrayRef<RoundingSite> sites) {
  double local = 0;
  for (const RoundingSite &site : sites)
    local += site.effect == 0 ? site.localNoise : 0;
  for (RoundingSite &site : sites)
    if (site.effect == 0 && local > 0)
      site.effect = site.localNoise / local;
}

/// Turns effects in units of the real error into shares of it.
static void fitEffects(MutableArrayRef<RoundingSite> sites) {
  // No gradient passes through a decision, such as a comparison. If the effects
  // explain less than this, the local noise stands in for the rest.
  constexpr double kLeastExplained = 0.25;
  double lacking = kLeastExplained - sumOver(sites, &RoundingSite::effect);
  if (double local = sumOver(sites, &RoundingSite::localNoise);
      lacking > 0 && local > 0)
    for (RoundingSite &site : sites)
      site.effect += lacking * site.localNoise / local;

  // Large errors saturate, while small ones are right. So an excess comes off
  // the large effects: each becomes `effect / (1 + bend * effect)`. The bend is
  // found by Newton's method.
  constexpr int kRounds = 128;
  for ([[maybe_unused]] int round : llvm::seq(kRounds)) {
    double excess = sumOver(sites, &RoundingSite::effect) - 1;
    if (excess <= 0)
      break;
    double slope = 0;
    for (const RoundingSite &site : sites)
      slope += site.effect * site.effect;
    for (RoundingSite &site : sites)
      site.effect /= 1 + excess / slope * site.effect;
  }
  double total = sumOver(sites, &RoundingSite::effect);
  for (RoundingSite &site : sites)
    site.effect = total > 0 ? site.effect / total : 0;
}

namespace {

/// The sums of the squared products of one site's errors with the gradients.
struct Squares {
  /// The channels' products are squared either after or before they are added.
  double together = 0, apart = 0;

  /// The first sum is right on average, but varies much over few `draws`. The
  /// second is steady, but misses errors that the channels have in common. So
  /// the first counts only as far as chance cannot explain their ratio.
  double estimate(size_t draws) const {
    // Chance alone gives more evidence than this once in a hundred times.
    constexpr double kChance = 7;
    if (together == 0 || apart == 0)
      return together;
    double ratio = together / apart;
    double evidence =
        static_cast<double>(draws) * (ratio - 1 - std::log(ratio));
    return apart * std::pow(ratio, 1 - kChance / std::max(evidence, kChance));
  }
};

/// The products of one site's errors with the gradients, for each direction and
/// each channel. The axis that is last in memory counts as the channels.
class Products {
public:
  void add(const Tensor &exact, const Tensor &rounded,
           const Gradient &gradient) {
    Layout layout = exact.getDesc().layout;
    auto arrange = [&](const Tensor &each) { return each.convertTo(layout); };
    addErrorProducts(exact, arrange(rounded),
                     llvm::map_to_vector(gradient, arrange), sums);
  }

  Squares square() const {
    Squares squares;
    for (const std::vector<float> &channels : sums) {
      double total = 0;
      for (double sum : channels)
        if (std::isfinite(sum)) {
          squares.apart += sum * sum;
          total += sum;
        }
      squares.together += total * total;
    }
    return squares;
  }

private:
  std::vector<std::vector<float>> sums;
};

class Blame {
public:
  Blame(QuantizeState &state, const Judge &judge, Scenario examples)
      : state(state), judge(judge), examples(std::move(examples)),
        floats(judge.cut(*state.getReference())), simulation(*floats, state),
        program(floats->front(), cache),
        budget(state.getConfig().memoryBudget << 20),
        keepsWeights(3 * countBytes(*floats) <= static_cast<double>(budget)) {
    if (this->examples.sequels.empty() || !keepsWeights)
      cache.forbidRepacking();
  }

  Expected<std::vector<RoundingSite>> run(const Judgement &judgement) {
    std::vector<RoundingSite> &sites = simulation.sites;
    if (sites.empty() || examples.reference.empty())
      return sites;
    QO_TRY(weighParts(judgement));
    RunOptions options{getNumThreads(state), "Finding the layers at fault",
                       Host::get(*floats->getContext()).progress};
    std::vector<std::vector<Squares>> effects(examples.starts->size());
    budget /= 2 * getNumWorkers(options.threads, effects.size());
    QO_TRY(forEachSample(
        *examples.starts, options,
        [&](size_t index, const Sample &start, const RunInfo &info) -> Error {
          ThreadShare share(info.threads);
          QO_ASSIGN(effects[index], measure(index, start));
          return Error::success();
        }));
    for (auto [index, site] : llvm::enumerate(sites)) {
      Squares sum;
      for (const std::vector<Squares> &each : effects) {
        sum.together += each[index].together;
        sum.apart += each[index].apart;
      }
      site.effect = sum.estimate(numDirections * effects.size()) /
                    static_cast<double>(numDirections);
    }
    if (changesShape)
      blameUnreached(sites);
    fitEffects(sites);
    return std::move(sites);
  }

private:
  /// The worst parts count most, whatever the units of their errors. The
  /// quantized network's weighted errors sum to 1.
  Error weighParts(const Judgement &judgement) {
    constexpr double kRuin = 10;
    for (const Finding &finding : judgement.findings)
      if (finding.use == examples.use) {
        double noise = std::min(std::pow(10, -finding.score / 10), kRuin);
        weights[finding.part] = std::min(noise, 1.0) * noise;
      }
    double sum = llvm::sum_of(llvm::make_second_range(weights));
    NodeCache ownCache;
    QO_ASSIGN(Readings readings,
              judge.read(*judge.cut(state.getNetwork()), ownCache, examples));
    for (auto &[part, weight] : weights) {
      std::vector<Tally> tallies;
      for (auto [ours, theirs] :
           llvm::zip_equal(readings, examples.reference)) {
        changesShape |= ours[part].shape != theirs[part].shape;
        tallies.push_back(
            judge.getParts()[part].measure->compare(ours[part], theirs[part]));
      }
      // A part that has become NaN has lost all its power.
      Tally total = Tally::sum(tallies);
      double error =
          std::isfinite(total.error) ? total.error : std::max(total.power, 1.0);
      weight = error > 0 && sum > 0 ? weight / sum / error : 0;
    }
    return Error::success();
  }

  /// Returns a tensor like `whole` that is zero outside of `part`.
  Tensor drawDirection(const OutputPart &part, const Tensor &whole,
                       double weight, std::mt19937_64 &engine) const {
    Tensor values = part.cutFrom(whole);
    Tensor signs(values.getDesc());
    uint64_t bits = 0;
    for (auto [at, sign] : llvm::enumerate(signs.getValues<float>())) {
      bits = at % 64 == 0 ? engine() : bits >> 1;
      sign = static_cast<float>(bits & 1) * 2 - 1;
    }
    part.measure->weigh(values, signs.getValues<float>());
    auto factor = static_cast<float>(std::sqrt(weight));
    for (float &sign : signs.getValues<float>())
      sign = std::isfinite(sign) ? sign * factor : 0;
    if (values.getShape() == whole.getShape())
      return signs;
    Tensor direction(whole.getDesc());
    llvm::fill(direction.getValues<float>(), 0.0F);
    Shape strides = whole.getDesc().getStrides();
    StridedCopy(signs.getShape(), ElementType::F32,
                {signs.getDesc().getStrides()},
                {strides, part.begin * strides[part.axis]})
        .run(signs, direction);
    return direction;
  }

  Gradients drawDirections(ArrayRef<Tensor> results,
                           std::mt19937_64 &engine) const {
    Gradients gradients(results.size());
    for (auto [index, weight] : weights) {
      const OutputPart &part = judge.getParts()[index];
      Tensor whole = results[part.tap]
                         .convertTo(ElementType::F32)
                         .convertTo(Layout::RowMajor);
      Gradient own(numDirections);
      for (Tensor &direction : own)
        direction = drawDirection(part, whole, weight, engine);
      addGradient(gradients[part.tap], own);
    }
    return gradients;
  }

  /// Returns the inputs of each step from the start `index` on.
  Expected<std::vector<Sample>> listSteps(size_t index, const Sample &start) {
    std::vector<Sample> steps{start};
    if (examples.sequels.empty())
      return steps;
    Executor executor(program);
    for (Sample next : examples.sequels[index]) {
      QO_ASSIGN(Results results, executor.run(steps.back(), {}));
      carryStates(judge.getLinks(),
                  ArrayRef(results).take_back(judge.getLinks().size()),
                  steps.back(), next);
      steps.push_back(std::move(next));
    }
    return steps;
  }

  /// Returns the effect of each site on the runs from one start.
  Expected<std::vector<Squares>> measure(size_t index, const Sample &start) {
    std::vector<Products> products(simulation.sites.size());
    auto visit = [&](const NodeRun &run) {
      return simulation.forEachError(run, keepsWeights ? &cache : nullptr,
                                     [&](size_t site, const auto &...tensors) {
                                       products[site].add(tensors...);
                                     });
    };
    BackwardPass pass(cache, budget, visit);
    std::mt19937_64 engine(index);
    ArrayRef<StateLink> links = judge.getLinks();
    Gradients later(start.size());
    QO_ASSIGN(std::vector<Sample> steps, listSteps(index, start));
    for (const Sample &step : llvm::reverse(steps)) {
      auto seed = [&](ArrayRef<Tensor> results) {
        Gradients gradients = drawDirections(results, engine);
        // An empty state leaves its input as it was.
        for (auto [link, state, gradient] : llvm::zip_equal(
                 links, results.take_back(links.size()),
                 MutableArrayRef(gradients).take_back(links.size())))
          if (state.getNumElements() != 0)
            gradient = std::exchange(later[link.input], {});
        return gradients;
      };
      QO_ASSIGN(Gradients inputs, pass.run(floats->front(), step, seed));
      for (StateLink link : links)
        addGradient(later[link.input], inputs[link.input]);
    }
    std::vector<Squares> squares;
    for (const Products &own : products)
      squares.push_back(own.square());
    return squares;
  }

  QuantizeState &state;
  const Judge &judge;
  Scenario examples;
  OwningOpRef<func::FuncOp> floats;
  Simulation simulation;
  NodeCache cache;
  Program program;
  /// Each worker may keep this many bytes of tensors.
  size_t budget;
  /// Whether there is room for the rounded weights beside the float ones.
  bool keepsWeights;
  size_t numDirections = keepsWeights ? countDirections(examples.starts->size())
                                      : kLeastDirections;
  /// Whether an output of the quantized network has another shape.
  bool changesShape = false;
  /// Maps each part to the weight of one unit of its error.
  std::map<size_t, double> weights;
};

} // namespace

std::vector<RoundingSite> quantopt::listRoundings(QuantizeState &state) {
  OwningOpRef<func::FuncOp> floats = state.getReference()->clone();
  std::vector<RoundingSite> sites = Simulation(*floats, state).sites;
  fitEffects(sites);
  return sites;
}

Expected<std::vector<RoundingSite>>
quantopt::blameRoundings(QuantizeState &state, const Judge &judge,
                         const Judgement &judgement) {
  // A small model gets the samples that a second or two allow, and a large one
  // a share of those that calibration had.
  constexpr double kFreeMultiplyAdds = 7e9;
  constexpr size_t kCalibratedPerBlamed = 48, kLeastSamples = 2;
  const auto &witnesses = state.getParts().evidence.witnesses;
  double work = std::max(
      llvm::sum_of(llvm::make_second_range(judge.getMultiplyAdds())), 1.0);
  // An odd sample would leave a core idle.
  size_t numSamples = std::max<size_t>(
      static_cast<size_t>(kFreeMultiplyAdds / work),
      witnesses ? llvm::alignTo(witnesses->numSamples / kCalibratedPerBlamed, 2)
                : 0);
  return blameOnSamples(state, judge, judgement,
                        std::clamp(numSamples, kLeastSamples, kMostSamples));
}

Expected<std::vector<RoundingSite>>
quantopt::blameOnSamples(QuantizeState &state, const Judge &judge,
                         const Judgement &judgement, size_t numSamples) {
  QO_ASSIGN(Scenario examples, judge.pickExamples(judgement, numSamples));
  return Blame(state, judge, std::move(examples)).run(judgement);
}
