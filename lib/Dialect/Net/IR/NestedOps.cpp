//===- NestedOps.cpp - Nodes that hold nets -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/NestedOps.h"

#include "OpSupport.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"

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

static Error checkBody(Region &body, TypeRange arguments, TypeRange results) {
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

OperandRange SubgraphOp::getPassedOperands() { return getInputs(); }

bool SubgraphOp::runsBodyOnce() { return true; }

LogicalResult SubgraphOp::verifyRegions() {
  return reportInvalid(
      *this, checkBody(getBody(), getOperandTypes(), getResultTypes()));
}
