//===- ModelWeights.cpp - The quantized weights of all layers -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Weights/ModelWeights.h"

#include "Analysis/Costs.h"
#include "Analysis/FewRows.h"
#include "Analysis/Matrices.h"
#include "Analysis/Roles.h"
#include "Analysis/SharedWeights.h"
#include "State/Threads.h"
#include "Weights/PackedRows.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Decoder.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Support/Job.h"
#include "quantopt/Support/Memory.h"
#include "quantopt/Support/Parallel.h"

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

/// Returns the encoding of `layer`, which has 8 bits if `isWideTable` is set.
static Encoding chooseLayerBlocks(Operation *layer, bool isWideTable,
                                  const QuantizeState &state) {
  // Beside 4-bit layers an 8-bit table adds no error that counts, and larger
  // blocks make it faster to read.
  constexpr int64_t kTableBlock = 64;
  SchemeSpec scheme = state.getNodeConfig(layer->getResult(0)).weights;
  int64_t depth = Matrix(layer).depth;
  if (isWideTable) {
    if (scheme.bits < 8 && depth % kTableBlock == 0)
      scheme.blockSize = std::max(scheme.blockSize, kTableBlock);
    scheme.bits = 8;
    scheme.mode = QuantScheme::Mode::Symmetric;
    scheme.format = BlockType::None;
  }
  return chooseBlocks(scheme, depth, state.getTarget());
}

/// Returns the index of the operand that holds the table or the weights.
static unsigned getWeightIndex(Operation *layer) {
  return isEmbedding(layer) ? 0 : 1;
}

/// Orders encodings by their width.
static std::pair<BlockType, unsigned> getRank(const Encoding &encoding) {
  return {encoding.layout, encoding.element.bits};
}

ModelWeights::ModelWeights(QuantizeState &state,
                           const DenseSet<Operation *> &narrowed, Fit fit) {
  isLarge = countBytes(state.getNetwork()) > 1 << 30;
  starved.insert_range(llvm::make_first_range(findStarvedNodes(state)));
  hasShortScales = isDecoder(state.getNetwork());
  auto getBlocks = [&](Operation *layer) {
    return chooseLayerBlocks(
        layer, isEmbedding(layer) && !narrowed.contains(layer), state);
  };
  auto getWidest = [&](ArrayRef<Operation *> layers) {
    return std::ranges::max(llvm::map_to_vector(layers, getBlocks), {},
                            getRank);
  };
  // Layers share the widest matrix that one of them needs, except for those
  // that were asked to be narrower.
  for (const auto &group : groupBlockLayers(state)) {
    std::array<SmallVector<Operation *, 2>, 2> parts;
    auto widest = getRank(getWidest(group));
    for (Operation *layer : group)
      parts[narrowed.contains(layer) && getRank(getBlocks(layer)) < widest]
          .push_back(layer);
    for (ArrayRef<Operation *> part : parts)
      if (!part.empty())
        addPacked(part, getWidest(part), fit);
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

void ModelWeights::addPacked(ArrayRef<Operation *> layers, Encoding encoding,
                             Fit fit) {
  // A table is read row by row, so it has no input to be fitted to. A narrow
  // table is fitted for the layer that is tied to it, which suffers far more.
  bool isWideTable =
      llvm::any_of(layers, isEmbedding) && encoding.element.bits >= 8;
  // The matrix is fitted to the input of the first layer that has seen enough
  // rows.
  Operation *first =
      *std::ranges::min_element(layers, {}, [&](Operation *layer) {
        return std::pair(isEmbedding(layer) != isWideTable,
                         starved.contains(layer));
      });
  if (hasShortScales && encoding.layout == BlockType::None &&
      suitsShortScales(Matrix(first)))
    encoding.scaleType = ElementType::F16;
  Entry &entry = getEntry(first, getWeightIndex(first));
  entry.packed = encoding;
  entry.isShared = isEmbedding(first);
  entry.wantsFit =
      fit != Fit::None && !entry.isShared && !starved.contains(first);
  for (Operation *layer : layers)
    entryOf[{layer, getWeightIndex(layer)}] = entries.size() - 1;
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
  store(entry.result.tensor);
  dropMappedPages();
  return Error::success();
}

/// Gathers the moments of the samples. The last `numOther` samples first test,
/// on some rows of `layer`, how well a fit to the others generalizes.
static InputMoments gatherMoments(Operation *layer, const Encoding &encoding,
                                  ArrayRef<Tensor> actual,
                                  ArrayRef<Tensor> reference, size_t numOther,
                                  const QuantizeState &state) {
  Matrix matrix(layer);
  InputMoments moments(matrix.depth, /*countsErrors=*/!reference.empty(),
                       getNumThreads(state));
  auto collect = [&](size_t first, size_t end) {
    std::vector<InputMoments::Input> inputs;
    for (size_t sample : llvm::seq(first, end))
      if (reference.empty())
        inputs.push_back({actual[sample].convertTo(Layout::RowMajor), {}});
      else if (actual[sample].getShape() == reference[sample].getShape())
        inputs.push_back({actual[sample].convertTo(Layout::RowMajor),
                          reference[sample].convertTo(Layout::RowMajor)});
    return inputs;
  };
  size_t numOwn = actual.size() - numOther;
  moments.add(collect(0, numOwn));
  if (auto others = collect(numOwn, actual.size()); !others.empty()) {
    moments.chooseCaution(
        *makeProbe(matrix, encoding, state.getNodeConfig(layer->getResult(0))),
        others);
    moments.add(others);
  }
  return moments;
}

/// The weights of a large model wait in files.
void ModelWeights::store(EncodedTensor &weights) const {
  Tensor &data = weights.parts.front();
  if (isLarge)
    if (std::shared_ptr<void> file = spillToFile(data.getBytes()))
      data = Tensor(data.getDesc(), file);
}

Error ModelWeights::fit(ArrayRef<Operation *> layers,
                        const std::vector<Tensor> &actual,
                        const std::vector<Tensor> &reference, size_t numOther,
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
    if (!moments)
      moments.emplace(gatherMoments(layer, *entry.packed, actual, reference,
                                    numOther, state));
    if (moments->isEmpty())
      continue;
    entry.wantsFit = false;
    entry.result.tensor =
        EncodedTensor::allocate(*entry.packed, {matrix.rows, matrix.depth});
    for (int64_t first = 0; first < matrix.rows; first += kRows)
      QO_TRY(atNode(layer,
                    roundRows(matrix, entry.result.tensor, first, kRows,
                              state.getNodeConfig(entry.layer->getResult(0)),
                              [&](Grid &grid) { moments->round(grid); })));
    store(entry.result.tensor);
  }
  return Error::success();
}

/// Gives layers with equal weights and schemes the same integers. A layer on
/// integers provides them, because its scales meet the most constraints.
void ModelWeights::share(ArrayRef<Operation *> group,
                         const QuantizeState &state) {
  auto done = llvm::filter_to_vector(group, [&](Operation *op) {
    return !isPacked(op) && find(op, getWeightIndex(op));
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
      getEntry(op, getWeightIndex(op)).result =
          *find(leader, getWeightIndex(leader));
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
      progress("Rounding '" + getResultName(layer) + "'", index, total);
    Matrix matrix(layer);
    const NodeConfig &config = state.getNodeConfig(layer->getResult(0));
    const EncodedTensor &whole = entry.result.tensor =
        EncodedTensor::allocate(*entry.packed, {matrix.rows, matrix.depth});
    std::vector<float> importance;
    if (!entry.isShared && !starved.contains(layer))
      importance = findImportance(layer, state);
    auto roundPart = [&](size_t part, unsigned) {
      return roundRows(matrix, whole, static_cast<int64_t>(part) * kRows, kRows,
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
    store(entry.result.tensor);
  }
  if (progress && total != 0)
    progress("Rounding", total, total);
  return Error::success();
}
