//===- Roles.cpp - What some nodes are to quantization --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Roles.h"

#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

std::optional<QuantParams> quantopt::findGivenParams(Value value) {
  SmallVector<Operation *> casts(
      llvm::make_filter_range(value.getUsers(), llvm::IsaPred<QuantizeOp>));
  // The order of the uses is no part of the graph.
  llvm::sort(casts, std::mem_fn(&Operation::isBeforeInBlock));
  Value quantized = casts.empty() ? Value() : casts.front()->getResult(0);
  if (auto cast = value.getDefiningOp<DequantizeOp>())
    quantized = cast.getInput();
  if (!quantized)
    return std::nullopt;
  QuantParams params = getQuantParams(quantized.getType());
  return params.isPerTensor() && params.type.bits <= 16 ? std::optional(params)
                                                        : std::nullopt;
}

bool quantopt::isGiven(Value value) {
  return findGivenParams(value).has_value();
}

bool quantopt::isEmbedding(Operation *op) {
  // A scale for each shorter row would save too little.
  constexpr int64_t kLeastWidth = 8;
  auto gather = dyn_cast<GatherOp>(op);
  return gather && gather.getAxis() == 0 && isF32Tensor(gather.getInput()) &&
         isConstant(gather.getInput()) &&
         gather.getInput().getType().getRank() == 2 &&
         gather.getInput().getType().getDimSize(1) >= kLeastWidth &&
         gather.getInput().getType().getDimSize(0) > 0;
}

SmallVector<OpOperand *, 2> quantopt::findAffineOperands(Operation *node) {
  if (auto affine = dyn_cast<AffineTailOpInterface>(node))
    return llvm::to_vector<2>(
        llvm::make_pointer_range(affine.getParametersMutable()));
  auto composite = dyn_cast<CompositeOp>(node);
  if (!composite || composite.isOpaque())
    return {};
  Value result = composite.getBody().front().getTerminator()->getOperand(0);
  if (!result.hasOneUse() || !result.getDefiningOp<AffineTailOpInterface>())
    return {};
  SmallVector<OpOperand *, 2> operands;
  for (OpOperand *inner : findAffineOperands(result.getDefiningOp())) {
    auto argument = dyn_cast<BlockArgument>(inner->get());
    if (!argument || !argument.hasOneUse())
      return {};
    operands.push_back(&node->getOpOperand(argument.getArgNumber()));
  }
  return operands;
}

bool quantopt::castsIntegers(Operation *op) {
  return isa_and_nonnull<CastOp>(op) && isF32Tensor(op->getResult(0)) &&
         getElementTypeOrSelf(op->getOperand(0)).isSignlessInteger();
}

bool quantopt::isAdapter(Operation *op) { return op->hasAttr(kAdapterAttr); }

bool quantopt::holdsTokens(Value value, const TensorStatistics &statistics) {
  // Fewer rows in a sample are no sequence.
  constexpr uint64_t kLeastTokens = 4;
  return statistics.getLayout().axis == getTensorType(value).getRank() - 1 &&
         statistics.getChannels().front().count >=
             kLeastTokens * statistics.getNumSamples();
}
