//===- ChannelFactors.cpp - Choosing how far to equalize ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/ChannelFactors.h"
#include "Analysis/Roles.h"
#include "State/Threads.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Kernels/Scan.h"
#include "quantopt/Support/Parallel.h"
#include "quantopt/Support/StridedLoop.h"
#include <cmath>
#include <numeric>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

// Enlarging a small channel spares it rounding error, but shrinks the weights
// that read it, which then round worse. So each region tries a few strengths,
// and keeps the one under which the least noise reaches its readers' results.

// By how much the noise must fall for a region to change.
/// Less is within the error of the estimate.
static constexpr double kLeastGain = 1.1;
/// An adapter takes time in the runtime.
static constexpr double kLeastGainWithAdapter = 1.3;
/// On an input it also hides the input's own scale, and the estimate overfits
/// few samples there.
static constexpr double kLeastGainOnInput = 10;

/// Bias correction undoes this share of the error that an input's mean causes:
/// all but an image's borders. For matmuls, counting on any of it can cost a
/// transformer several dB.
static constexpr double kCorrectedShare = 0.9;
/// With this many values in a channel of one sample, as in a large image, a
/// peak that is `kHarmlessExcess` times higher clips only a pixel or two.
static constexpr uint64_t kManyValues = 256;
static constexpr double kHarmlessExcess = 1.5;
/// Bounds the factors of channels that are all but dead.
static constexpr float kLeastShare = 1.0F / 256;
/// The error of a weight repeats at each position, so pooling does not average
/// it away.
static constexpr double kWeightPenalty = 2;
/// Tokens are not pooled, and rounding their activations costs the outputs more
/// than its power tells.
static constexpr double kTokenWeightPenalty = 0.5;
/// Every channel of a transformer has rare peaks. Room for them all would leave
/// the few large channels to set the step.
static constexpr float kMaxTokenHeadroom = 1.5F;
/// Past this headroom, the channels of tokens are neurons that seldom fire. One
/// that the samples have left quiet may fire like any other, so all but the
/// largest few count as alike.
static constexpr float kRareFiringHeadroom = 2.8F;
static constexpr double kAlikeShare = 0.95;
/// Where one side of zero is less than this much longer, all balances are
/// alike.
static constexpr float kLopsidedRatio = 1.5F;
/// The ways to treat the short side; see `FactorSearch::measure`.
static constexpr float kBalances[] = {0, 0.5F, 1};

namespace {

struct Activation {
  SmallVector<unsigned, 0> classes;
  const TensorStatistics *statistics;
  QuantScheme scheme;
  bool holdsTokens;
};

/// A weighted op that reads a region, reduced to what the estimate needs.
struct Reader {
  Reader(WeightedOpInterface op, const Activation &input, QuantizeState &state);
  double estimateWeightNoise(ArrayRef<float> factors) const;

  FilterLayout filters;
  SmallVector<unsigned, 0> classes;
  /// The largest weight of each filter, as `[output][input in its group]`.
  std::vector<float> peaks;
  /// For each input channel, the power that its weights' errors multiply.
  std::vector<double> powers;
  /// For each input channel, the sum of its squared weights.
  std::vector<double> energies;
  /// The inputs that share a scale.
  int64_t blockSize;
  bool hasBlocks;
  double levels;
  double penalty;
  /// Makes noise relative to the power of the result.
  double weight;
};

/// Tensors whose factors depend on each other.
struct ScaledRegion {
  SmallVector<Activation, 2> activations;
  /// Those of all the activations, with repeats.
  SmallVector<unsigned, 0> classes;
  /// The weighted ops that read them, each with the index of its input.
  SmallVector<std::pair<WeightedOpInterface, unsigned>, 1> readers;

  double leastGain = kLeastGain;
  bool isRounded = false;
};

/// How the factor of a class follows from two shares: that of a tensor's range
/// which it fills, and that of a filter's range which its weights fill.
struct Strength {
  float activations;
  float weights;
};

/// A coarse grid, in which the weights never count more than the activations.
constexpr Strength kStrengths[] = {{0.25F, 0},   {0.25F, 0.25F}, {0.5F, 0},
                                   {0.5F, 0.5F}, {0.75F, 0.25F}, {0.75F, 0},
                                   {1, 0},       {0.75F, 0.5F},  {1, 0.5F}};

class FactorSearch {
public:
  FactorSearch(const ChannelClasses &classes, QuantizeState &state)
      : classes(classes), state(state), factors(classes.size(), 1),
        rangeShares(classes.size()), weightShares(classes.size()),
        sensitivities(classes.size()) {}

  void solve(const ScaledRegion &region);
  /// They are 1 outside of the regions that this has solved.
  ArrayRef<float> getFactors() const { return factors; }

private:
  void solveForBlocks(const ScaledRegion &region, ArrayRef<Reader> readers);
  void measureShares(const ScaledRegion &region, float balance);
  void measure(const Activation &activation, float balance);
  void measure(const Reader &reader);
  void apply(const ScaledRegion &region, Strength strength);
  double estimateNoise(const ScaledRegion &region,
                       ArrayRef<Reader> readers) const;

  const ChannelClasses &classes;
  QuantizeState &state;
  // All by class.
  std::vector<float> factors, rangeShares, weightShares;
  std::vector<double> sensitivities;
};

} // namespace

Reader::Reader(WeightedOpInterface op, const Activation &input,
               QuantizeState &state)
    : filters(*op.getFilterLayout()), classes(input.classes),
      peaks(filters.groups * filters.outputs * filters.inputs),
      energies(classes.size()) {
  Value result = op->getResult(0);
  const NodeConfig &config = state.getNodeConfig(result);
  double undone = op.slidesWindow() && config.refine.bias ? kCorrectedShare : 0;
  for (const ChannelStatistics &channel : input.statistics->getChannels())
    powers.push_back(channel.getMeanSquare() -
                     undone * std::pow(channel.getMean(), 2));
  Tensor weights = getConstant(op.getWeights());
  if (filters.groups == 1 && filters.taps == 1) {
    TensorDesc desc{.shape = {filters.outputs, filters.inputs}};
    StridedCopy(
        desc.shape, ElementType::F32,
        {filters.isInputMajor ? Shape{1, filters.outputs} : desc.getStrides()},
        {desc.getStrides()})
        .run(weights, Tensor::borrow(desc, peaks.data()));
    for (size_t row = 0; row < peaks.size(); row += filters.inputs)
      for (int64_t from = 0; from < filters.inputs; ++from) {
        energies[from] += peaks[row + from] * peaks[row + from];
        peaks[row + from] = std::abs(peaks[row + from]);
      }
  } else {
    filters.forEachFilter(
        weights.getData<float>(),
        [&](int64_t from, int64_t to, ArrayRef<float> taps) {
          float peak = 0;
          float energy = 0;
          for (float tap : taps) {
            peak = std::max(peak, std::abs(tap));
            energy += tap * tap;
          }
          peaks[to * filters.inputs +
                (filters.groups == 1 ? from : from % filters.inputs)] = peak;
          energies[from] += energy;
        });
  }

  hasBlocks = config.hasDynamicBlocks();
  blockSize = hasBlocks ? config.weights.blockSize : filters.inputs;
  levels = config.isSensitive
               ? HUGE_VAL
               : static_cast<double>((1 << (config.weights.bits - 1)) - 1);
  penalty = input.holdsTokens && config.weights.bits >= 8 ? kTokenWeightPenalty
                                                          : kWeightPenalty;
  const TensorStatistics *statistics = state.findStatistics(result);
  double power = statistics ? statistics->getTotal().getMeanSquare() : 0;
  // Calibration may have spared the result.
  if (hasBlocks)
    power = std::inner_product(powers.begin(), powers.end(), energies.begin(),
                               0.0) /
            static_cast<double>(filters.outputs);
  weight =
      power > 0
          ? 1 / (power * static_cast<double>(filters.groups * filters.outputs))
          : 0;
}

double Reader::estimateWeightNoise(ArrayRef<float> factors) const {
  double noise = 0;
  std::vector<float> inverses(filters.inputs);
  std::vector<double> blockPowers(llvm::divideCeil(filters.inputs, blockSize));
  for (int64_t group = 0; group < filters.groups; ++group) {
    llvm::fill(blockPowers, 0);
    for (auto [index, inverse] : llvm::enumerate(inverses)) {
      size_t channel = group * filters.inputs + index;
      inverse = 1 / factors[classes[channel]];
      blockPowers[index / blockSize] += powers[channel] / (inverse * inverse);
    }
    size_t size = filters.outputs * filters.inputs;
    std::vector<float> largest = findLargestProducts(
        ArrayRef(peaks).slice(group * size, size), inverses, blockSize);
    for (const float *peak = largest.data(), *end = peak + largest.size();
         peak != end;)
      for (double power : blockPowers) {
        double step = *peak++ / levels;
        noise += step * step * power;
      }
  }
  return noise * static_cast<double>(filters.taps) * weight;
}

/// A channel whose peak few samples come near, such as a detector of one class,
/// may peak far higher in samples that it has not seen.
static float chooseHeadroom(const TensorStatistics &statistics, size_t index) {
  const ChannelStatistics &channel = statistics.getChannels()[index];
  double harmless = channel.count >= kManyValues * statistics.getNumSamples()
                        ? kHarmlessExcess
                        : 1;
  return static_cast<float>(std::max(
      channel.range.getMagnitude() / statistics.getMeanPeak(index) / harmless,
      1.0));
}

static float findQuantile(std::vector<float> values, double share) {
  auto at = values.begin() +
            std::lround(static_cast<double>(values.size() - 1) * share);
  std::nth_element(values.begin(), at, values.end());
  return *at;
}

/// With a `balance` of 1, channels may reach as far on the short side of zero
/// as on the long one. Around a hard-swish or GELU, all of them fill the short
/// side.
void FactorSearch::measure(const Activation &activation, float balance) {
  Range whole = activation.statistics->getRange();
  for (float magnitude = whole.getMagnitude();
       float *end : {&whole.min, &whole.max})
    if (*end != 0)
      *end *= std::pow(magnitude / std::abs(*end), balance);
  std::vector<float> shares, headrooms;
  for (auto [index, channel] :
       llvm::enumerate(activation.statistics->getChannels())) {
    float &share = shares.emplace_back();
    if (channel.range.getMagnitude() == 0)
      continue;
    float headroom =
        headrooms.emplace_back(chooseHeadroom(*activation.statistics, index));
    if (activation.holdsTokens)
      headroom = std::min(headroom, kMaxTokenHeadroom);
    float seen =
        std::max(channel.range.min < 0 ? channel.range.min / whole.min : 0,
                 channel.range.max > 0 ? channel.range.max / whole.max : 0);
    share = std::min(seen * headroom, 1.0F);
  }
  bool firesRarely = activation.holdsTokens && !headrooms.empty() &&
                     findQuantile(headrooms, 0.9) > kRareFiringHeadroom;
  float least = firesRarely ? findQuantile(shares, kAlikeShare) : 0;
  for (auto [each, share] : llvm::zip_equal(activation.classes, shares))
    rangeShares[each] = std::max({rangeShares[each], share, least});
}

void FactorSearch::measureShares(const ScaledRegion &region, float balance) {
  for (unsigned each : region.classes)
    rangeShares[each] = 0;
  for (const Activation &activation : region.activations)
    measure(activation, balance);
}

void FactorSearch::measure(const Reader &reader) {
  for (auto [channelClass, energy] :
       llvm::zip_equal(reader.classes, reader.energies))
    sensitivities[channelClass] += energy * reader.weight;
  const FilterLayout &filters = reader.filters;
  std::vector<float> shares(reader.classes.size());
  std::vector<float> largest = findLargestProducts(
      reader.peaks, std::vector<float>(filters.inputs, 1), filters.inputs);
  for (int64_t output = 0; output < filters.groups * filters.outputs;
       ++output) {
    const float *peaks = &reader.peaks[output * filters.inputs];
    float *share = &shares[output / filters.outputs * filters.inputs];
    float inverse =
        1 / std::max(largest[output], std::numeric_limits<float>::min());
    for (int64_t input = 0; input < filters.inputs; ++input)
      share[input] = std::max(share[input], peaks[input] * inverse);
  }
  for (auto [channelClass, share] : llvm::zip_equal(reader.classes, shares))
    weightShares[channelClass] = std::max(weightShares[channelClass], share);
}

void FactorSearch::apply(const ScaledRegion &region, Strength strength) {
  for (unsigned each : region.classes)
    if (!classes.isPinned(each) && rangeShares[each] > 0)
      factors[each] = std::pow(std::max(weightShares[each], kLeastShare),
                               strength.weights) /
                      std::pow(std::max(rangeShares[each], kLeastShare),
                               strength.activations);
}

/// In units of a twelfth of a squared step, which both terms share.
double FactorSearch::estimateNoise(const ScaledRegion &region,
                                   ArrayRef<Reader> readers) const {
  double activationNoise = 0;
  for (const Activation &activation : region.activations) {
    Range range;
    double gain = 0;
    for (auto [each, channel] : llvm::zip_equal(
             activation.classes, activation.statistics->getChannels())) {
      range.widen({channel.range.min * factors[each],
                   channel.range.max * factors[each]});
      gain += sensitivities[each] / (factors[each] * factors[each]);
    }
    activationNoise +=
        std::pow(activation.scheme.computeQParams(range).scales[0], 2) * gain;
  }
  double weightNoise = 0;
  for (const Reader &reader : readers)
    weightNoise += reader.penalty * reader.estimateWeightNoise(factors);
  // The tensors' noises add up, but each reaches only some of the readers.
  return activationNoise / std::sqrt(region.activations.size()) + weightNoise;
}

/// Here the weights do all the harm. So a strong input shrinks, and the weights
/// that read it grow, and round more finely.
void FactorSearch::solveForBlocks(const ScaledRegion &region,
                                  ArrayRef<Reader> readers) {
  // Of the mean power. It bounds the factor of a quiet input.
  constexpr double kLeastPower = 0.05;
  auto apply = [&](double strength) {
    double noise = 0;
    for (const Reader &reader : readers) {
      double mean = llvm::sum_of(reader.powers) /
                    static_cast<double>(reader.powers.size());

      for (auto [each, power] : llvm::zip_equal(reader.classes, reader.powers))
        if (!classes.isPinned(each) && mean > 0)
          factors[each] = static_cast<float>(
              std::pow(power / mean + kLeastPower, -strength));
    }
    for (const Reader &reader : readers)
      noise += reader.estimateWeightNoise(factors);
    return noise;
  };
  double best = 0;
  double least = apply(0) / region.leastGain;
  for (double strength : {0.1, 0.175, 0.25})
    if (double noise = apply(strength); noise < least)
      std::tie(least, best) = std::tie(noise, strength);
  apply(best);
}

void FactorSearch::solve(const ScaledRegion &region) {
  if (!region.isRounded)
    return;
  // A pinned class may be in several regions.
  for (unsigned each : region.classes)
    sensitivities[each] = weightShares[each] = 0;
  std::vector<Reader> readers;
  for (auto [op, input] : region.readers)
    measure(readers.emplace_back(op, region.activations[input], state));
  // Floats read all channels alike.
  if (readers.empty())
    for (unsigned each : region.classes)
      sensitivities[each] = 1;

  if (!readers.empty() &&
      llvm::all_of(readers, std::mem_fn(&Reader::hasBlocks)))
    return solveForBlocks(region, readers);

  Strength best{0, 0};
  float bestBalance = 0;
  double least = estimateNoise(region, readers) / region.leastGain;
  bool isLopsided =
      llvm::any_of(region.activations, [](const Activation &activation) {
        Range range = activation.statistics->getRange();
        float shorter = std::min(-range.min, range.max);
        return shorter > 0 && range.getMagnitude() > kLopsidedRatio * shorter;
      });
  for (float balance : kBalances) {
    if (balance != 0 && !isLopsided)
      break;
    measureShares(region, balance);
    for (Strength strength : kStrengths) {
      apply(region, strength);
      if (double noise = estimateNoise(region, readers); noise < least)
        std::tie(least, best, bestBalance) =
            std::tuple(noise, strength, balance);
    }
  }
  measureShares(region, bestBalance);
  apply(region, best);
}

/// Factors on other tensors would only make their readers' weights worse.
static DenseSet<Value> findRoundedValues(const QuantizeState &state) {
  DenseSet<Value> rounded;
  for (Operation *node : getAllOps(state.getBody())) {
    Placement placement = state.getPlacement(node);
    if (placement.hasQuantizedResult)
      rounded.insert(node->getResult(0));
    if (!llvm::is_contained({Placement::Kind::Float,
                             Placement::Kind::WeightOnly,
                             Placement::Kind::Nested},
                            placement.kind))
      rounded.insert_range(llvm::map_range(node->getOperands(), getOrigin));
  }
  return rounded;
}

std::vector<float>
quantopt::chooseChannelFactors(const ChannelClasses &classes,
                               const DenseSet<Operation *> &adapters,
                               QuantizeState &state) {
  llvm::IntEqClasses regionOf(classes.size());
  llvm::MapVector<Value, unsigned> anyFreeClass;
  for (Value value : getNamedValues(state.getNetwork())) {
    if (!classes.canRescale(value))
      continue;
    for (unsigned each : classes.getClasses(value))
      if (!classes.isPinned(each))
        regionOf.join(anyFreeClass.try_emplace(value, each).first->second,
                      each);
  }

  llvm::MapVector<unsigned, ScaledRegion> regions;
  DenseMap<Value, unsigned> positions;
  auto getRegion = [&](Value value) -> ScaledRegion & {
    return regions[regionOf.findLeader(anyFreeClass.lookup(value))];
  };
  DenseSet<Value> rounded = findRoundedValues(state);
  for (Value value : anyFreeClass.keys()) {
    ScaledRegion &region = getRegion(value);
    region.isRounded |= rounded.contains(value);
    if (adapters.contains(value.getDefiningOp()) &&
        isa<BlockArgument>(value.getDefiningOp()->getOperand(0)))
      region.leastGain = kLeastGainOnInput;
    if (adapters.contains(value.getDefiningOp()) ||
        llvm::any_of(value.getUsers(),
                     [&](Operation *user) { return adapters.contains(user); }))
      region.leastGain = std::max(region.leastGain, kLeastGainWithAdapter);
    positions[value] = region.activations.size();
    region.activations.push_back(
        {classes.getClasses(value), state.findStatistics(value),
         state.getNodeConfig(value).getActivationScheme(),
         holdsTokens(value, *state.findStatistics(value))});
    region.classes.append(region.activations.back().classes);
  }
  for (Operation *node : getAllOps(state.getBody())) {
    auto op = dyn_cast<WeightedOpInterface>(node);
    Value input = op ? getOrigin(op.getInput()) : nullptr;
    if (positions.contains(input))
      getRegion(input).readers.emplace_back(op, positions[input]);
  }

  std::vector searches(
      getNumWorkers(getNumWeightThreads(state), regions.size()),
      FactorSearch(classes, state));
  forEachInParallel(regions.size(), searches.size(),
                    [&](size_t index, unsigned worker) {
                      searches[worker].solve(regions.begin()[index].second);
                    });
  std::vector<float> factors(classes.size(), 1);
  for (const FactorSearch &search : searches)
    std::ranges::transform(factors, search.getFactors(), factors.begin(),
                           std::multiplies());
  return factors;
}
