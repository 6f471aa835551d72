//===- EveryRuntime.cpp - Spellings that help in any runtime --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Roles.h"
#include "Runtimes/Runtimes.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/Transforms/GatherIntegers.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// Turns `(x * gate) * factors` into `x * (gate * factors)`, if the gate has
/// one value for each channel. That spares a pass over the large tensor.
static LogicalResult moveAdapterToGate(MulOp adapter,
                                       PatternRewriter &rewriter) {
  auto product = adapter.getLhs().getDefiningOp<MulOp>();
  if (!isAdapter(adapter) || !isConstant(adapter.getRhs()) || !product ||
      isAdapter(product) || !product->hasOneUse() || !isF32Tensor(adapter) ||
      !isF32Tensor(product))
    return failure();
  ShapeRef factors = adapter.getRhs().getType().getShape();
  for (unsigned side : {1, 0}) {
    Value gate = product->getOperand(side);
    if (factors.size() < 2 || !isF32Tensor(gate) ||
        getTensorType(gate).getShape().take_back(factors.size()) != factors)
      continue;
    logDecision("gates", adapter, "scales the gate of {0}",
                describeValue(product));
    rewriter.replaceAllUsesWith(adapter, product);
    rewriter.modifyOpInPlace(adapter, [&] {
      adapter.getLhsMutable().assign(gate);
      adapter.getResult().setType(getTensorType(gate));
    });
    rewriter.modifyOpInPlace(product,
                             [&] { product->setOperand(side, adapter); });
    rewriter.moveOpAfter(product, adapter);
    return success();
  }
  return failure();
}

static LogicalResult gatherPlainIntegers(GatherOp op,
                                         PatternRewriter &rewriter) {
  if (!canGatherIntegers(op))
    return failure();
  gatherIntegers(op, rewriter);
  return success();
}

void quantopt::addEmbeddingRewrites(RuntimeRewrites &rewrites) {
  if (rewrites.target.gathersPlainIntegers && rewrites.isQuantizedHere())
    rewrites.patterns.add(gatherPlainIntegers);
}

void quantopt::addCommonRewrites(RuntimeRewrites &rewrites) {
  rewrites.patterns.add(moveAdapterToGate);
}
