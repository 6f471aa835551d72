//===- GatherIntegers.cpp - Gathers rows before they are decoded ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/Transforms/GatherIntegers.h"

#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

bool net::canGatherIntegers(GatherOp op) {
  auto table = op.getInput().getDefiningOp<DecodeOp>();
  if (!table || !isFixed(table) || table.getType().getRank() != 2 ||
      op.getAxis() != 0 || !isF32Tensor(op))
    return false;
  Encoding format = table.getFormat();
  return format.element.isSigned && format.element.bits >= 8 &&
         format.offset == Encoding::Offset::None && !format.block.blockSize &&
         format.block.axis.value_or(0) == 0;
}

void net::gatherIntegers(GatherOp op, RewriterBase &rewriter) {
  auto table = op.getInput().getDefiningOp<DecodeOp>();
  Location loc = op.getLoc();
  RankedTensorType type = op.getType();
  auto name = [&](StringRef suffix) {
    StringRef own = getNodeName(op);
    return rewriter.getStringAttr((own.empty() ? "gather" : own) + suffix);
  };
  logDecision("embeddings", op, "gathers its rows as integers");
  rewriter.setInsertionPointAfter(op);
  Tensor factors = getConstant(table.getScales()).convertTo(ElementType::F32);
  bool hasRowScales = table.getFormat().block.axis.has_value();
  Value scales = createConstant(
      rewriter, loc,
      hasRowScales ? factors.reshape({factors.getNumElements(), 1}) : factors,
      name(".scales").getValue());
  if (hasRowScales) {
    Shape shape(type.getShape());
    shape.back() = 1;
    scales = GatherOp::create(rewriter, loc, type.clone(shape), scales,
                              op.getIndices(), 0, name(".scales"), nullptr);
  }
  auto steps = CastOp::create(rewriter, loc, type, op, name(".steps"), nullptr);
  Value rows = MulOp::create(rewriter, loc, type, steps, scales,
                             name(".scaled"), nullptr);
  rewriter.replaceAllUsesExcept(op, rows, steps);
  rewriter.modifyOpInPlace(op, [&] {
    op.getInputMutable().assign(table.getData());
    op.getResult().setType(type.clone(getElementTypeOrSelf(table.getData())));
  });
  if (table->use_empty())
    rewriter.eraseOp(table);
}
