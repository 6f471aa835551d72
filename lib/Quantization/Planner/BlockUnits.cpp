//===- BlockUnits.cpp - The options of layers with packed blocks ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Blame tells what a matrix's present encoding costs. Any other encoding costs
// more or less than that by the ratio of their errors on a few of its rows,
// with that of the input, which is rounded in the same blocks.

#include "Planner/BlockUnits.h"

#include "Analysis/Costs.h"
#include "Analysis/Roles.h"
#include "Analysis/Taps.h"
#include "Planner/FormatTimes.h"
#include "State/Threads.h"
#include "Transforms/Transforms.h"
#include "Weights/PackedRows.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Support/Parallel.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static bool isOverridden(Operation *node, const llvm::StringSet<> &names) {
  return names.contains(getResultName(node));
}

static PrecisionAttr describe(const Encoding &encoding, int64_t configuredSize,
                              MLIRContext *context) {
  if (encoding.layout != BlockType::None)
    return PrecisionAttr::get(
        context, PlacementKind::Dynamic, 0, 0, 0,
        StringAttr::get(context, getName(encoding.layout)));
  int64_t size = encoding.block.blockSize;
  return PrecisionAttr::get(
      context, PlacementKind::Dynamic, encoding.element.bits, 0,
      size == configuredSize ? 0 : static_cast<unsigned>(size), nullptr);
}

Expected<Precisions> quantopt::narrowTables(const QuantizeState &state) {
  QO_ASSIGN(llvm::StringSet<> overridden, findOverriddenNames(state));
  SmallVector<Operation *> ops = getAllOps(state.getBody());
  auto pinned = llvm::filter_to_vector(ops, [&](Operation *op) {
    auto product = dyn_cast<MatMulOp>(op);
    return product && isOverridden(op, overridden) &&
           product.getFilterLayout() && !getConstantWeights(op).empty();
  });
  Precisions precisions;
  for (Operation *table : llvm::make_filter_range(ops, isEmbedding)) {
    const NodeConfig &config = state.getNodeConfig(table->getResult(0));
    Matrix matrix(table);
    auto pinsTable = [&](Operation *op) { return Matrix(op) == matrix; };
    if (config.hasDynamicBlocks() && matrix.depth >= config.weights.blockSize &&
        !isOverridden(table, overridden) && llvm::none_of(pinned, pinsTable))
      precisions[getResultName(table)] = describe(
          chooseBlocks(config.weights, matrix.depth, state.getTarget()),
          config.weights.blockSize, table->getContext());
  }
  return precisions;
}

namespace {

/// Holds a group of nodes that must share one encoding.
struct Members {
  SmallVector<Operation *, 1> nodes;
  Encoding encoding;
  /// There are several matrices in a stack of experts.
  llvm::SmallDenseSet<Attribute> matrices;
  /// A table has this precision in the first plan.
  PrecisionAttr precision;
  double multiplyAdds = 0;
};

class BlockLister {
public:
  BlockLister(const Members &members, const QuantizeState &state)
      : members(members), state(state), layer(members.nodes.back()),
        matrix(layer), config(state.getNodeConfig(layer->getResult(0))) {
    if (!isEmbedding(layer))
      importance = findImportance(layer, state);
  }

  Unit run(const Leeway &leeway) const {
    constexpr double kFloatSlowdown = 3;
    Unit unit{members.nodes, {measure(members.encoding)}};
    unit.options.front().precision = members.precision;
    for (const Encoding &encoding : listEncodings(leeway.lowersWeights))
      if (encoding != members.encoding &&
          (encoding.element.bits > members.encoding.element.bits
               ? leeway.raises
               : leeway.lowersWeights))
        unit.options.push_back(measure(encoding));
    if (leeway.raises && leeway.allowsFloat)
      unit.options.push_back(
          {.precision = PrecisionAttr::get(
               layer->getContext(), PlacementKind::Float, 0, 0, 0, nullptr),
           .weightBits = 32,
           .own = {.time = kFloatSlowdown * getTime(members.encoding),
                   .bytes = static_cast<double>(sizeof(float) *
                                                members.matrices.size() *
                                                matrix.rows * matrix.depth)}});
    return unit;
  }

private:
  SmallVector<Encoding> listEncodings(bool variesSize) const {
    SmallVector<Encoding> all = llvm::map_to_vector(
        listFormats(state.getTarget(), matrix.depth), Encoding::getBlocks);
    if (!all.empty())
      return all;
    const std::vector<int64_t> &allowed = state.getTarget().blockSizes;
    int64_t configured = config.weights.blockSize;
    for (unsigned bits : {4, 8})
      for (int64_t size : {4 * configured, 2 * configured, configured})
        if (size == configured ||
            (variesSize && size <= 128 && matrix.depth % size == 0 &&
             (allowed.empty() || llvm::is_contained(allowed, size)))) {
          NodeConfig node =
              applyPrecision(describe(Encoding::getPacked(bits, size, false),
                                      configured, layer->getContext()),
                             config, state.getTarget());
          all.push_back(
              chooseBlocks(node.weights, matrix.depth, state.getTarget()));
          all.back().scaleType = members.encoding.scaleType;
        }
    return all;
  }

  double getTime(const Encoding &encoding) const {
    const auto &times = state.getTarget().formatTimes;
    auto found = times.find(encoding.layout);
    return found == times.end() ? 0 : found->second * members.multiplyAdds;
  }

  double countBytes(const Encoding &encoding) const {
    return static_cast<double>(
        members.matrices.size() *
        encoding.countBytes({matrix.rows, matrix.depth}));
  }

  /// Returns the power of the error in each input, which the kernel rounds in
  /// blocks of `size`. One large input coarsens its whole block.
  std::vector<float> estimateInputNoise(int64_t size) const {
    // The peak of a block of alike inputs has this many times their power.
    constexpr float kUsualPeak = 6;
    std::vector<float> noise;
    for (size_t first = 0; first < importance.size(); first += size) {
      ArrayRef<float> block =
          ArrayRef(importance).drop_front(first).take_front(size);
      float peak = std::max(*llvm::max_element(block),
                            kUsualPeak * llvm::sum_of(block) /
                                static_cast<float>(block.size()));
      noise.resize(first + block.size(), peak / (12 * INT8_MAX * INT8_MAX));
    }
    return noise;
  }

  Option measure(const Encoding &encoding) const {
    std::vector<float> noise = estimateInputNoise(encoding.block.blockSize);
    std::unique_ptr<Grid> probe = makeProbe(matrix, encoding, config);
    probe->choose(importance);
    double error = std::numeric_limits<float>::min();
    for (int64_t row : llvm::seq(probe->weights.rows))
      for (int64_t column : llvm::seq(matrix.depth)) {
        float value = probe->weights.getRow(row)[column];
        double miss = probe->round(row, column, value) - value;
        error += importance.empty() ? miss * miss
                                    : miss * miss * importance[column] +
                                          value * value * noise[column];
      }
    unsigned bits = encoding.element.bits;
    // The estimates scale the noise by the bits, so `weightShare` leaves that
    // out.
    return {.precision = describe(encoding, config.weights.blockSize,
                                  layer->getContext()),
            .kind = PlacementKind::Dynamic,
            .weightBits = bits,
            .own = {.time = getTime(encoding), .bytes = countBytes(encoding)},
            .weightShare = std::ldexp(error, 2 * static_cast<int>(bits))};
  }

  const Members &members;
  const QuantizeState &state;
  /// This is the layer that is tied to a table, if there is one.
  Operation *layer;
  Matrix matrix;
  const NodeConfig &config;
  std::vector<float> importance;
};

} // namespace

/// Rescales each option's time to what it adds to a plan's time. A plan has the
/// time 1 if it is as slow as the requested size allows.
static void turnTimesIntoTolls(MutableArrayRef<Unit> units,
                               ArrayRef<Members> groups,
                               const QuantizeState &state,
                               const QuantizeState &start) {
  const Goal &goal = state.getConfig().goal;
  const Target &target = state.getTarget();
  double multiplyAdds = llvm::sum_of(
      llvm::map_range(groups, std::mem_fn(&Members::multiplyAdds)), 0.0);
  if (goal.speed == false || multiplyAdds == 0 || !target.hasOnlyFormats() ||
      target.formatTimes.empty()) {
    for (Unit &unit : units)
      for (Option &option : unit.options)
        option.own.time = 0;
    return;
  }

  int64_t vocabulary = 0;
  for (const Members &members : groups)
    if (Operation *node = members.nodes.front(); isEmbedding(node))
      vocabulary = std::max(vocabulary, Matrix(node).rows);

  std::vector<FormatLoad> loads;
  double bytes =
      goal.size ? *goal.size * 1e6 - countGoalBytes(start.getNetwork()) : 0;
  for (auto [unit, members] : llvm::zip_equal(units, groups)) {
    Matrix matrix(members.nodes.back());
    loads.push_back({matrix.depth,
                     static_cast<double>(members.matrices.size() * matrix.rows *
                                         matrix.depth),
                     members.multiplyAdds, matrix.rows == vocabulary});
    bytes += unit.options.front().own.bytes;
  }
  double allowed = findAllowedTime(loads, bytes, target);
  for (auto [unit, members] : llvm::zip_equal(units, groups))
    for (Option &option : unit.options)
      option.own.time =
          Objective::kFormatToll *
          (option.own.time / allowed - members.multiplyAdds / multiplyAdds);
}

std::vector<Unit> quantopt::listBlockUnits(const QuantizeState &state,
                                           const QuantizeState &start,
                                           const llvm::StringSet<> &overridden,
                                           const SeenShapes &seen,
                                           const Leeway &leeway) {
  llvm::StringMap<Operation *> twins = indexNodes(start.getNetwork());
  llvm::MapVector<Attribute, Members> groups;
  for (Operation *node : getAllOps(state.getBody())) {
    if (!(isEmbedding(node) || isa<MatMulOp>(node)) ||
        getConstantWeights(node).empty())
      continue;
    Operation *twin = twins.lookup(getResultName(node));
    auto decode = twin && twin->getName() == node->getName()
                      ? twin->getOperand(isEmbedding(node) ? 0 : 1)
                            .getDefiningOp<DecodeOp>()
                      : nullptr;
    if (!decode || !decode.getFormat().isPacked)
      continue;
    Attribute data = decode.getData().getDefiningOp<ConstantOp>().getValue();
    Attribute stack = node->getAttr(kStackAttr);
    Members &members = groups[stack ? stack : data];
    members.nodes.push_back(node);
    members.encoding = decode.getFormat();
    members.matrices.insert(data);
    members.multiplyAdds += countMultiplyAdds(node, seen);
    if (isEmbedding(node) && leeway.lowersWeights && !leeway.overridesUser)
      members.precision =
          describe(members.encoding,
                   state.getNodeConfig(node->getResult(0)).weights.blockSize,
                   node->getContext());
  }
  groups.remove_if([&](const auto &group) {
    return !leeway.overridesUser &&
           llvm::any_of(group.second.nodes, [&](Operation *node) {
             return isOverridden(node, overridden);
           });
  });
  std::vector<Unit> units(groups.size());
  forEachInParallel(
      units.size(), getNumThreads(state), [&](size_t index, unsigned) {
        units[index] =
            BlockLister(groups.begin()[index].second, state).run(leeway);
      });
  turnTimesIntoTolls(units, llvm::to_vector(llvm::make_second_range(groups)),
                     state, start);
  return units;
}
