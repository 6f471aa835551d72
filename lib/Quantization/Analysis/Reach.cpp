//===- Reach.cpp - The nodes that samples get to --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Reach.h"

#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Dialect/Net/IR/Network.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

NodeSet quantopt::findBehind(func::FuncOp network,
                             function_ref<bool(Operation *)> stops) {
  NodeSet behind;
  for (Operation &op : network.front().without_terminator()) {
    SmallVector<Operation *> parts{&op};
    for (Block *nested : getNestedNets(&op))
      parts.append(getAllOps(*nested));
    // The region of another dialect's op may read values from outside.
    auto readsBehind = [&](Operation *reader) {
      return llvm::any_of(reader->getOperands(),
                          [&](Value operand) {
                            return behind.contains(operand.getDefiningOp());
                          })
                 ? WalkResult::interrupt()
                 : WalkResult::advance();
    };
    if ((!behind.empty() && op.walk(readsBehind).wasInterrupted()) ||
        llvm::any_of(parts, [&](Operation *part) {
          return !part->hasTrait<OpTrait::IsTerminator>() && stops(part);
        }))
      behind.insert_range(parts);
  }
  return behind;
}

NodeSet quantopt::findUnrunnable(func::FuncOp network) {
  return findBehind(network, std::not_fn(hasEvaluator));
}

NodeSet quantopt::findUncalibrated(const QuantizeState &state) {
  func::FuncOp network = state.getNetwork();
  NodeSet needed;
  SmallVector<Operation *> ops = getAllOps(network.front());
  for (Operation *op : llvm::reverse(ops)) {
    bool isRounded = isa<WeightedOpInterface, NestingOpInterface>(op) ||
                     getNestingDepth(op) != 0 ||
                     (op->getNumResults() != 0 &&
                      state.getNodeConfig(op->getResult(0)).output);
    if (state.getTarget().isIntegerOnly || isRounded ||
        llvm::any_of(op->getUsers(),
                     [&](Operation *user) { return needed.contains(user); }))
      needed.insert(op);
  }
  return findBehind(network, [&](Operation *op) {
    return (isOpaque(op) && !needed.contains(op)) || !hasEvaluator(op);
  });
}

Expected<std::unique_ptr<Interpreter>>
quantopt::interpretRunnable(func::FuncOp network) {
  return Interpreter::create(network, findUnrunnable(network));
}

NodeSet quantopt::findUnobserved(const QuantizeState &state) {
  if (state.getStage() != QuantizeState::Stage::Calibrated)
    return {};
  NodeSet behind = findBehind(state.getNetwork(), [](Operation *op) {
    return isOpaque(op) ||
           (isNode(op) && !isa_and_nonnull<NetDialect>(op->getDialect()));
  });
  NodeSet unobserved;
  for (Operation *op : behind)
    if (isNode(op) && isa_and_nonnull<NetDialect>(op->getDialect()) &&
        !isa<NestingOpInterface>(op) && isF32Tensor(op->getResult(0)) &&
        !state.findStatistics(op->getResult(0)))
      unobserved.insert(op);
  return unobserved;
}
