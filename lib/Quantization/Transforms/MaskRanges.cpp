//===- MaskRanges.cpp - Keeps masks from setting scales -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Transforms.h"

#include "Analysis/Attention.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// Raises the constant operands of `op` to at least `lowest`. Each use gets its
/// own copy, as the limit differs from layer to layer.
static void clampConstants(Operation *op, float lowest) {
  for (OpOperand &operand : op->getOpOperands()) {
    Tensor values =
        isF32Tensor(operand.get()) ? getConstant(operand.get()) : Tensor();
    if (!values || llvm::none_of(values.getValues<float>(),
                                 [&](float value) { return value < lowest; }))
      continue;
    values = values.clone();
    for (float &value : values.getValues<float>())
      value = std::max(value, lowest);
    OpBuilder builder(op);
    operand.set(createConstant(builder, op->getLoc(), values, "mask"));
  }
}

/// Whether the mask puts some scores far below the others, and no maximum came
/// from those scores.
static bool rulesOut(const MaskedAttention &maximum,
                     const QuantizeState &state) {
  constexpr float kFar = 4;
  const TensorStatistics *scores = state.findStatistics(maximum.scores);
  const TensorStatistics *masked = state.findStatistics(maximum.masked.front());
  const TensorStatistics *result = state.findStatistics(maximum.probabilities);
  if (!scores || !masked || !result)
    return false;
  float far = -kFar * scores->getRange().getMagnitude();
  return (masked->getRange().min < far || masked->getNumNonFinite() != 0) &&
         result->getRange().min >= far;
}

DenseMap<Value, Range> quantopt::limitMasks(QuantizeState &state) {
  // The exponential of this margin rounds to zero even in 16 bits.
  constexpr float kNegligible = -12;
  DenseMap<Value, Range> limits;
  auto limit = [&](Value value, float lowest) {
    const TensorStatistics *statistics = state.findStatistics(value);
    if (statistics && (statistics->getRange().min < lowest ||
                       statistics->getNumNonFinite() != 0))
      limits[value].widen(
          {lowest, std::max(statistics->getRange().max, lowest)});
  };
  auto limitAll = [&](const MaskedAttention &attention, float margin) {
    const TensorStatistics *scores = state.findStatistics(attention.scores);
    if (!scores || scores->getRange().isEmpty())
      return;
    float lowest = scores->getRange().min + margin;
    float lowestTerm = lowest - scores->getRange().max;
    for (Value masked : attention.masked) {
      limit(masked, lowest);
      if (Operation *op = masked.getDefiningOp();
          isa<AddOp>(op) &&
          state.getPlacement(op).kind == Placement::Kind::Quantized)
        clampConstants(op, lowestTerm);
    }
    for (Value mask : attention.masks)
      limit(mask, lowestTerm);
  };
  for (const MaskedAttention &attention :
       findMaskedAttention(state.getNetwork()))
    limitAll(attention, kNegligible);
  for (const MaskedAttention &maximum : findMaskedMaxima(state.getNetwork()))
    if (rulesOut(maximum, state))
      limitAll(maximum, 0);
  return limits;
}
