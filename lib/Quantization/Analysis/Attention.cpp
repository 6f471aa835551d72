//===- Attention.cpp - Finds masked attention -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Attention.h"

#include "Analysis/Roles.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// Returns the values whose elements depend on the result of a weighted op.
static DenseSet<Value> findProducts(ArrayRef<Operation *> ops) {
  DenseSet<Value> products;
  for (Operation *op : ops)
    if (isa<WeightedOpInterface>(op) ||
        (!op->hasTrait<ReadsShapeOnly>() &&
         llvm::any_of(op->getOperands(), [&](Value operand) {
           return products.contains(getOrigin(operand));
         })))
      products.insert_range(op->getResults());
  return products;
}

static void addWithSources(Value mask, llvm::SmallSetVector<Value, 8> &masks) {
  size_t next = masks.size();
  for (masks.insert(mask); next < masks.size(); ++next)
    if (Operation *op = masks[next].getDefiningOp();
        op && !op->hasTrait<ReadsShapeOnly>())
      masks.insert_range(llvm::map_range(op->getOperands(), getOrigin));
}

static std::vector<MaskedAttention>
findMasked(func::FuncOp network, function_ref<bool(Operation *)> isReader) {
  SmallVector<Operation *> ops = getAllOps(network.front());
  DenseSet<Value> products = findProducts(ops);
  std::vector<MaskedAttention> found;
  for (Operation *reader : llvm::make_filter_range(ops, isReader)) {
    MaskedAttention attention{reader->getResult(0)};
    SmallVector<Value> path;
    for (Value value = getOrigin(reader->getOperand(0));;) {
      Operation *op = value.getDefiningOp();
      bool applies = isa_and_nonnull<AddOp, SubOp, MaxOp, SelectOp>(op);
      if (!applies && !isa_and_nonnull<CastOp>(op) && !onlyMovesElements(op))
        break;
      auto operands = llvm::map_to_vector(op->getOperands(), getOrigin);
      auto inner = llvm::filter_to_vector(
          operands, [&](Value operand) { return products.contains(operand); });
      if (inner.size() != 1)
        break;
      path.push_back(std::exchange(value, inner.front()));
      if (!applies)
        continue;
      for (Value operand : operands)
        if (operand != value)
          addWithSources(operand, attention.masks);
      attention.scores = value;
      attention.masked.assign(path);
    }
    if (attention.scores)
      found.push_back(std::move(attention));
  }
  return found;
}

std::vector<MaskedAttention>
quantopt::findMaskedAttention(func::FuncOp network) {
  return findMasked(network, llvm::IsaPred<SoftmaxOp>);
}

std::vector<MaskedAttention> quantopt::findMaskedMaxima(func::FuncOp network) {
  return findMasked(network, [](Operation *op) {
    auto reduce = dyn_cast<ReduceOp>(op);
    return isa<MaxPoolOp>(op) ||
           (reduce && reduce.getKind() == ReduceKind::Max);
  });
}

bool quantopt::readsLongRows(Operation *op, const QuantizeState &state) {
  auto product = dyn_cast<MatMulOp>(op);
  auto softmax =
      product ? product.getInput().getDefiningOp<SoftmaxOp>() : nullptr;
  if (!softmax || softmax.getLog())
    return false;
  if (*llvm::max_element(softmax.getType().getShape().take_back(2)) >=
      kLeastStretchedTokens)
    return true;
  // Each row sums to 1, so its length is the reciprocal of the mean. The half
  // token allows for the rounding of the sum.
  const TensorStatistics *rows = state.findStatistics(softmax);
  return rows && !rows->getRange().isEmpty() &&
         rows->getTotal().getMean() * (kLeastStretchedTokens - 0.5) <= 1;
}
