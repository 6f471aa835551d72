//===- AbsorbCasts.cpp - From QDQ to quantized ops ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static Value skipDequantize(Value value) {
  auto dequantize = value.getDefiningOp<DequantizeOp>();
  return dequantize ? dequantize.getInput() : value;
}

/// Gives `node` these operands and result type, if that is legal.
static bool tryTypes(Operation *node, ValueRange operands, Type resultType) {
  SmallVector<Value> oldOperands(node->getOperands());
  Type oldType = node->getResult(0).getType();
  node->setOperands(operands);
  node->getResult(0).setType(resultType);
  if (!errorToBool(checkElementTypes(node)))
    return true;
  node->setOperands(oldOperands);
  node->getResult(0).setType(oldType);
  return false;
}

static void absorbInto(QuantizableOpInterface node, RewriterBase &rewriter) {
  SmallVector<Value> operands(node->getOperands());
  for (auto [index, operand] : llvm::enumerate(operands))
    if (node.getOperandRole(index) != OperandRole::Parameter)
      operand = skipDequantize(operand);
  if (llvm::equal(operands, node->getOperands()))
    return;

  Value result = node->getResult(0);
  auto clampable = dyn_cast<ClampableOpInterface>(node.getOperation());
  auto clamp = dyn_cast_or_null<ClampOp>(getSoleUser(result));
  if (!clampable || !clampable.getFusedClamp().isIdentity())
    clamp = nullptr;
  auto quantize = dyn_cast_or_null<QuantizeOp>(
      getSoleUser(clamp ? Value(clamp.getResult()) : result));

  if (quantize && tryTypes(node, operands, quantize.getType())) {
    if (clamp) {
      clampable.setFusedClamp(toClamp(clamp.getBoundsAttr()));
      absorbUser(node, clamp, rewriter);
    }
    absorbUser(node, quantize, rewriter);
    return;
  }
  // A weighted op may return floats.
  tryTypes(node, operands, result.getType());
}

static void shortenCast(Operation *op, RewriterBase &rewriter) {
  Value source = op->getOperand(0);
  if (isa<QuantizeOp>(op))
    source = skipDequantize(source);
  else if (auto inverse = source.getDefiningOp<StorageCastOp>())
    source = inverse.getInput();

  Type type = op->getResult(0).getType();
  if (source.getType() == type)
    rewriter.replaceOp(op, source);
  else if (isa<QuantizeOp>(op) && isQuantized(source.getType()))
    rewriter.replaceOpWithNewOp<RequantizeOp>(op, type, source);
}

void net::absorbCasts(func::FuncOp network) {
  // A dead reader would hide that a value has only one.
  eraseDeadNodes(network.front());
  rewriteNodes(network.front(), [](Operation *node, RewriterBase &rewriter) {
    if (auto quantizable = dyn_cast<QuantizableOpInterface>(node))
      absorbInto(quantizable, rewriter);
    else if (isa<QuantizeOp, StorageCastOp>(node))
      shortenCast(node, rewriter);
  });
}
