//===- RewriteQuantized.cpp - The quantizing walk -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Rewrite/NodeRewriter.h"

#include "Analysis/ReadersView.h"
#include "Analysis/Roles.h"
#include "Rewrite/RewriteQuantized.h"
#include "State/Parts.h"
#include "State/SampleSets.h"
#include "Transforms/FitWeights.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Dialect/Net/IR/Traversal.h"
#include "quantopt/Dialect/Net/IR/UpgradeWeights.h"
#include "quantopt/Support/Job.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using Wires = SmallVector<Wire>;

namespace {
class Walk {
public:
  /// With an executor, the walk runs each node to measure its error.
  Walk(WalkExecutor *executor, ModelWeights &weights, Error &failure)
      : executor(executor), weights(weights), firstError(failure) {}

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
          NodeRewriter(state, rewriter, &weights).rewrite(node, inputs);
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
               weights, firstError)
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
    return measure(node, inputs, outputs.front(), state);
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
    ReadersView readers(executor->getTwin(node)->getResult(0), state);
    // Rounding to tenths of a dB hides the effect of the order of the samples.
    auto measureAgainst = [&](const Batch &reference) {
      return static_cast<float>(
          std::round(measureSqnr(real, reference, readers) * 10) / 10);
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
  ModelWeights &weights;
  Error &firstError;
};
} // namespace

static Expected<std::unique_ptr<WalkExecutor>>
createExecutor(QuantizeState &state) {
  if (state.getConfig().measuresError) {
    QO_ASSIGN(SampleSourcePtr samples, openCalibrationSamples(state));
    return WalkExecutor::create(state, samples);
  }
  state.getReference() = state.getNetwork().clone();
  return nullptr;
}

Error quantopt::rewriteQuantized(QuantizeState &state) {
  // A file cannot hold the weights that an earlier process has fitted.
  if (!state.getParts().weights)
    QO_TRY(fitWeights(state));
  std::shared_ptr<ModelWeights> weights = std::move(state.getParts().weights);
  Block &body = state.getBody();
  Wires inputs;
  for (Value argument : body.getArguments())
    inputs.push_back({argument, argument});
  QO_ASSIGN(std::unique_ptr<WalkExecutor> executor, createExecutor(state));
  if (executor)
    for (auto [wire, batch] : llvm::zip_equal(inputs, executor->takeInputs()))
      wire.reference = wire.actual = batch;
  Error error = Error::success();
  FailureOr<Wires> outputs =
      Walk(executor.get(), *weights, error).visitNet(state, inputs);
  QO_TRY(std::move(error));

  OpBuilder builder(body.getTerminator());
  for (auto [operand, wire] :
       llvm::zip_equal(body.getTerminator()->getOpOperands(), *outputs)) {
    QO_ASSIGN(Value value, NodeRewriter(state, builder).rewriteOutput(wire));
    operand.set(value);
  }
  eraseDeadNodes(body);
  encodeWeights(state.getNetwork(), /*isFinal=*/true);
  assignNodeNames(state.getNetwork());
  state.clearPlan();
  // The size and the kernels of the result depend on keys that a trial may set.
  state.getParts().configuration.record();
  for (Operation *op : getAllOps(body))
    if (isa<QuantizeOp, DequantizeOp, RequantizeOp>(op))
      logDecision("casts", op->getOperand(0), "gets a {0}", op->getName());
  return Error::success();
}
