//===- Traversal.cpp - The walk that passes share -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/Traversal.h"

#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "quantopt/Dialect/Net/IR/Nesting.h"
#include <variant>

using namespace mlir;
using namespace quantopt;

NetworkSchedule::NetworkSchedule(Block &body) : edges{{kNoEdge}} {
  for (Value argument : body.getArguments())
    addEdge(argument);
  // Dominance makes the order within a block topological.
  for (Operation &op : body) {
    Node node{&op};
    for (Value operand : op.getOperands()) {
      node.inputs.push_back(edgeOf.lookup(operand));
      ++edges[node.inputs.back()].readers;
    }
    if (op.hasTrait<OpTrait::IsTerminator>()) {
      outputs.assign(node.inputs);
      break;
    }
    for (Value result : op.getResults())
      node.outputs.push_back(addEdge(result));
    pending[&op] = nodes.size();
    nodes.push_back(std::move(node));
  }
}

NetworkSchedule::Edge NetworkSchedule::addEdge(Value value) {
  Edge edge = edges.size();
  edges.push_back({edge});
  edgeOf[value] = edge;
  return edge;
}

NetworkSchedule::Edge NetworkSchedule::resolve(Edge edge) const {
  while (edges[edge].source != edge)
    edge = edges[edge].source;
  return edge;
}

void NetworkSchedule::enter(const Node &node) { pending.erase(node.op); }

void NetworkSchedule::notifyOperationReplaced(Operation *op,
                                              ValueRange replacements) {
  for (auto [value, replacement] : llvm::zip(op->getResults(), replacements)) {
    Edge edge = edgeOf.lookup(value);
    if (!pending.contains(op)) {
      // The replacement stands for a node that has had its turn.
      edgeOf.try_emplace(replacement, edge);
      continue;
    }
    Edge source = resolve(edgeOf.lookup(replacement));
    if (source == edge)
      continue;
    edges[edge].source = source;
    edges[source].readers += std::exchange(edges[edge].readers, 0);
  }
}

void NetworkSchedule::notifyOperationErased(Operation *op) {
  // A new op may get the same address.
  for (Value result : op->getResults())
    edgeOf.erase(result);
  auto found = pending.find(op);
  if (found == pending.end())
    return;
  nodes[found->second].op = nullptr;
  pending.erase(found);
}

LogicalResult quantopt::traverseNetwork(
    Block &body,
    function_ref<LogicalResult(Operation *, RewriterBase &)> visit) {
  using Nothing = std::monostate;
  Nothing state;
  return traverseNetwork<Nothing>(
      body, SmallVector<Nothing>(body.getNumArguments()), state,
      [&](Operation *node, ArrayRef<Nothing>, Nothing &,
          RewriterBase &rewriter) -> FailureOr<SmallVector<Nothing>> {
        if (failed(visit(node, rewriter)))
          return failure();
        return SmallVector<Nothing>();
      });
}

llvm::Error quantopt::tryEachNode(
    Block &body, function_ref<llvm::Error(Operation *, RewriterBase &)> visit) {
  llvm::Error error = llvm::Error::success();
  std::ignore =
      traverseNetwork(body, [&](Operation *node, RewriterBase &rewriter) {
        for (Block *nested : net::getNestedNets(node))
          if (!error)
            error = joinErrors(std::move(error), tryEachNode(*nested, visit));
        if (!error)
          error = joinErrors(std::move(error), visit(node, rewriter));
        return failure(static_cast<bool>(error));
      });
  return error;
}

void quantopt::eraseDeadNodes(Block &body) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
    if (isOpTriviallyDead(&op))
      op.erase();
    else
      for (Block *nested : net::getNestedNets(&op))
        eraseDeadNodes(*nested);
}
