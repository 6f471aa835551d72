//===- ModelWeights.cpp - The quantized weights of all layers -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Weights/ModelWeights.h"

#include "Analysis/FewRows.h"
#include "Analysis/Matrices.h"
#include "Analysis/Roles.h"
#include "Analysis/SharedWeights.h"
#include "State/Threads.h"
#include "quantopt/Calibration/PackedGrid.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Support/Job.h"
#include "quantopt/Support/Parallel.h"

#include <limits>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using Kind = Placement::Kind;

Tensor LayerWeights::correctBias(Operation *layer) const {
  std::vector<float> bias = biasShifts;
  if (Value own = cast<WeightedOpInterface>(layer).getBias())
    for (auto [sum, term] :
         llvm::zip_equal(bias, getConstant(own).toVector<float>()))
      sum += term;
  return Tensor::vectorOf<float>(bias);
}

std::optional<QuantParams> quantopt::predictParams(Value value,
                                                   const NodeConfig &config,
                                                   QuantizeState &state) {
  value = getOrigin(value);
  if (!state.getScaleGroups().contains(value))
    return std::nullopt;
  return llvm::expectedToOptional(state.getScaleGroups().get(value).getParams(
      config.getActivationScheme(),
      Host::get(*value.getContext()).calibrators));
}

/// Whether `op` stands in a branch or a loop.
static bool isInControlFlow(Operation *op) {
  auto holder = op->getParentOfType<NestingOpInterface>();
  return holder && (!holder.runsBodyOnce() || isInControlFlow(holder));
}

ModelWeights::ModelWeights(QuantizeState &state,
                           const DenseSet<Operation *> &narrowed, Fit fit) {
  starved.insert_range(llvm::make_first_range(findStarvedNodes(state)));
  auto getBits = [&](Operation *layer) -> unsigned {
    return isEmbedding(layer) && !narrowed.contains(layer)
               ? 8
               : state.getNodeConfig(layer->getResult(0)).weights.bits;
  };
  auto getWidest = [&](ArrayRef<Operation *> layers) {
    return *llvm::max_element(llvm::map_to_vector(layers, getBits));
  };
  // Layers share the widest matrix that one of them needs, except for those
  // that were asked to be narrower.
  for (const auto &group : groupBlockLayers(state)) {
    std::array<SmallVector<Operation *, 2>, 2> parts;
    for (Operation *layer : group)
      parts[narrowed.contains(layer) && getBits(layer) < getWidest(group)]
          .push_back(layer);
    for (ArrayRef<Operation *> part : parts)
      if (!part.empty())
        addPacked(part, getWidest(part), fit, state);
  }

  DenseSet<Operation *> shared;
  for (const auto &group : findSharedWeights(state.getNetwork())) {
    sharedGroups.emplace_back(group.begin(), group.end());
    shared.insert_range(group);
  }
  for (Operation *node : getAllOps(state.getBody())) {
    Kind kind = state.getPlacement(node).kind;
    bool readsFloats = kind == Kind::WeightOnly || kind == Kind::Dynamic;
    if (isPacked(node) || (!readsFloats && kind != Kind::Quantized))
      continue;
    if (readsFloats && isEmbedding(node))
      getEntry(node, 0);
    if (isa<RecurrentOp>(node))
      for (unsigned operand : {1, 2})
        getEntry(node, operand);
    auto op = dyn_cast<WeightedOpInterface>(node);
    if (!op || !isConstant(op.getWeights()))
      continue;
    std::optional<QuantParams> input =
        readsFloats
            ? QuantParams()
            : predictParams(op.getInput(),
                            state.getNodeConfig(node->getResult(0)), state);
    if (!input)
      continue;
    Entry &entry = getEntry(node, 1);
    entry.input = *input;
    entry.isShared = shared.contains(node);
    entry.wantsFit = fit == Fit::All && !entry.isShared &&
                     !isInControlFlow(op) && !starved.contains(node);
  }
}

void ModelWeights::addPacked(ArrayRef<Operation *> layers, unsigned bits,
                             Fit fit, const QuantizeState &state) {
  auto getOperand = [](Operation *layer) {
    return isEmbedding(layer) ? 0U : 1;
  };
  // The matrix suits the input of the first layer that has seen enough rows.
  Operation *first = *std::ranges::min_element(
      layers, {}, [&](Operation *layer) { return starved.contains(layer); });
  const NodeConfig &config = state.getNodeConfig(first->getResult(0));
  bool isTable = llvm::any_of(layers, isEmbedding);
  bool isWideTable = isTable && bits >= 8;
  // Beside 4-bit layers an 8-bit table adds no error that counts, and larger
  // blocks make it faster to read.
  constexpr int64_t kTableBlock = 64;
  int64_t size = config.weights.blockSize;
  if (isWideTable && config.weights.bits < 8 &&
      Matrix(first).depth % kTableBlock == 0)
    size = std::max(size, kTableBlock);
  Entry &entry = getEntry(first, getOperand(first));
  entry.packed = Encoding::getPacked(
      isWideTable ? 8 : bits, size,
      !isWideTable && config.weights.mode == QuantScheme::Mode::Affine);
  // A table is read row by row, so it has no input to suit.
  entry.isShared = isTable;
  entry.wantsFit = fit != Fit::None && !isTable && !starved.contains(first);
  for (Operation *layer : layers)
    entryOf[{layer, getOperand(layer)}] = entries.size() - 1;
}

ModelWeights::Entry &ModelWeights::getEntry(Operation *layer,
                                            unsigned operand) {
  auto [found, isNew] = entryOf.try_emplace({layer, operand}, entries.size());
  if (isNew)
    entries.push_back({layer, operand});
  return entries[found->second];
}

bool ModelWeights::wantsFit(Operation *layer) const {
  auto found = entryOf.find({layer, 1});
  return found != entryOf.end() && entries[found->second].wantsFit;
}

bool ModelWeights::isPacked(Operation *layer) const {
  return llvm::any_of(std::array{0U, 1U}, [&](unsigned operand) {
    auto found = entryOf.find({layer, operand});
    return found != entryOf.end() && entries[found->second].packed;
  });
}

const LayerWeights *ModelWeights::find(Operation *layer,
                                       unsigned operand) const {
  auto found = entryOf.find({layer, operand});
  return found != entryOf.end() && entries[found->second].result.isDone()
             ? &entries[found->second].result
             : nullptr;
}

Expected<LayerWeights *> ModelWeights::get(Operation *layer, unsigned operand,
                                           const QuantParams &input,
                                           const QuantizeState &state) {
  Entry &entry = getEntry(layer, operand);
  if (!entry.result.isDone() || entry.input != input) {
    entry.input = input;
    entry.isShared = false;
    QO_TRY(quantize(entry, {}, state));
  }
  return &entry.result;
}

Error ModelWeights::quantize(Entry &entry, WeightContext context,
                             const QuantizeState &state) const {
  if (!entry.input.scales.empty())
    context.input = &entry.input;
  if (isa<WeightedOpInterface>(entry.layer) && !entry.isShared &&
      !starved.contains(entry.layer))
    context.statistics = state.findStatistics(entry.layer->getOperand(0));
  QO_ASSIGN(QuantizedWeights weights,
            quantizeUniformly(entry.layer, entry.operand, context, state));
  entry.result = {EncodedTensor::get(weights.stored, weights.params),
                  std::move(weights.biasShifts)};
  return Error::success();
}

/// Rounds up to `count` rows of the matrix of `layer` into `whole`.
static Error roundRows(Operation *layer, const EncodedTensor &whole,
                       int64_t first, int64_t count, const NodeConfig &config,
                       function_ref<void(Grid &)> round) {
  Tensor rows = Matrix(layer).readRows(first, count);
  QO_TRY(checkFinite(rows, "the weights"));
  PackedGrid grid(WeightMatrix::get(rows), whole, first,
                  config.refine.weightScales,
                  std::max(static_cast<float>(config.weights.scaleMin),
                           std::numeric_limits<float>::min()));
  round(grid);
  grid.pack();
  return Error::success();
}

Error ModelWeights::fit(ArrayRef<Operation *> layers,
                        const std::vector<Tensor> &actual,
                        const std::vector<Tensor> &reference,
                        const QuantizeState &state) {
  // Each part factorizes the moments anew, and holds a few copies of its rows.
  constexpr int64_t kRows = 8192;
  std::optional<InputMoments> moments;
  for (Operation *layer : layers) {
    Entry &entry = getEntry(layer, 1);
    if (!entry.wantsFit || starved.contains(layer))
      continue;
    if (!entry.packed) {
      entry.wantsFit = false;
      QO_TRY(atNode(
          layer, quantize(entry, {.actual = &actual, .reference = &reference},
                          state)));
      continue;
    }
    Matrix matrix(layer);
    if (!moments) {
      moments.emplace(matrix.depth, getNumThreads(state));
      for (auto [ours, theirs] : llvm::zip_equal(actual, reference))
        if (ours.getShape() == theirs.getShape())
          moments->add(ours.convertTo(Layout::RowMajor),
                       theirs.convertTo(Layout::RowMajor));
    }
    if (moments->isEmpty())
      continue;
    entry.wantsFit = false;
    entry.result.tensor =
        EncodedTensor::allocate(*entry.packed, {matrix.rows, matrix.depth});
    for (int64_t first = 0; first < matrix.rows; first += kRows)
      QO_TRY(atNode(
          layer, roundRows(layer, entry.result.tensor, first, kRows,
                           state.getNodeConfig(entry.layer->getResult(0)),
                           [&](Grid &grid) { roundAgainst(*moments, grid); })));
  }
  return Error::success();
}

/// Gives layers with equal weights and schemes the same integers. A layer on
/// integers provides them, because its scales meet the most constraints.
void ModelWeights::share(ArrayRef<Operation *> group,
                         const QuantizeState &state) {
  auto getOperand = [](Operation *op) { return isEmbedding(op) ? 0U : 1; };
  auto done = llvm::filter_to_vector(group, [&](Operation *op) {
    return !isPacked(op) && find(op, getOperand(op));
  });
  if (done.empty())
    return;
  Operation *leader = *std::ranges::min_element(done, {}, [&](Operation *op) {
    return state.getPlacement(op).kind == Kind::WeightOnly;
  });
  auto getScheme = [&](Operation *op) {
    const NodeConfig &config = state.getNodeConfig(op->getResult(0));
    return std::pair(config.weights,
                     config.accPrecision == QuantScheme::AccPrecision::Full);
  };
  for (Operation *op : done)
    if (op != leader && getScheme(op) == getScheme(leader) &&
        getScheme(op).second)
      getEntry(op, getOperand(op)).result = *find(leader, getOperand(leader));
}

void ModelWeights::roundUniform(const QuantizeState &state, bool isFinal) {
  forEachInParallel(entries.size(), getNumWeightThreads(state),
                    [&](size_t index, unsigned) {
                      Entry &entry = entries[index];
                      // `get` repeats a failure, where the node can be named.
                      if (!entry.packed && !entry.result.isDone() &&
                          (isFinal || !entry.wantsFit))
                        consumeError(quantize(entry, {}, state));
                    });
  for (const auto &group : sharedGroups)
    share(group, state);
}

/// Returns the mean square of each input of `layer`, if calibration knows them.
static std::vector<float> findImportance(Operation *layer,
                                         const QuantizeState &state) {
  Value input = layer->getOperand(0);
  const TensorStatistics *statistics = state.findStatistics(input);
  if (!statistics ||
      statistics->getLayout().axis != getTensorType(input).getRank() - 1 ||
      std::ssize(statistics->getChannels()) != Matrix(layer).depth)
    return {};
  // An input that the samples have left quiet still counts for something.
  constexpr double kDoubt = 0.05;
  std::vector<float> powers;
  for (const ChannelStatistics &channel : statistics->getChannels())
    powers.push_back(
        static_cast<float>(channel.getMeanSquare() +
                           kDoubt * statistics->getTotal().getMeanSquare()));
  return powers;
}

Error ModelWeights::roundPacked(const QuantizeState &state) {
  constexpr int64_t kRows = 64;
  const ProgressCallback &progress =
      Host::get(*state.getModule().getContext()).progress;
  size_t total = llvm::count_if(
      entries, [](const Entry &entry) { return entry.packed.has_value(); });
  for (auto [index, entry] : llvm::enumerate(entries)) {
    if (!entry.packed || entry.result.isDone())
      continue;
    QO_TRY(checkNotCancelled());
    Operation *layer = entry.layer;
    if (progress)
      progress("Rounding '" + getTensorName(layer->getResult(0)) + "'", index,
               total);
    Matrix matrix(layer);
    const NodeConfig &config = state.getNodeConfig(layer->getResult(0));
    const EncodedTensor &whole = entry.result.tensor =
        EncodedTensor::allocate(*entry.packed, {matrix.rows, matrix.depth});
    std::vector<float> importance;
    if (!entry.isShared && !starved.contains(layer))
      importance = findImportance(layer, state);
    auto roundPart = [&](size_t part, unsigned) {
      return roundRows(layer, whole, static_cast<int64_t>(part) * kRows, kRows,
                       config, [&](Grid &grid) {
                         grid.choose(importance);
                         grid.roundAll();
                       });
    };
    size_t numParts = llvm::divideCeil(matrix.rows, kRows);
    QO_TRY(atNode(layer,
                  runInParallel(numParts,
                                getNumWorkers(getNumThreads(state), numParts),
                                [&](size_t part) {
                                  return std::bind_front(roundPart, part);
                                })));
    matrix.release();
  }
  if (progress && total != 0)
    progress("Rounding", total, total);
  return Error::success();
}
