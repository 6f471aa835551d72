//===- AbsorbCasts.cpp - From QDQ to quantized ops ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "quantopt/Dialect/Net/IR/UpgradeWeights.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"
#include "quantopt/Interpreter/PlanBuilder.h"
#include "quantopt/Kernels/Quantize.h"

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
  if (!errorToBool(checkElementTypes(node))) {
    logDecision("quantized-nodes", node->getResult(0), "reads integers");
    return true;
  }
  node->setOperands(oldOperands);
  node->getResult(0).setType(oldType);
  return false;
}

/// Whether `value` dequantizes a constant of 32 bits, as a trained bias does.
static bool isTrainedBias(Value value) {
  Value stored = skipDequantize(value);
  return stored != value && isConstant(stored) &&
         getQuantParams(stored.getType()).type.bits == 32;
}

/// Merges the Add of a trained bias into `product`. ONNX's MatMul has no bias,
/// so training leaves the bias to an Add.
static void absorbBias(MatMulOp product, RewriterBase &rewriter) {
  auto sum = dyn_cast_or_null<AddOp>(getSoleUser(product));
  std::optional<FilterLayout> filters = product.getFilterLayout();
  if (!sum || !filters || product.getBias() || product.getClampAttr() ||
      sum.getClampAttr())
    return;
  Value bias = sum->getOperand(sum.getLhs() == product ? 1 : 0);
  if (!isTrainedBias(bias) ||
      getTensorType(bias).getShape() != ShapeRef(filters->outputs))
    return;
  // The bias may be defined after the product.
  Operation *stored = rewriter.clone(*skipDequantize(bias).getDefiningOp());
  product.getBiasMutable().assign(DequantizeOp::create(
      rewriter, bias.getLoc(), bias.getType(), stored->getResult(0)));
  absorbUser(product, sum, rewriter);
}

/// Replaces the trained biases that `node` still reads by float constants, and
/// returns whether there were any. Only a layer on integers can read 32 bits,
/// and only at the scale of its sums.
static bool foldTrainedBiases(Operation *node, RewriterBase &rewriter) {
  bool changed = false;
  for (OpOperand &operand : node->getOpOperands()) {
    if (!isTrainedBias(operand.get()))
      continue;
    Value stored = skipDequantize(operand.get());
    Tensor real =
        dequantize(getConstant(stored), getQuantParams(stored.getType()));
    rewriter.setInsertionPoint(node);
    operand.set(createConstant(rewriter, stored.getLoc(), real, "bias"));
    changed = true;
  }
  return changed;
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

/// Training with fake quantization leaves a cast on float weights.
static bool foldQuantize(Operation *op, RewriterBase &rewriter) {
  Tensor real = isa<QuantizeOp>(op) ? getConstant(op->getOperand(0)) : Tensor();
  if (!real)
    return false;
  Type type = getElementTypeOrSelf(op->getResult(0));
  rewriter.replaceOp(op, createConstant(rewriter, op->getLoc(),
                                        quantize(real, getQuantParams(type)),
                                        "quantized", type));
  return true;
}

/// Folds a transpose of dequantized weights into the quantized constant.
static bool foldTranspose(TransposeOp op, RewriterBase &rewriter) {
  Value weights = skipDequantize(op.getInput());
  if (weights == op.getInput() || !isConstant(weights))
    return false;
  QuantParams params = getQuantParams(weights.getType());
  if (params.granularity.blockSize)
    return false;
  if (std::optional<size_t> &axis = params.granularity.axis)
    axis = llvm::find(op.getPermutation(), static_cast<int64_t>(*axis)) -
           op.getPermutation().begin();
  Tensor real =
      dequantize(getConstant(weights), getQuantParams(weights.getType()));
  Tensor stored = quantize(cantFail(evaluateNode(op, real)).front(), params);
  Value moved = createConstant(
      rewriter, op.getLoc(), stored, getNodeName(op),
      cantFail(getQuantizedType(op.getContext(), params, stored.getShape())));
  rewriter.replaceOpWithNewOp<DequantizeOp>(op, op.getType(), moved);
  return true;
}

static void shortenCast(Operation *op, RewriterBase &rewriter) {
  if (foldQuantize(op, rewriter))
    return;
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
  PassLog log("net-absorb-casts", network.getLoc());
  // A dead reader would keep a value from having a sole user.
  eraseDeadNodes(network.front());
  rewriteNodes(network.front(), [](Operation *node, RewriterBase &rewriter) {
    if (auto transpose = dyn_cast<TransposeOp>(node);
        transpose && foldTranspose(transpose, rewriter))
      return;
    if (auto product = dyn_cast<MatMulOp>(node))
      absorbBias(product, rewriter);
    auto quantizable = dyn_cast<QuantizableOpInterface>(node);
    if (quantizable)
      absorbInto(quantizable, rewriter);
    if (isNode(node) && foldTrainedBiases(node, rewriter) && quantizable)
      absorbInto(quantizable, rewriter);
    if (isa<QuantizeOp, StorageCastOp>(node))
      shortenCast(node, rewriter);
  });
  encodeWeights(network, /*isFinal=*/false);
}
