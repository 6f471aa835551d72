//===- Weights.cpp - Quantizing the constants of a weighted op ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Kernels/Quantize.h"
#include "quantopt/Kernels/Scan.h"
#include "quantopt/Support/Metrics.h"

#include "Weights/LayerGrid.h"
#include "Weights/Weights.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using Level = QuantScheme::Level;

bool quantopt::hasSharedScales(WeightedOpInterface op,
                               const QuantizeState &state) {
  std::optional<FilterLayout> filters = op.getFilterLayout();
  const Target::OpSupport *support =
      state.getTarget().find(op->getName().getStringRef());
  return filters && filters->sharesScales() &&
         !(filters->hasGroupPerOutput() && support &&
           support->hasScalesByGroup);
}

QuantParams quantopt::getSumParams(WeightedOpInterface op, size_t axis) {
  std::optional<FilterLayout> filters = op.getFilterLayout();
  return net::getSumParams(getQuantParams(op.getInput().getType()),
                           getQuantParams(op.getWeights().getType()),
                           filters ? filters->groups * filters->outputs : 1,
                           axis);
}

Expected<Value> quantopt::createIntegerBias(WeightedOpInterface op,
                                            OpBuilder &builder) {
  QuantParams params = getSumParams(op, 0);
  Tensor stored = quantize(getConstant(op.getBias()), params);
  if (llvm::any_of(stored.getValues<int32_t>(), [](int32_t value) {
        return value == INT32_MIN || value == INT32_MAX;
      }))
    return makeError(
        "the bias overflows 32 bits; add the node to 'float_node_list'");
  QO_ASSIGN(Type type,
            getQuantizedType(op.getContext(), params, stored.getShape()));
  return createConstant(builder, op.getBias().getLoc(), stored,
                        getNodeName(op) + ".quantized_bias", type);
}

/// Gives all channels the zero point of the whole tensor, and the scales that
/// cover their ranges with it.
static void shareZeroPoint(QuantParams &params, const GroupRanges &groups,
                           const QuantScheme &scheme) {
  Range whole;
  for (Range range : groups.ranges)
    whole.widen(range);
  int32_t zero = scheme.computeQParams(whole).zeroPoints[0];
  auto min = static_cast<int32_t>(params.type.getMin());
  auto max = static_cast<int32_t>(params.type.getMax());
  zero = std::clamp(zero, min + (whole.min < 0), max - (whole.max > 0));
  llvm::fill(params.zeroPoints, zero);
  for (auto [scale, range] : llvm::zip_equal(params.scales, groups.ranges)) {
    if (range.min < 0)
      scale = std::max(scale, range.min / static_cast<float>(min - zero));
    if (range.max > 0)
      scale = std::max(scale, range.max / static_cast<float>(max - zero));
  }
}

/// Widens scales until the bias needs at most half of the 32-bit range, which
/// leaves the rest to the products.
static void widenForBias(QuantParams &params, ArrayRef<float> bias,
                         float inputScale) {
  constexpr double kMaxBias = 1 << 30;
  for (auto [channel, value] : llvm::enumerate(bias)) {
    float &scale = params.scales[channel % params.scales.size()];
    scale = std::max(
        scale, static_cast<float>(std::abs(value) / kMaxBias / inputScale));
  }
}

std::vector<double> quantopt::boundSums(const FilterLayout &filters,
                                        const QuantizedWeights &weights,
                                        const QuantParams &input,
                                        ArrayRef<float> bias) {
  auto low = static_cast<double>(input.type.getMin() - input.zeroPoints[0]);
  auto high = static_cast<double>(input.type.getMax() - input.zeroPoints[0]);
  size_t channels = filters.groups * filters.outputs;
  size_t numScales = weights.params.scales.size();
  std::vector<double> mins(channels), maxes(channels);
  Tensor steps = weights.stored.convertTo(ElementType::F32);
  filters.forEachFilter(steps.getData<float>(), [&](int64_t, int64_t channel,
                                                    ArrayRef<float> taps) {
    for (double tap : taps) {
      tap -= weights.params.zeroPoints[channel % numScales];
      mins[channel] += std::min(tap * low, tap * high);
      maxes[channel] += std::max(tap * low, tap * high);
    }
  });
  for (auto [channel, value] : llvm::enumerate(bias)) {
    double term =
        value / (input.scales[0] * weights.params.scales[channel % numScales]);
    (term < 0 ? mins : maxes)[channel] +=
        std::copysign(std::ceil(std::abs(term)), term);
  }
  for (auto [max, min] : llvm::zip_equal(maxes, mins))
    max = std::max(max, -min);
  return maxes;
}

/// Widens scales until no sum can leave 16 bits.
static Error fitHalfAccumulator(WeightedOpInterface op, const Tensor &real,
                                ArrayRef<float> bias, const QuantParams &input,
                                const NodeConfig &config,
                                QuantizedWeights &weights) {
  std::optional<FilterLayout> filters = op.getFilterLayout();
  if (!filters)
    return makeError(
        "16-bit sums need weights of rank 2; set its 'acc_precision' "
        "to 'full'");
  std::vector<float> &scales = weights.params.scales;
  bool widened = false;
  for (bool fits = false; !fits;) {
    fits = true;
    std::vector<float> before = scales;
    for (auto [channel, bound] :
         llvm::enumerate(boundSums(*filters, weights, input, bias))) {
      if (bound <= INT16_MAX)
        continue;
      // The bound shrinks about in proportion. Small steps avoid overshooting.
      double growth = std::max(std::sqrt(bound / INT16_MAX), 1.01);
      size_t group = channel % scales.size();
      scales[group] =
          std::max(scales[group], static_cast<float>(before[group] * growth));
      fits = false;
      widened = true;
    }
    weights.params = config.finishScales(weights.params);
    quantizeInto(real, weights.params, weights.stored);
  }
  double sqnr =
      Closeness::measure(dequantize(weights.stored, weights.params), real)
          .getSqnr();
  if (widened && sqnr < config.minWeightSqnr)
    return makeError(
        "sums that fit 16 bits would leave the weights {0:f1} dB, under "
        "the {1:f1} of 'min_weight_sqnr'; set its 'acc_precision' to "
        "'full', or use fewer activation bits",
        sqnr, config.minWeightSqnr);
  return Error::success();
}

Error quantopt::checkFinite(const Tensor &tensor, StringRef what) {
  ChannelSummary summary =
      summarizeChannels(tensor.getData<float>(), {tensor.getNumElements()});
  // The sum of finite values may overflow.
  if (std::isfinite(summary.sum[0]) ||
      llvm::all_of(tensor.getValues<float>(),
                   [](float x) { return std::isfinite(x); }))
    return Error::success();
  return makeError("{0} hold NaN or infinity; repair them, or add the node to "
                   "'float_node_list'",
                   what);
}

static Expected<QuantizedWeights> quantizeWeights(WeightedOpInterface op,
                                                  const WeightContext &context,
                                                  const QuantizeState &state) {
  const QuantParams *input = context.input;
  const NodeConfig &config = state.getNodeConfig(op->getResult(0));
  Tensor real = getConstant(op.getWeights());
  Tensor bias = input && op.getBias() ? getConstant(op.getBias())
                                      : Tensor::vectorOf<float>({});
  for (const Tensor &constant : {real, bias})
    QO_TRY(checkFinite(constant, "the weights or the bias"));

  QuantScheme scheme = config.getWeightScheme();
  // Only matmuls have a kernel for blocks.
  if (config.hasDynamicBlocks())
    scheme = NodeConfig().getWeightScheme();
  if (input && !scheme.isSymmetric() &&
      !state.getTarget().multipliesAffineWeights)
    scheme.setMode(QuantScheme::Mode::Symmetric)
        .setQType({scheme.qType.bits, /*isSigned=*/true, /*isNarrow=*/true});
  std::optional<FilterLayout> filters = op.getFilterLayout();
  size_t axis = filters ? filters->getOutputAxis() : 0;
  if (filters && filters->hasGroupPerOutput() && !hasSharedScales(op, state))
    axis = 0;
  if (!filters)
    scheme.level = Level::Tensor;
  // Blocks run along the other axis, which the products are summed over.
  QO_ASSIGN(
      GroupRanges groups,
      scheme.computeRange(real, {.mode = CalibrationConfig::Mode::Max},
                          scheme.level == Level::Block ? 1 - axis : axis));
  if (scheme.isSymmetric() && !scheme.qType.isSigned &&
      llvm::any_of(groups.ranges, [](Range range) { return range.min < 0; }))
    return makeError(
        "symmetric {0} cannot hold the negative weights; use a signed "
        "type, or affine mode",
        scheme.qType.str());

  QuantParams params = scheme.computeQParams(
      groups, config.weights.getScaleMin(scheme.qType.bits));
  if (input && !scheme.isSymmetric() &&
      state.getTarget()
          .find(op->getName().getStringRef())
          ->needsOneWeightZeroPoint)
    shareZeroPoint(params, groups, scheme);
  std::optional<LayerGrid> grid;
  if (filters)
    params = grid.emplace(op, context, state, params).chooseParams();
  if (input)
    widenForBias(params, bias.getValues<float>(), input->scales[0]);
  params = config.finishScales(params);
  QuantizedWeights weights{params};
  // The bound on 16-bit sums assumes weights that are rounded to nearest.
  bool hasHalfSums =
      input && scheme.accPrecision == QuantScheme::AccPrecision::Half;
  if (grid && !hasHalfSums)
    grid->round(weights);
  else
    weights.stored = quantize(real, params);
  if (hasHalfSums)
    QO_TRY(fitHalfAccumulator(op, real, bias.getValues<float>(), *input, config,
                              weights));
  return weights;
}

/// Returns symmetric parameters of at least 8 bits for a table or for gates.
static Expected<QuantParams> coverRows(const Tensor &real, size_t axis,
                                       const NodeConfig &config) {
  QuantScheme scheme = QuantScheme().setQType(
      {std::max<unsigned>(config.weights.bits, 8), true, true});
  if (config.weights.level != QuantScheme::Level::Tensor)
    scheme.setLevel(QuantScheme::Level::Channel);
  QO_ASSIGN(GroupRanges ranges, scheme.computeRange(real, {}, axis));
  return scheme.computeQParams(ranges,
                               config.weights.getScaleMin(scheme.qType.bits));
}

static Expected<QuantizedWeights> quantizeGates(Operation *cell, Value weights,
                                                const QuantizeState &state) {
  const NodeConfig &config = state.getNodeConfig(cell->getResult(0));
  Tensor real = getConstant(weights);
  QO_TRY(checkFinite(real, "the weights"));
  QO_ASSIGN(QuantParams params, coverRows(real, /*axis=*/1, config));
  int64_t depth = real.getShape().back();
  UniformGrid grid(
      real, {1, real.getNumElements() / depth, depth, 1}, params,
      static_cast<float>(config.weights.getScaleMin(params.type.bits)));
  if (config.guardsSaturation && state.getTarget().saturatesPairs &&
      state.getPlacement(cell).kind == Placement::Kind::Dynamic)
    grid.preventSaturation(std::vector<float>(depth, UINT8_MAX), /*share=*/1,
                           /*mayPadTaps=*/false);
  if (config.refine.weightScales)
    grid.choose({});
  return QuantizedWeights{grid.params, quantize(real, grid.params)};
}

Expected<QuantizedWeights>
quantopt::quantizeUniformly(Operation *node, unsigned operand,
                            const WeightContext &context,
                            const QuantizeState &state) {
  if (auto op = dyn_cast<WeightedOpInterface>(node))
    return quantizeWeights(op, context, state);
  if (isa<RecurrentOp>(node))
    return quantizeGates(node, node->getOperand(operand), state);
  Tensor table = getConstant(node->getOperand(operand));
  QO_ASSIGN(
      QuantParams params,
      coverRows(table, /*axis=*/0, state.getNodeConfig(node->getResult(0))));
  return QuantizedWeights{params, quantize(table, params)};
}
