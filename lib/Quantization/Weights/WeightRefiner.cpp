//===- WeightRefiner.cpp - Improves on rounding to nearest ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Weights/WeightRefiner.h"

#include "quantopt/Dialect/Net/IR/Constants.h"

#include "quantopt/Kernels/Quantize.h"

#include "State/Threads.h"
#include "quantopt/Support/Parallel.h"
#include "quantopt/Support/StridedLoop.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// The shape `[groups, outputs, inputs, taps]`, and its strides in the weights.
static std::pair<Shape, StridedView> viewAsRows(const FilterLayout &filters) {
  Shape shape{filters.groups, filters.outputs, filters.inputs, filters.taps};
  Shape strides = TensorDesc{.shape = shape}.getStrides();
  if (filters.isInputMajor)
    std::tie(strides[1], strides[2]) =
        std::pair(filters.taps, filters.outputs * filters.taps);
  return {shape, {strides}};
}

WeightRefiner::WeightRefiner(WeightedOpInterface op,
                             const WeightContext &context,
                             const QuantizeState &state,
                             const QuantParams &params)
    : op(op), context(context), state(state),
      config(state.getNodeConfig(op->getResult(0))),
      filters(*op.getFilterLayout()) {
  Tensor real = getConstant(op.getWeights());
  matrix = {filters.groups * filters.outputs, filters.inputs * filters.taps,
            filters.taps, filters.outputs, toRows(real)};

  // The taps of a transposed convolution may go to different pixels.
  if (params.granularity.blockSize ||
      (filters.isInputMajor && filters.taps > 1)) {
    Tensor indices(real.getDesc().with(ElementType::I32));
    params.granularity.forEachRun(
        indices.getDesc(), [&](const Granularity::Run &run) {
          for (int64_t i = 0; i < run.length; ++i)
            indices.getData<int32_t>()[run.offset + i] =
                static_cast<int32_t>(run.group + i * run.groupStride);
        });
    for (float bits : toRows(indices.viewAs(real.getDesc())))
      matrix.scaleIndices.push_back(std::bit_cast<int32_t>(bits));
  }
  const TensorStatistics *statistics = context.statistics;
  if (statistics &&
      statistics->getLayout().axis ==
          op.getChannelAxis(op.getInput().getType().getRank()) &&
      std::ssize(statistics->getChannels()) == filters.groups * filters.inputs)
    channels = statistics->getChannels();
}

std::vector<float> WeightRefiner::toRows(const Tensor &tensor) const {
  auto [shape, view] = viewAsRows(filters);
  std::vector<float> rows(tensor.getNumElements());
  TensorDesc desc{.shape = shape};
  StridedCopy(shape, ElementType::F32, view, {desc.getStrides()})
      .run(tensor, Tensor::borrow(desc, rows.data()));
  return rows;
}

Tensor WeightRefiner::toStored(ArrayRef<float> steps,
                               const QuantParams &params) const {
  auto [shape, view] = viewAsRows(filters);
  TensorDesc desc{.shape = shape};
  Tensor arranged(
      {ElementType::F32, Shape(getTensorType(op->getOperand(1)).getShape())});
  StridedCopy(shape, ElementType::F32, {desc.getStrides()}, view)
      .run(Tensor::borrow(desc, steps.data()), arranged);
  QuantParams unit = params;
  llvm::fill(unit.scales, 1);
  return quantize(arranged, unit);
}

/// The largest byte that each input channel holds.
std::vector<float> WeightRefiner::getPeaks() const {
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

void WeightRefiner::refineScales(QuantParams &params) const {
  std::vector<float> floors(
      params.scales.size(),
      static_cast<float>(config.weights.getScaleMin(params.type.bits)));
  bool isDepthwise = filters.inputs == 1 && filters.outputs == 1;
  bool readsBytes =
      context.input ? context.input->type.bits == 8
                    : state.getPlacement(op).kind == Placement::Kind::Dynamic;
  if (config.guardsSaturation && state.getTarget().saturatesPairs &&
      readsBytes && params.type.bits == 8 && params.type.isSigned &&
      !isDepthwise && (!op.scattersProducts() || state.getTarget().padsTaps)) {
    float room = centerZeroPoints(params);
    for (auto [floor, safe] : llvm::zip_equal(
             floors, findUnsaturatedScales(matrix, getPeaks(), params,
                                           state.getTarget().padsTaps)))
      floor = std::max(floor, safe / room);
  }
  for (auto [scale, floor] : llvm::zip_equal(params.scales, floors))
    scale = std::max(scale, floor);
  if (!config.refine.weightScales || config.hasPowerOfTwoScales)
    return;
  searchScales(matrix,
               llvm::map_to_vector(channels,
                                   [](const ChannelStatistics &channel) {
                                     return static_cast<float>(
                                         channel.getMeanSquare());
                                   }),
               floors, params);
}

bool WeightRefiner::mayShiftBias() const {
  if (!config.refine.bias || op.scattersProducts())
    return false;
  if (op->getNumOperands() == 3)
    return isConstant(op->getOperand(2)) && isF32Tensor(op->getOperand(2));
  // A new bias costs a matmul a step of its own, so it has to matter.
  double means = 0;
  double powers = 0;
  for (const ChannelStatistics &channel : channels) {
    means += std::pow(channel.getMean(), 2);
    powers += channel.getMeanSquare();
  }
  return op.slidesWindow() || means > powers / 2;
}

/// Gathers what the filters see, at positions that are spread over all samples.
std::vector<LayerInputs> WeightRefiner::observe(int64_t firstGroup,
                                                int64_t numGroups) const {
  constexpr int64_t kMaxElements = 1 << 25;
  int64_t wanted = std::min(std::max<int64_t>(32 * matrix.depth, 4096),
                            kMaxElements / matrix.depth);
  int64_t perSample =
      llvm::divideCeilSigned(wanted, std::ssize(*context.actual));
  int64_t numChannels = filters.groups * filters.inputs;
  // The positions that each sample has, and the first row that it fills.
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
      // The jitter keeps them from lining up in columns.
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

void WeightRefiner::round(QuantizedWeights &weights) const {
  const QuantParams &params = weights.params;
  if (mayShiftBias() && (context.actual || !channels.empty()))
    weights.biasShifts.resize(matrix.rows);
  WeightMatrix elementwise;
  if (!config.refine.rounding) {
    elementwise = matrix;
    elementwise.taps = 1;
  }
  std::vector<float> steps =
      roundFilters(config.refine.rounding ? matrix : elementwise, params);

  if (context.actual && !op.scattersProducts()) {
    int64_t batch = std::max<int64_t>(2048 / matrix.depth, 1);
    for (int64_t first = 0; first < filters.groups; first += batch)
      for (auto [index, inputs] : llvm::enumerate(
               observe(first, std::min(batch, filters.groups - first))))
        if (!inputs.actual.empty())
          roundSecondOrder(matrix, first + static_cast<int64_t>(index),
                           std::move(inputs), params, getNumThreads(state),
                           steps, weights.biasShifts);
  } else {
    auto means =
        llvm::map_to_vector(channels, std::mem_fn(&ChannelStatistics::getMean));
    for (int64_t row : llvm::seq(std::ssize(weights.biasShifts))) {
      const double *mean = &means[matrix.getFirstInput(row)];
      float scale = params.scales[matrix.getScaleIndex(row, 0, params)];
      double sum = 0;
      for (int64_t at = row * matrix.depth, end = at + matrix.depth; at < end;
           ++mean)
        for (int64_t tap = 0; tap < matrix.taps; ++tap, ++at)
          sum += *mean *
                 (matrix.values[at] -
                  steps[at] * (matrix.scaleIndices.empty()
                                   ? scale
                                   : params.scales[matrix.scaleIndices[at]]));
      weights.biasShifts[row] = static_cast<float>(sum);
    }
  }
  weights.stored = toStored(steps, params);
}
