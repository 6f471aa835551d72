//===- NestedOps.cpp - Nodes that hold nets -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/NestedOps.h"

#include "OpSupport.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Support/Limits.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

#define GET_OP_CLASSES
#include "quantopt/Dialect/Net/IR/NestedOps.cpp.inc"

void NetDialect::registerNestedOps() {
  addOperations<
#define GET_OP_LIST
#include "quantopt/Dialect/Net/IR/NestedOps.cpp.inc"
      >();
}

/// Checks that values of the `given` types can stand for the `wanted` ones.
static Error checkPassing(StringRef what, TypeRange given, TypeRange wanted) {
  if (given.size() != wanted.size())
    return makeError("the body needs {0} {1}s, not {2}", wanted.size(), what,
                     given.size());
  for (auto [index, from, to] : llvm::enumerate(given, wanted)) {
    auto a = dyn_cast<RankedTensorType>(from);
    auto b = cast<RankedTensorType>(to);
    if (!a || a.getElementType() != b.getElementType() ||
        !areCompatible(a.getShape(), b.getShape()))
      return makeError("{0} {1} of the body has type {2}, not {3}", what, index,
                       from, to);
  }
  return Error::success();
}

Error net::checkBody(Region &body, TypeRange arguments, TypeRange results) {
  Operation *op = body.getParentOp();
  QO_TRY(checkTensorTypes(op));
  if (getNestingDepth(op) >= kMaxNestingDepth)
    return makeError("nets may nest at most {0} deep", kMaxNestingDepth);
  auto yield = dyn_cast<YieldOp>(body.front().getTerminator());
  if (!yield)
    return makeError("the body must end in 'net.yield'");
  QO_TRY(checkPassing("argument", body.getArgumentTypes(), arguments));
  return checkPassing("result", yield.getOperandTypes(), results);
}

OperandRange IfOp::getPassedOperands() { return getInputs(); }
bool IfOp::runsBodyOnce() { return false; }

LogicalResult IfOp::verifyRegions() {
  for (Region &branch : (*this)->getRegions())
    if (failed(reportInvalid(*this, checkBody(branch, getInputs().getTypes(),
                                              getResultTypes()))))
      return failure();
  return success();
}

OperandRange LoopOp::getPassedOperands() {
  return getInputs().drop_front(getCarried());
}
bool LoopOp::runsBodyOnce() { return false; }

static Error checkLoop(LoopOp op) {
  size_t carried = op.getCarried();
  if (carried > op.getInputs().size() || carried > op.getNumResults())
    return makeError("cannot carry more values than it has inputs and results");
  SmallVector<Type> arguments{op.getTrips().getType().clone(ShapeRef()),
                              op.getCondition().getType().clone(ShapeRef())};
  llvm::append_range(arguments, op.getInputs().getTypes());
  Operation *yield = op.getBody().front().getTerminator();
  auto condition = dyn_cast_or_null<RankedTensorType>(
      yield->getNumOperands() ? yield->getOperand(0).getType() : nullptr);
  SmallVector<Type> yielded{op.getCondition().getType().clone(
      condition ? condition.getShape() : ShapeRef())};
  for (OpResult result : op.getResults()) {
    RankedTensorType type = getTensorType(result);
    bool isStacked = result.getResultNumber() >= carried;
    if (isStacked && type.getRank() == 0)
      return makeError("a stacked result needs an axis");
    yielded.push_back(type.clone(type.getShape().drop_front(isStacked)));
  }
  QO_TRY(checkBody(op.getBody(), arguments, yielded));
  return checkPassing("carried value",
                      TypeRange(op.getInputs()).take_front(carried),
                      TypeRange(op.getResults()).take_front(carried));
}

LogicalResult LoopOp::verifyRegions() {
  return reportInvalid(*this, checkLoop(*this));
}

OperandRange SubgraphOp::getPassedOperands() { return getInputs(); }

bool SubgraphOp::runsBodyOnce() { return true; }

LogicalResult SubgraphOp::verifyRegions() {
  return reportInvalid(
      *this, checkBody(getBody(), getOperandTypes(), getResultTypes()));
}
