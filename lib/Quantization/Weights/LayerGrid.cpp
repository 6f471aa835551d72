//===- LayerGrid.cpp - The uniform grid of one layer ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Weights/LayerGrid.h"

#include "State/Threads.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Support/Parallel.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

LayerGrid::LayerGrid(WeightedOpInterface op, const WeightContext &context,
                     const QuantizeState &state, const QuantParams &params)
    : op(op), context(context), state(state),
      config(state.getNodeConfig(op->getResult(0))),
      filters(*op.getFilterLayout()),
      grid(getConstant(op.getWeights()),
           {filters.groups, filters.outputs, filters.inputs, filters.taps,
            filters.isInputMajor},
           params,
           static_cast<float>(config.weights.getScaleMin(params.type.bits))) {
  const TensorStatistics *statistics = context.statistics;
  if (statistics &&
      statistics->getLayout().axis ==
          op.getChannelAxis(op.getInput().getType().getRank()) &&
      std::ssize(statistics->getChannels()) == filters.groups * filters.inputs)
    channels = statistics->getChannels();
}

/// Returns the largest byte that each input channel holds.
std::vector<float> LayerGrid::getPeaks() const {
  std::vector<float> peaks(filters.groups * filters.inputs, UINT8_MAX);
  for (auto [peak, channel] : llvm::zip(peaks, channels))
    if (context.input && !channel.range.isEmpty())
      peak = static_cast<float>(context.input->quantize(channel.range.max) -
                                (context.input->type.isSigned ? INT8_MIN : 0));
  return peaks;
}

/// The kernel multiplies the stored integers, zero point and all. So this
/// moves zero points near 0, with scales that still cover their ranges, and
/// returns the share of 16 bits that they leave to a pair of products.
static float centerZeroPoints(QuantParams &params) {
  constexpr int32_t kLimit = 32;
  int32_t largest = 0;
  for (auto [scale, zero] : llvm::zip_equal(params.scales, params.zeroPoints)) {
    int32_t centered = std::clamp(zero, -kLimit, kLimit);
    int64_t far = zero < 0 ? params.type.getMax() : params.type.getMin();
    scale *=
        static_cast<float>(far - zero) / static_cast<float>(far - centered);
    zero = centered;
    largest = std::max(largest, std::abs(zero));
  }
  return 1 - static_cast<float>(largest) / 64;
}

QuantParams LayerGrid::chooseParams() {
  QuantParams &params = grid.params;
  bool isDepthwise = filters.inputs == 1 && filters.outputs == 1;
  bool readsBytes =
      context.input ? context.input->type.bits == 8
                    : state.getPlacement(op).kind == Placement::Kind::Dynamic;
  if (config.guardsSaturation && state.getTarget().saturatesPairs &&
      readsBytes && params.type.bits == 8 && params.type.isSigned &&
      !isDepthwise && (!op.scattersProducts() || state.getTarget().padsTaps)) {
    float share = centerZeroPoints(params);
    grid.preventSaturation(getPeaks(), share, state.getTarget().padsTaps);
  }
  if (config.refine.weightScales && !config.hasPowerOfTwoScales)
    grid.choose(
        llvm::map_to_vector(channels, [](const ChannelStatistics &channel) {
          return static_cast<float>(channel.getMeanSquare());
        }));
  return params;
}

bool LayerGrid::mayShiftBias() const {
  if (!config.refine.bias || op.scattersProducts())
    return false;
  if (op->getNumOperands() == 3)
    return isConstant(op->getOperand(2)) && isF32Tensor(op->getOperand(2));
  // A new bias adds an op to a matmul, so the inputs' means must be large.
  double means = 0;
  double powers = 0;
  for (const ChannelStatistics &channel : channels) {
    means += std::pow(channel.getMean(), 2);
    powers += channel.getMeanSquare();
  }
  return op.slidesWindow() || means > powers / 2;
}

/// Gathers what the filters see, at positions that are spread over all samples.
std::vector<LayerInputs> LayerGrid::observe(int64_t firstGroup,
                                            int64_t numGroups) const {
  constexpr int64_t kMaxElements = 1 << 25;
  const WeightMatrix &matrix = grid.weights;
  int64_t wanted = std::min(std::max<int64_t>(32 * matrix.depth, 4096),
                            kMaxElements / matrix.depth);
  int64_t perSample =
      llvm::divideCeilSigned(wanted, std::ssize(*context.actual));
  int64_t numChannels = filters.groups * filters.inputs;
  // Each sample has this many window positions, and fills rows from its start
  // on.
  std::vector<int64_t> positions, starts{0};
  for (auto [actual, reference] :
       llvm::zip_equal(*context.actual, *context.reference)) {
    int64_t &count = positions.emplace_back();
    if (actual.getShape() == reference.getShape() &&
        actual.getNumElements() != 0) {
      count = actual.getNumElements() / numChannels;
      for (const WindowAxis &axis : op.getInputWindow(actual.getShape()))
        count = count / axis.input * axis.output;
    }
    starts.push_back(starts.back() + std::min(perSample, count));
  }

  std::vector<LayerInputs> groups(numGroups);
  auto gather = [&](int64_t sample, const Tensor &tensor, auto side) {
    WindowTaps taps(op.getInputWindow(tensor.getShape()));
    Tensor pixels = tensor.convertTo(op.slidesWindow() ? Layout::ChannelsLast
                                                       : Layout::RowMajor);
    int64_t count = starts[sample + 1] - starts[sample];
    for (int64_t i = 0; i < count; ++i) {
      // The jitter keeps the positions from lining up in columns.
      int64_t position =
          i * positions[sample] / count +
          (i * 7919 + sample * 104729) % (positions[sample] / count);
      int64_t image = position / taps.getNumOutputPixels();
      taps.forEachTap(position % taps.getNumOutputPixels(), [&](int64_t tap,
                                                                int64_t pixel) {
        const float *from =
            pixels.getData<float>() +
            (image * taps.getNumInputPixels() + pixel) * numChannels +
            firstGroup * filters.inputs;
        for (LayerInputs &group : groups) {
          float *row = &(group.*side)[(starts[sample] + i) * matrix.depth];
          for (int64_t input = 0; input < filters.inputs; ++input, ++from)
            row[input * filters.taps + tap] = std::isfinite(*from) ? *from : 0;
        }
      });
    }
  };
  forEachInParallel(2, getNumThreads(state), [&](size_t isReference, unsigned) {
    auto side = isReference ? &LayerInputs::reference : &LayerInputs::actual;
    for (LayerInputs &group : groups)
      (group.*side).resize(starts.back() * matrix.depth);
    for (auto [sample, tensor] :
         llvm::enumerate(isReference ? *context.reference : *context.actual))
      if (positions[sample] != 0)
        gather(static_cast<int64_t>(sample), tensor, side);
  });
  return groups;
}

void LayerGrid::round(QuantizedWeights &weights) {
  const WeightMatrix &matrix = grid.weights;
  if (mayShiftBias() && (context.actual || !channels.empty()))
    weights.biasShifts.resize(matrix.rows);
  grid.params = weights.params;
  grid.balancesFilters = config.refine.rounding;
  grid.roundAll();

  if (context.actual && !op.scattersProducts()) {
    // Against rounded activations, least squares shrinks the weights, which
    // compounds over the layers. Coarse weights leave errors that it can undo.
    float correction = weights.params.type.bits <= 4 ? 1 : 0.5F;
    int64_t batch = std::max<int64_t>(2048 / matrix.depth, 1);
    for (int64_t first = 0; first < filters.groups; first += batch)
      for (auto [index, inputs] : llvm::enumerate(
               observe(first, std::min(batch, filters.groups - first))))
        if (!inputs.actual.empty())
          roundAgainst(std::move(inputs), grid,
                       first + static_cast<int64_t>(index), correction,
                       getNumThreads(state), weights.biasShifts);
  } else if (!weights.biasShifts.empty()) {
    // The bias makes up for the mean error of each output.
    weights.biasShifts = grid.sumErrors(llvm::map_to_vector(
        channels, std::mem_fn(&ChannelStatistics::getMean)));
  }
  weights.stored = grid.pack().parts.front();
}
