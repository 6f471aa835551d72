//===- Nesting.cpp - Looking through nested nets --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/Nesting.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/NestedOps.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Support/Limits.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

unsigned net::getNestingDepth(Operation *op) {
  unsigned depth = 0;
  while (
      isa_and_nonnull<NestingOpInterface, CompositeOp>(op = op->getParentOp()))
    ++depth;
  return depth;
}

SmallVector<Block *, 2> net::getNestedNets(Operation *op) {
  SmallVector<Block *, 2> nets;
  if (isa<NestingOpInterface>(op))
    for (Region &region : op->getRegions())
      nets.push_back(&region.front());
  return nets;
}

static void appendOps(Block &body, SmallVector<Operation *> &ops) {
  for (Operation &op : body) {
    ops.push_back(&op);
    for (Block *nested : getNestedNets(&op))
      appendOps(*nested, ops);
  }
}

SmallVector<Operation *> net::getAllOps(Block &body) {
  SmallVector<Operation *> ops;
  appendOps(body, ops);
  return ops;
}

Value net::getPassedValue(Value value) {
  if (auto result = dyn_cast<OpResult>(value)) {
    auto holder = dyn_cast<NestingOpInterface>(result.getOwner());
    if (!holder || !holder.runsBodyOnce())
      return {};
    return getNestedNets(holder).front()->getTerminator()->getOperand(
        result.getResultNumber());
  }
  auto argument = cast<BlockArgument>(value);
  auto holder =
      dyn_cast<NestingOpInterface>(argument.getOwner()->getParentOp());
  if (!holder)
    return {};
  OperandRange passed = holder.getPassedOperands();
  size_t fromEnd =
      argument.getOwner()->getNumArguments() - argument.getArgNumber();
  return fromEnd <= passed.size() ? passed[passed.size() - fromEnd] : Value();
}

Value net::getOrigin(Value value) {
  while (Value passed = getPassedValue(value))
    value = passed;
  return value;
}

void net::sinkConstants(Operation *op) {
  SmallVector<Block *, 2> nets = getNestedNets(op);
  size_t numPassed = cast<NestingOpInterface>(op).getPassedOperands().size();
  // Counts from the end, past the operands that stay.
  for (size_t fromEnd = 1; numPassed-- > 0;) {
    unsigned index = op->getNumOperands() - fromEnd;
    Value passed = op->getOperand(index);
    auto getArgument = [&](Block *net) {
      return net->getArgument(net->getNumArguments() - fromEnd);
    };
    for (Block *net : nets)
      if (isConstant(passed) && !getArgument(net).use_empty())
        getArgument(net).replaceAllUsesWith(OpBuilder::atBlockBegin(net)
                                                .clone(*passed.getDefiningOp())
                                                ->getResult(0));
    if (!llvm::all_of(
            nets, [&](Block *net) { return getArgument(net).use_empty(); })) {
      ++fromEnd;
      continue;
    }
    for (Block *net : nets)
      net->eraseArgument(getArgument(net).getArgNumber());
    op->eraseOperand(index);
  }
}

namespace {
class CallExpander {
public:
  explicit CallExpander(func::FuncOp network)
      : symbols(network->getParentOp()), active{network} {}

  Error expand(Block &body) {
    for (Operation &next : llvm::make_early_inc_range(body)) {
      Operation *op = &next;
      if (auto call = dyn_cast<func::CallOp>(op)) {
        QO_TRY(expandCall(call));
      } else if (isa<NestingOpInterface>(op)) {
        QO_TRY(expandNested(op));
      } else if (!isa<ConstantOp>(op)) {
        adoptConstant(op);
      }
    }
    return Error::success();
  }

  /// Erases the expanded callees. A callee stays if something still calls it,
  /// or if it is public and the network is marked as the entry.
  void eraseCallees() {
    for (bool erased = true; erased && !callees.empty();) {
      // One walk serves all callees. It fails if unknown ops may hide uses.
      auto uses = SymbolTable::getSymbolUses(&symbols.getOp()->getRegion(0));
      if (!uses)
        return;
      DenseSet<StringAttr> used;
      for (const SymbolTable::SymbolUse &use : *uses)
        used.insert(use.getSymbolRef().getRootReference());
      erased = callees.remove_if([&](func::FuncOp callee) {
        if (used.contains(callee.getNameAttr()) ||
            (callee.isPublic() && active.front()->hasAttr(kEntryAttr)))
          return false;
        symbols.erase(callee);
        return true;
      });
    }
  }

private:
  static void adoptConstant(Operation *op) {
    ElementsAttr value;
    if (!matchPattern(op, m_Constant(&value)) ||
        errorToBool(checkElementsAttr(value)) ||
        value.getType() != op->getResult(0).getType() ||
        llvm::none_of(op->getUsers(), [](Operation *user) {
          return isa_and_nonnull<NetDialect>(user->getDialect()) ||
                 isa<func::CallOp>(user);
        }))
      return;
    OpBuilder builder(op);
    op->replaceAllUsesWith(
        ConstantOp::create(builder, op->getLoc(), value.getType(), value));
    op->erase();
  }

  Error expandNested(Operation *op) {
    sinkConstants(op);
    for (Block *nested : getNestedNets(op))
      QO_TRY(expand(*nested));
    return Error::success();
  }

  Error expandCall(func::CallOp call) {
    auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
    // A function without a body is an external node.
    if (!callee || callee.isExternal())
      return Error::success();
    QO_TRY(inContext("function '" + callee.getName() + "'",
                     checkSignature(callee)));
    if (llvm::is_contained(active, callee))
      return makeError("function '{0}' calls itself; a network cannot recurse",
                       callee.getName());
    QO_TRY(checkLimit(Limit::NestingDepth, getNestingDepth(call) + 1));
    callee.walk([&](Operation *) { ++numCopied; });
    QO_TRY(checkLimit(Limit::Nodes, numCopied));
    OpBuilder builder(call);
    auto subgraph = SubgraphOp::create(
        builder, call.getLoc(), call.getResultTypes(), call.getOperands(),
        builder.getStringAttr(getNodeName(call).empty() ? callee.getName()
                                                        : getNodeName(call)),
        nullptr);
    for (Operation *source : {callee.getOperation(), call.getOperation()})
      if (Attribute backend = source->getAttr(kBackendAttr))
        subgraph->setAttr(kBackendAttr, backend);
    IRMapping mapping;
    callee.getBody().cloneInto(&subgraph.getBody(), mapping);
    Operation *end = subgraph.getBody().front().getTerminator();
    builder.setInsertionPoint(end);
    YieldOp::create(builder, end->getLoc(), end->getOperands());
    end->erase();
    call.replaceAllUsesWith(subgraph);
    call.erase();

    callees.insert(callee);
    active.push_back(callee);
    Error error = expandNested(subgraph);
    active.pop_back();
    return error;
  }

  SymbolTable symbols;
  /// Holds the chain of functions that are being expanded, outermost first.
  SmallVector<func::FuncOp> active;
  llvm::SetVector<func::FuncOp> callees;
  int64_t numCopied = 0;
};

} // namespace

Error net::expandCalls(func::FuncOp network) {
  CallExpander expander(network);
  QO_TRY(expander.expand(network.front()));
  expander.eraseCallees();
  return Error::success();
}

void net::inlineSubgraphs(func::FuncOp network, bool keepFloat) {
  SmallVector<Operation *> ops = getAllOps(network.front());
  // The innermost go first, so that names gain their scopes one by one.
  for (Operation *op : llvm::reverse(ops)) {
    auto subgraph = dyn_cast<SubgraphOp>(op);
    if (!subgraph || (keepFloat && op->hasAttr(kFloatReasonAttr)))
      continue;
    Block &body = subgraph.getBody().front();
    for (Operation &node : body)
      if (!getNodeName(&node).empty() && !getNodeName(op).empty())
        setNodeName(&node, getNodeName(op) + "/" + getNodeName(&node));
    replaceByBody(op);
  }
}

void net::replaceByBody(Operation *op) {
  Block &body = op->getRegion(0).front();
  for (auto [argument, operand] :
       llvm::zip_equal(body.getArguments(), op->getOperands()))
    argument.replaceAllUsesWith(operand);
  op->replaceAllUsesWith(body.getTerminator()->getOperands());
  body.getTerminator()->erase();
  op->getBlock()->getOperations().splice(op->getIterator(),
                                         body.getOperations());
  op->erase();
}

Error net::flattenNetwork(func::FuncOp network) {
  auto findNesting = [](Operation *op) {
    return isa<func::CallOp, SubgraphOp>(op) ? WalkResult::interrupt()
                                             : WalkResult::advance();
  };
  if (!network.walk(findNesting).wasInterrupted())
    return Error::success();
  QO_TRY(expandCalls(network));
  assignNodeNames(network);
  inlineSubgraphs(network);
  return Error::success();
}
