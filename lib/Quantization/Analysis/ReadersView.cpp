//===- ReadersView.cpp - A tensor as its readers see it -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/ReadersView.h"

#include "Analysis/LiveRanges.h"
#include "Analysis/Roles.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Interpreter/PlanBuilder.h"
#include "quantopt/Quantization/QuantizeState.h"

#include <algorithm>
#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static Tensor clip(const Tensor &tensor, std::optional<Range> range) {
  if (!tensor || !range)
    return tensor;
  Tensor clipped = tensor.clone();
  for (float &value : clipped.getValues<float>())
    value = std::clamp(value, range->min, range->max);
  return clipped;
}

/// Returns the range beyond which the readers of `value` are flat, if any.
static std::optional<Range> findReadRange(Value value,
                                          const QuantizeState &state) {
  Operation *adapter = value.getDefiningOp();
  bool isAdapted = isAdapter(adapter);
  const TensorStatistics *statistics =
      state.findStatistics(isAdapted ? adapter->getOperand(0) : value);
  if (!statistics || statistics->getRange().isEmpty())
    return std::nullopt;
  Range kept = statistics->getRange();
  if (isAdapted) {
    float most = *llvm::max_element(
        getConstant(adapter->getOperand(1)).toVector<float>());
    kept = {kept.min * most, kept.max * most};
  }
  Range wide{kept.min - kept.getMagnitude(), kept.max + kept.getMagnitude()};
  Range live = findLiveRange(
      value, wide, state.getConfig().node.activations.bits, /*isExact=*/true);
  if (live == wide)
    return std::nullopt;
  return Range{live.min == wide.min ? -INFINITY : live.min,
               live.max == wide.max ? INFINITY : live.max};
}

/// Returns the only reader of `value` if it is an adapter, or else null.
static Operation *findAdapter(Value value) {
  return value.hasOneUse() && isAdapter(*value.user_begin())
             ? *value.user_begin()
             : nullptr;
}

ReadersView::ReadersView(Value value, const QuantizeState &state)
    : adapter(findAdapter(value)),
      live(findReadRange(adapter ? adapter->getResult(0) : value, state)) {}

Tensor ReadersView::apply(const Tensor &tensor) const {
  if (!tensor || !live || !adapter)
    return clip(tensor, live);
  std::optional<Results> adapted = llvm::expectedToOptional(
      evaluateNode(adapter, {tensor, getConstant(adapter->getOperand(1))}));
  return adapted ? clip(adapted->front(), live) : tensor;
}
