//===- BlockWeights.cpp - The packed weights of all layers ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Weights/BlockWeights.h"

#include "Analysis/Costs.h"
#include "Analysis/Matrices.h"
#include "Analysis/Roles.h"
#include "State/Threads.h"
#include "Weights/Weights.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Support/Job.h"
#include "quantopt/Support/Parallel.h"
#include "quantopt/Support/StridedLoop.h"

#include <limits>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

BlockWeights::BlockWeights(const QuantizeState &state,
                           const DenseSet<Operation *> &narrowed)
    : state(state) {
  auto getBits = [&](Operation *layer) -> int64_t {
    return isEmbedding(layer) && !narrowed.contains(layer)
               ? 8
               : state.getNodeConfig(layer->getResult(0)).weights.bits;
  };
  auto add = [&](ArrayRef<Operation *> layers) {
    if (layers.empty())
      return;
    Entry &entry = entries.emplace_back(Entry{layers.front()});
    for (Operation *layer : layers) {
      entryOf[layer] = entries.size() - 1;
      entry.isTable |= isEmbedding(layer);
      entry.bits = std::max(entry.bits, getBits(layer));
    }
    if (entry.isTable)
      entry.bits = std::min<int64_t>(entry.bits, 8);
  };
  // Layers share the widest matrix that one of them needs, except for those
  // that were asked to be narrower.
  for (const auto &group : groupBlockLayers(state)) {
    int64_t widest = *llvm::max_element(llvm::map_to_vector(group, getBits));
    std::array<SmallVector<Operation *, 2>, 2> parts;
    for (Operation *layer : group)
      parts[narrowed.contains(layer) && getBits(layer) < widest].push_back(
          layer);
    llvm::for_each(parts, add);
  }
}

bool BlockWeights::wantsFit(Operation *layer) const {
  if (!has(layer))
    return false;
  const Entry &entry = entries[entryOf.at(layer)];
  return !entry.isTable && entry.packed.parts.empty();
}

BlockRounder BlockWeights::start(Entry &entry) const {
  const NodeConfig &config = state.getNodeConfig(entry.leader->getResult(0));
  Matrix matrix(entry.leader);
  // Beside 4-bit layers a table's error is nothing, but its scales take time.
  constexpr int64_t kTableBlock = 64;
  int64_t size = config.weights.blockSize;
  bool isWideTable = entry.isTable && entry.bits == 8;
  if (isWideTable && config.weights.bits < 8 && matrix.depth % kTableBlock == 0)
    size = std::max(size, kTableBlock);
  entry.packed = EncodedTensor::allocate(
      Encoding::getPacked(static_cast<unsigned>(entry.bits), size,
                          !isWideTable &&
                              config.weights.mode == QuantScheme::Mode::Affine),
      {matrix.rows, matrix.depth});
  return {entry.packed, config.refine.weightScales,
          std::max(static_cast<float>(config.weights.scaleMin),
                   std::numeric_limits<float>::min())};
}

static Expected<Tensor> readFiniteRows(const Matrix &matrix, int64_t first,
                                       int64_t count) {
  Tensor rows = matrix.readRows(first, count);
  QO_TRY(checkFinite(rows, "the weights"));
  return rows;
}

Expected<Tensor> BlockWeights::fit(Operation *layer,
                                   const InputMoments &moments) {
  // Each part factorizes the moments anew, and holds a few copies of its rows.
  constexpr int64_t kRows = 8192;
  Entry &entry = entries[entryOf.at(layer)];
  Matrix matrix(layer);
  if (entry.packed.parts.empty()) {
    BlockRounder rounder = start(entry);
    for (int64_t first = 0; first < matrix.rows; first += kRows) {
      QO_ASSIGN(Tensor rows, readFiniteRows(matrix, first, kRows));
      rounder.fit(rows, first, moments);
    }
  }
  Tensor real = entry.packed.decode();
  if (cast<MatMulOp>(layer).getTransposed())
    return real;
  Tensor turned({ElementType::F32, {matrix.depth, matrix.rows}});
  StridedCopy(turned.getShape(), ElementType::F32, {{1, matrix.depth}},
              {turned.getDesc().getStrides()})
      .run(real, turned);
  return turned;
}

/// The mean square of each input, if calibration has told them.
std::vector<float> BlockWeights::getPowers(const Entry &entry) const {
  Value input = entry.leader->getOperand(0);
  const TensorStatistics *statistics =
      entry.isTable ? nullptr : state.findStatistics(input);
  if (!statistics ||
      statistics->getLayout().axis != getTensorType(input).getRank() - 1 ||
      std::ssize(statistics->getChannels()) != Matrix(entry.leader).depth)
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

Error BlockWeights::roundRest() {
  constexpr int64_t kRows = 64;
  const ProgressCallback &progress =
      Host::get(*state.getModule().getContext()).progress;
  for (auto [index, entry] : llvm::enumerate(entries)) {
    if (!entry.packed.parts.empty())
      continue;
    QO_TRY(checkNotCancelled());
    if (progress)
      progress("Rounding '" + getTensorName(entry.leader->getResult(0)) + "'",
               index, entries.size());
    Matrix matrix(entry.leader);
    BlockRounder rounder = start(entry);
    std::vector<float> powers = getPowers(entry);
    size_t numParts = llvm::divideCeil(matrix.rows, kRows);
    QO_TRY(atNode(
        entry.leader,
        runInParallel(numParts, getNumWorkers(getNumThreads(state), numParts),
                      [&](size_t part) {
                        return [&, first = static_cast<int64_t>(part) *
                                           kRows](unsigned) -> Error {
                          QO_ASSIGN(Tensor rows,
                                    readFiniteRows(matrix, first, kRows));
                          rounder.round(rows, first, powers);
                          return Error::success();
                        };
                      })));
    matrix.release();
  }
  if (progress && !entries.empty())
    progress("Rounding", entries.size(), entries.size());
  return Error::success();
}

Value BlockWeights::create(Operation *layer, OpBuilder &builder) {
  Entry &entry = entries[entryOf.at(layer)];
  const EncodedTensor &packed = entry.packed;
  if (entry.constants.empty())
    entry.constants =
        makeElementsAttrs(builder.getContext(), packed,
                          getNodeName(layer) + ".quantized_weights");
  logDecision("weights", layer->getResult(0),
              "gets {0}-bit weights in blocks of {1}",
              packed.encoding.element.bits, packed.encoding.block.blockSize);
  return createDecode(builder, layer->getLoc(), packed.encoding, packed.shape,
                      entry.constants);
}
