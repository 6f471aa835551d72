//===- LiteRtSharing.cpp - Tensors that LiteRT would overwrite ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "LiteRtSharing.h"

#include "quantopt/Dialect/Net/IR/CompositeOps.h"

#include "llvm/ADT/DenseSet.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::litert;
using namespace quantopt::net;

static bool isView(CompositeOp op) {
  return op &&
         llvm::is_contained({"BITCAST", "EXPAND_DIMS", "RESHAPE", "SQUEEZE"},
                            op.getOpType());
}

static bool mayOverwrite(CompositeOp op) {
  return op && llvm::is_contained({"ADD", "DIV", "DYNAMIC_UPDATE_SLICE", "MUL",
                                   "SOFTMAX", "SUB"},
                                  op.getOpType());
}

/// LiteRT overwrites no scalar, and no operand that is broadcast.
static bool fitsResult(Value operand, CompositeOp op) {
  RankedTensorType from = getTensorType(operand);
  RankedTensorType to = getTensorType(op.getResult(0));
  return from.getRank() > 0 &&
         (!from.hasStaticShape() || !to.hasStaticShape() ||
          from.getNumElements() == to.getNumElements());
}

static Value createCopy(Value value, LiteRtBuilder &file) {
  // A slice is the better copy, because XNNPACK takes it.
  RankedTensorType type = getTensorType(value);
  if (type.getRank() > kMostSlicedAxes)
    return file.create("CONCATENATION", {value}, type, file.makeInt("axis", 0))
        .front();
  return file
      .create("SLICE",
              {value, file.createInts(Shape(type.getRank(), 0)),
               file.createInts(type.getShape())},
              type)
      .front();
}

void litert::copySharedOperands(Block &body, LiteRtBuilder &file) {
  OpBuilder::InsertionGuard guard(file.builder);
  // These views have a reader that LiteRT does not count.
  DenseSet<Value> exposed;
  for (CompositeOp op : body.getOps<CompositeOp>()) {
    if (isView(op)) {
      Value source = op.getOperand(0);
      auto writer = source.getDefiningOp<CompositeOp>();
      if (exposed.contains(source) ||
          (!source.hasOneUse() && (isView(writer) || mayOverwrite(writer))))
        exposed.insert(op.getResult(0));
    }
    if (!mayOverwrite(op))
      continue;
    file.builder.setInsertionPoint(op);
    for (OpOperand &operand : op->getOpOperands()) {
      Value view = operand.get();
      if (exposed.contains(view) && view.hasOneUse() && fitsResult(view, op))
        operand.set(createCopy(view, file));
    }
  }
}
