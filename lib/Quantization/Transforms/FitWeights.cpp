//===- FitWeights.cpp - Quantizes the weights -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/FitWeights.h"

#include "Analysis/Attention.h"
#include "Analysis/Matrices.h"
#include "Analysis/Reach.h"
#include "Analysis/Roles.h"
#include "State/Parts.h"
#include "State/SampleSets.h"
#include "State/Threads.h"
#include "Transforms/Transforms.h"
#include "Weights/ModelWeights.h"
#include "quantopt/Dialect/Net/IR/Decoder.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PlanAttrs.h"
#include "quantopt/Support/Memory.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

Expected<std::vector<Sample>> quantopt::loadSamples(QuantizeState &state,
                                                    SampleSourcePtr samples,
                                                    bool heedsBudget) {
  QO_ASSIGN(std::unique_ptr<Interpreter> interpreter,
            interpretRunnable(state.getNetwork()));
  QO_ASSIGN(samples, hidePadding(samples, state.getNetwork(), *interpreter,
                                 getNumThreads(state)));
  // A run holds the float and the quantized tensors, and floats again to
  // compare them.
  constexpr size_t kCopies = 3;
  size_t budget = state.getConfig().memoryBudget << 20;
  size_t needed = 0;
  std::vector<Sample> loaded;
  for (size_t index : llvm::seq(samples->size())) {
    QO_ASSIGN(Sample sample, samples->fetch(index)());
    if (heedsBudget) {
      QO_ASSIGN(std::shared_ptr<const Plan> plan,
                inContext(samples->getName(index),
                          interpreter->getProgram().getPlanFor(sample)));
      needed += kCopies * plan->arenaSize;
      for (const Tensor &tensor : sample)
        needed += 2 * tensor.getDesc().getByteSize();
    }
    if (needed > budget)
      break;
    loaded.push_back(std::move(sample));
  }
  if (loaded.empty())
    return makeError("{0}: one sample needs {1} MB; raise 'memory_budget'",
                     state.getConfig().locate("memory_budget"),
                     (needed >> 20) + 1);
  if (loaded.size() < samples->size())
    emitRemark(state.getModule().getLoc())
        << "'memory_budget' has room to run " << loaded.size() << " of the "
        << samples->size() << " samples node by node";
  return loaded;
}

/// Returns the nodes whose weights have under 8 bits because an override or
/// the planner says so. Their own configuration cannot tell, as a preset may
/// give all nodes the same.
static Expected<DenseSet<Operation *>>
findNarrowed(const QuantizeState &state) {
  const QuantConfig &config = state.getConfig();
  auto isNarrow = [](const NodeConfig &node) {
    BlockType format = node.weights.format;
    return format == BlockType::None ? node.weights.bits < 8
                                     : format != BlockType::Q80;
  };
  std::vector<std::string> patterns;
  for (const auto &[pattern, entry] : llvm::concat<const Overrides::value_type>(
           config.customConfigs, config.layerOverrides)) {
    NodeConfig probe = config.node;
    probe.weights.bits = 8;
    probe.weights.format = BlockType::None;
    QO_TRY(applyOverride(entry, probe));
    if (isNarrow(probe))
      patterns.push_back(pattern);
  }
  DenseSet<Operation *> narrowed;
  auto tables = llvm::filter_to_vector(getAllOps(state.getNetwork().front()),
                                       isEmbedding);
  for (Operation *table : tables)
    if (auto precision = table->getAttrOfType<PrecisionAttr>(kPrecisionAttr);
        precision && (precision.getWeightBits() != 0 || precision.getFormat()))
      narrowed.insert(table);
  if (patterns.empty() || tables.empty())
    return narrowed;
  QO_ASSIGN(auto selections, selectValues(state, patterns));
  for (ArrayRef<Value> values : selections)
    for (Value value : values) {
      Operation *node = value.getDefiningOp();
      if (!node || !isNarrow(state.getNodeConfig(value)))
        continue;
      narrowed.insert(node);
      if (isEmbedding(node) &&
          state.getPlacement(node).kind == Placement::Kind::WeightOnly &&
          !getsPackedBlocks(node, state) && isDecoder(state.getNetwork()))
        return makeError(
            "{0}: a table can have under 8 bits only in blocks that fit its "
            "rows, as with 'preset=llm_int4'; use those, or drop the override",
            describeNode(node));
    }
  return narrowed;
}

Error quantopt::fitWeights(QuantizeState &state) {
  using Fit = ModelWeights::Fit;
  Fit fit = Fit::None;
  SampleSourcePtr toFit;
  if (state.getModule()->hasAttr(kFitWeightsAttr)) {
    QO_ASSIGN(SampleSplit split, splitForFitting(state));
    toFit = split.toFit;
  }
  if (toFit)
    fit = state.getConfig().node.hasDynamicBlocks() ? Fit::Packed : Fit::All;
  QO_ASSIGN(DenseSet<Operation *> narrowed, findNarrowed(state));
  auto weights = std::make_shared<ModelWeights>(state, narrowed, fit);
  if (llvm::any_of(getAllOps(state.getBody()),
                   [&](Operation *op) { return weights->wantsFit(op); })) {
    QO_ASSIGN(std::vector<Sample> samples,
              loadSamples(state, toFit, /*heedsBudget=*/fit == Fit::All));
    // The layers that are fitted make up for the errors of those that are not.
    if (fit == Fit::All)
      weights->roundUniform(state, /*isFinal=*/false);
    QO_TRY(fitLayers(*weights, std::move(samples), state));
  }
  QO_TRY(weights->roundPacked(state));
  // The next trial would only have to fault the memory in again.
  if (!state.getParts().progress.isTrial || toFit)
    trimHeap();
  weights->roundUniform(state, /*isFinal=*/true);
  state.getParts().weights = std::move(weights);
  return Error::success();
}
