//===- Legalize.cpp - Respells what a target cannot run as it is ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Phases.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static bool splitClamp(ClampableOpInterface op) {
  Clamp clamp = op.getFusedClamp();
  if (clamp.isIdentity())
    return false;
  OpBuilder builder(op.getContext());
  builder.setInsertionPointAfter(op);
  Value result = op->getResult(0);
  auto separate = ClampOp::create(
      builder, op.getLoc(), result.getType(), result,
      toAttr(op.getContext(), clamp),
      builder.getStringAttr(getNodeName(op) + ".clamp"), nullptr);
  result.replaceAllUsesExcept(separate, separate);
  op.setFusedClamp({});
  return true;
}

/// A depthwise convolution rounds once, where a product and a sum round twice.
static bool expandBatchNorm(BatchNormOp norm) {
  auto parameters =
      llvm::map_to_vector(norm.getOperands().drop_front(), getConstant);
  if (!isF32Tensor(norm) || !llvm::all_of(parameters, llvm::identity()))
    return false;
  ChannelAffine affine = norm.getAffine(parameters);
  int64_t channels = std::ssize(affine.factors);
  int64_t rank = norm.getType().getRank();
  OpBuilder builder(norm);
  auto add = [&](ArrayRef<double> values, size_t constantRank) {
    Shape shape(constantRank, 1);
    shape[0] = channels;
    return createConstant(
        builder, norm.getLoc(),
        Tensor::copyOf<double>(shape, values).convertTo(ElementType::F32),
        getNodeName(norm));
  };
  Operation *result = nullptr;
  if (rank == 3 || rank == 4) {
    SmallVector<Value> operands{norm.getInput(), add(affine.factors, rank),
                                add(affine.terms, 1)};
    result = ConvOp::create(
        builder, norm.getLoc(), norm.getType(), operands,
        NamedAttribute("groups", builder.getI64IntegerAttr(channels)));
  } else {
    Value factors = add(affine.factors, rank - 1);
    Value terms = add(affine.terms, rank - 1);
    Value product =
        MulOp::create(builder, norm.getLoc(), TypeRange(norm.getType()),
                      ValueRange{norm.getInput(), factors});
    result = AddOp::create(builder, norm.getLoc(), TypeRange(norm.getType()),
                           ValueRange{product, terms});
  }
  setNodeName(result, getNodeName(norm));
  inheritNames(result, norm);
  norm->replaceAllUsesWith(result);
  norm.erase();
  return true;
}

/// Over many tokens, most probabilities would round to zero. So each row gets
/// a peak of 1, and the product is divided by the row's sum instead.
static bool stretchProbabilities(MatMulOp product) {
  constexpr int64_t kLeastTokens = 512;
  auto softmax = product.getInput().getDefiningOp<SoftmaxOp>();
  RankedTensorType type = product.getInput().getType();
  int64_t last = type.getRank() - 1;
  if (!softmax || softmax.getLog() ||
      static_cast<int64_t>(softmax.getAxis()) != last ||
      !isF32Tensor(softmax) || product.getBias() ||
      !cast<ClampableOpInterface>(*product).getFusedClamp().isIdentity() ||
      *llvm::max_element(type.getShape().take_back(2)) < kLeastTokens)
    return false;

  OpBuilder builder(product);
  auto name = [&](StringRef suffix) {
    return builder.getStringAttr(getNodeName(product) + suffix);
  };
  auto reduce = [&](Value rows, ReduceKind kind, StringRef suffix) {
    Shape shape(type.getShape());
    shape.back() = 1;
    return ReduceOp::create(builder, product.getLoc(), type.clone(shape), rows,
                            ReduceKindAttr::get(builder.getContext(), kind),
                            builder.getDenseI64ArrayAttr(last),
                            builder.getUnitAttr(), name(suffix), nullptr);
  };
  auto divide = [&](Value dividend, Value divisor, StringRef suffix) {
    auto quotient =
        DivOp::create(builder, product.getLoc(), TypeRange(dividend.getType()),
                      ValueRange{dividend, divisor});
    setNodeName(quotient, name(suffix).getValue());
    return quotient;
  };
  Value stretched =
      divide(softmax, reduce(softmax, ReduceKind::Max, ".peaks"), ".stretched");
  product->setOperand(0, stretched);
  builder.setInsertionPointAfter(product);
  DivOp result = divide(product, reduce(stretched, ReduceKind::Sum, ".sums"),
                        ".normalized");
  product->getResult(0).replaceAllUsesExcept(result, result);
  return true;
}

bool quantopt::legalizeForTarget(func::FuncOp network, const Target &target,
                                 const NodeConfig &config) {
  bool changed = false;
  for (Operation *op : getAllOps(network.front())) {
    if (!getBackend(op).empty())
      continue;
    if (auto product = dyn_cast<MatMulOp>(op);
        product && !target.isIntegerOnly && !config.weightOnly)
      changed |= stretchProbabilities(product);
    if (auto norm = dyn_cast<BatchNormOp>(op); norm && target.isIntegerOnly)
      changed |= expandBatchNorm(norm);
    else if (auto clampable = dyn_cast<ClampableOpInterface>(op);
             clampable && !target.fusesClamp)
      changed |= splitClamp(clampable);
  }
  if (changed)
    assignNodeNames(network);
  return changed;
}
