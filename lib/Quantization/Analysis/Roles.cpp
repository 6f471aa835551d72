//===- Roles.cpp - What some nodes are to quantization --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Roles.h"

#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// Returns the result of the first `net.quantize` in the block that reads
/// `value`, or null. The order of the use list is no part of the graph.
static Value findFirstCast(Value value) {
  Operation *first = nullptr;
  for (Operation *user : value.getUsers())
    if (isa<QuantizeOp>(user) && (!first || user->isBeforeInBlock(first)))
      first = user;
  return first ? first->getResult(0) : Value();
}

std::optional<QuantParams> quantopt::findParams(Value value) {
  if (Value rounded =
          isQuantized(value.getType()) ? value : findFirstCast(value))
    return getQuantParams(rounded.getType());
  return std::nullopt;
}

bool quantopt::isPerTensorActivation(Value value) {
  if (!isQuantized(value.getType()))
    return false;
  QuantParams params = getQuantParams(value.getType());
  return params.isPerTensor() && params.type.bits <= 16;
}

bool quantopt::onlyMovesElements(Operation *op) {
  auto quantizable = dyn_cast_or_null<QuantizableOpInterface>(op);
  return quantizable && quantizable.getScaleRule() == ScaleRule::Shared;
}

std::optional<QuantParams> quantopt::findGivenParams(Value value) {
  auto cast = value.getDefiningOp<DequantizeOp>();
  Value given = cast ? Value(cast.getInput()) : findFirstCast(value);
  if (given && isPerTensorActivation(given))
    return getQuantParams(given.getType());
  return std::nullopt;
}

bool quantopt::isGiven(Value value) {
  return findGivenParams(value).has_value();
}

bool quantopt::boundsResult(Operation *op) {
  constexpr double kFar = 1e6;
  constexpr double kBound = 8;
  if (auto unary = dyn_cast<UnaryOpInterface>(op)) {
    ScalarFunction f = unary.getScalarFunction();
    return std::abs(f(kFar)) <= kBound && std::abs(f(-kFar)) <= kBound &&
           std::abs(f(0)) <= kBound;
  }
  if (auto clampable = dyn_cast<ClampableOpInterface>(op))
    return std::isfinite(clampable.getFusedClamp().max);
  return isa<LayerNormOp, RecurrentOp, SoftmaxOp>(op);
}

bool quantopt::isEmbedding(Operation *op) {
  // With shorter rows, the scale of each row would eat up the saving.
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
  // A sample with fewer rows than this is no sequence.
  constexpr uint64_t kLeastTokens = 4;
  return statistics.getLayout().axis == getTensorType(value).getRank() - 1 &&
         statistics.getChannels().front().count >=
             kLeastTokens * statistics.getNumSamples();
}
