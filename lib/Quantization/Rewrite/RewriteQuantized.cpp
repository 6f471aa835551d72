//===- RewriteQuantized.cpp - The quantizing walk -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Rewrite/Fences.h"
#include "Rewrite/NodeRewriter.h"

#include "Analysis/Matrices.h"
#include "Analysis/Roles.h"
#include "Rewrite/RewriteQuantized.h"
#include "State/SampleSets.h"
#include "Transforms/Transforms.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/Decoder.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Dialect/Net/IR/Traversal.h"
#include "quantopt/Dialect/Net/IR/UpgradeWeights.h"
#include "quantopt/Support/Job.h"
#include "quantopt/Support/Memory.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using Wires = SmallVector<Wire>;

namespace {
class Walk {
public:
  /// Without an executor, no node is run.
  /// If it `fits`, the weights that are not done `ahead` are fitted to their
  /// inputs.
  Walk(WalkExecutor *executor, bool fits, WeightsAhead &ahead, Error &failure)
      : executor(executor), fits(fits), ahead(ahead), firstError(failure) {}

  FailureOr<Wires> visitNet(QuantizeState &state, ArrayRef<Wire> inputs) {
    return traverseNetwork<Wire>(state.getBody(), inputs, state,
                                 std::bind_front(&Walk::visitNode, this));
  }

private:
  FailureOr<Wires> visitNode(Operation *node, ArrayRef<Wire> inputs,
                             QuantizeState &state, RewriterBase &rewriter) {
    Wires outputs;
    for (Value result : node->getResults())
      outputs.push_back({getOrigin(result), result});
    auto fail = [&](Error error) {
      firstError =
          joinErrors(std::move(firstError), atNode(node, std::move(error)));
      return failure();
    };
    if (Error error = checkNotCancelled())
      return fail(std::move(error));
    if (state.getPlacement(node).kind == Placement::Kind::Nested) {
      auto holder = cast<NestingOpInterface>(node);
      if (failed(visitNested(holder, inputs, state, rewriter, outputs)))
        return failure();
      if (holder.runsBodyOnce())
        return outputs;
    } else {
      Expected<Value> value =
          NodeRewriter(state, rewriter, fits ? executor : nullptr, &ahead)
              .rewrite(node, inputs);
      if (!value)
        return fail(value.takeError());
      if (*value)
        outputs.front().value = *value;
    }
    if (executor && executor->canRun(node) && !outputs.empty() &&
        !isConstant(node->getResult(0)))
      if (Error error = execute(node, inputs, outputs, state))
        return fail(std::move(error));
    return outputs;
  }

  /// Passed values keep their types on the way in, and a subgraph's results on
  /// the way out. Control flow takes and gives floats.
  LogicalResult visitNested(NestingOpInterface holder, ArrayRef<Wire> inputs,
                            QuantizeState &state, OpBuilder &builder,
                            Wires &outputs) {
    size_t numPassed = holder.getPassedOperands().size();
    for (auto [index, wire] : llvm::enumerate(inputs))
      holder->setOperand(index,
                         index + numPassed < inputs.size()
                             ? NodeRewriter(state, builder).restoreType(wire)
                             : wire.value);
    for (Block *nested : getNestedNets(holder)) {
      Wires arguments;
      for (Value argument : nested->getArguments().drop_back(numPassed))
        arguments.push_back({argument, argument});
      for (auto [argument, wire] :
           llvm::zip_equal(nested->getArguments().take_back(numPassed),
                           inputs.take_back(numPassed))) {
        setElementType(argument, getElementTypeOrSelf(wire.value));
        arguments.push_back(
            {wire.source, argument, wire.reference, wire.actual});
      }
      QuantizeState child = state.enterNetScope(*nested);
      FailureOr<Wires> results =
          Walk(holder.runsBodyOnce() && executor && executor->canRun(holder)
                   ? executor
                   : nullptr,
               fits, ahead, firstError)
              .visitNet(child, arguments);
      if (failed(results))
        return failure();
      OpBuilder atEnd(nested->getTerminator());
      for (auto [index, wire] : llvm::enumerate(*results)) {
        nested->getTerminator()->setOperand(
            index, holder.runsBodyOnce()
                       ? wire.value
                       : NodeRewriter(child, atEnd).restoreType(wire));
        if (!holder.runsBodyOnce())
          continue;
        Value result = holder->getResult(index);
        setElementType(result, getElementTypeOrSelf(wire.value));
        outputs[index] = {wire.source, result, wire.reference, wire.actual};
      }
    }
    return success();
  }

  Error execute(Operation *node, ArrayRef<Wire> inputs, Wires &outputs,
                QuantizeState &state) {
    SmallVector<std::pair<Value, Batch>> known;
    for (const Wire &wire : inputs)
      known.emplace_back(wire.value, wire.actual);
    QO_ASSIGN(
        SmallVector<Batch> references,
        executor->runFloat(
            node, llvm::map_to_vector(inputs, std::mem_fn(&Wire::reference))));
    QO_ASSIGN(
        SmallVector<Batch> actuals,
        executor->run(llvm::map_to_vector(outputs, std::mem_fn(&Wire::value)),
                      known));
    for (auto [wire, reference, actual] :
         llvm::zip_equal(outputs, references, actuals))
      std::tie(wire.reference, wire.actual) = std::tie(reference, actual);
    return state.getConfig().measuresError
               ? measure(node, inputs, outputs.front(), state)
               : Error::success();
  }

  Error measure(Operation *node, ArrayRef<Wire> inputs, const Wire &output,
                QuantizeState &state) {
    Placement placement = state.getPlacement(node);
    if (placement.kind == Placement::Kind::Float || !isa<NodeOpInterface>(node))
      return Error::success();
    const TableChain *chain = placement.kind == Placement::Kind::InTable
                                  ? &state.getTableChains()[placement.index]
                                  : nullptr;
    if (chain && node != chain->ops.back())
      return Error::success();
    Batch real = executor->toReal(output.actual, output.value.getType());
    // Tenths of a dB do not depend on the order of the samples.
    auto measureAgainst = [&](const Batch &reference) {
      return static_cast<float>(std::round(measureSqnr(real, reference) * 10) /
                                10);
    };
    SmallVector<float> figures{measureAgainst(output.reference)};
    // The last op of a chain does not see the chain's input.
    if (!chain || chain->ops.size() == 1) {
      QO_ASSIGN(SmallVector<Batch> ideal,
                executor->runFloat(
                    node, llvm::map_to_vector(inputs, [&](const Wire &wire) {
                      return executor->toReal(wire.actual,
                                              wire.value.getType());
                    })));
      figures.push_back(measureAgainst(ideal.front()));
    }
    Operation *holder = output.value.getDefiningOp();
    while (!isNode(holder) && holder->getOperand(0).getDefiningOp())
      holder = holder->getOperand(0).getDefiningOp();
    holder->setAttr(kSqnrAttr,
                    DenseF32ArrayAttr::get(node->getContext(), figures));

    return Error::success();
  }

  WalkExecutor *executor;
  bool fits;
  WeightsAhead &ahead;
  Error &firstError;
};
} // namespace

static Expected<std::unique_ptr<WalkExecutor>>
createExecutor(QuantizeState &state, const SampleSourcePtr &toFit) {
  if (toFit)
    return WalkExecutor::create(state, toFit);
  if (state.getConfig().measuresError) {
    QO_ASSIGN(SampleSourcePtr samples, openCalibrationSamples(state));
    return WalkExecutor::create(state, samples);
  }
  state.getReference() = state.getNetwork().clone();
  return nullptr;
}

/// The nodes whose weights have under 8 bits because an override says so. Their
/// own configuration cannot tell, as a preset may give all nodes the same.
static Expected<DenseSet<Operation *>>
findNarrowed(const QuantizeState &state) {
  const QuantConfig &config = state.getConfig();
  std::vector<std::string> patterns;
  for (const auto &[pattern, entry] : llvm::concat<const Overrides::value_type>(
           config.customConfigs, config.layerOverrides)) {
    NodeConfig probe = config.node;
    probe.weights.bits = 8;
    QO_TRY(applyOverride(entry, probe));
    if (probe.weights.bits < 8)
      patterns.push_back(pattern);
  }
  DenseSet<Operation *> narrowed;
  if (patterns.empty() ||
      llvm::none_of(getAllOps(state.getNetwork().front()), isEmbedding))
    return narrowed;
  QO_ASSIGN(auto selections, selectValues(state, patterns));
  for (ArrayRef<Value> values : selections)
    for (Value value : values) {
      Operation *node = value.getDefiningOp();
      if (!node || state.getNodeConfig(value).weights.bits >= 8)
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

Error quantopt::rewriteQuantized(QuantizeState &state) {
  SampleSourcePtr toFit;
  if (state.getModule()->hasAttr(kFitWeightsAttr)) {
    QO_ASSIGN(SampleSplit samples, splitForFitting(state));
    toFit = samples.toFit;
  }
  QO_ASSIGN(DenseSet<Operation *> narrowed, findNarrowed(state));
  BlockWeights blocks(state, narrowed);
  if (toFit) {
    QO_TRY(fitBlocks(blocks, toFit, state));
    if (state.getConfig().node.hasDynamicBlocks())
      toFit = nullptr;
  }
  QO_TRY(blocks.roundRest());
  trimHeap();
  Block &body = state.getBody();
  Wires inputs;
  for (Value argument : body.getArguments())
    inputs.push_back({argument, argument});
  QO_ASSIGN(std::unique_ptr<WalkExecutor> executor,
            createExecutor(state, toFit));
  if (executor)
    for (auto [wire, batch] : llvm::zip_equal(inputs, executor->takeInputs()))
      wire.reference = wire.actual = batch;
  state.startWalk();
  WeightsAhead ahead;
  ahead.blocks = &blocks;
  ahead.prepare(state, /*onlyShared=*/toFit != nullptr);
  Error error = Error::success();
  FailureOr<Wires> outputs =
      Walk(executor.get(), toFit != nullptr, ahead, error)
          .visitNet(state, inputs);
  QO_TRY(std::move(error));

  OpBuilder builder(body.getTerminator());
  for (auto [operand, wire] :
       llvm::zip_equal(body.getTerminator()->getOpOperands(), *outputs)) {
    QO_ASSIGN(Value value, NodeRewriter(state, builder).rewriteOutput(wire));
    operand.set(value);
  }
  eraseDeadNodes(body);
  encodeWeights(state.getNetwork(), /*isFinal=*/true);
  if (state.getTarget().needsFences)
    addFences(body);
  assignNodeNames(state.getNetwork());
  state.clearPlacements();
  for (Operation *op : getAllOps(body))
    if (isa<QuantizeOp, DequantizeOp, RequantizeOp>(op))
      logDecision("casts", op->getOperand(0), "gets a {0}", op->getName());
  return Error::success();
}
