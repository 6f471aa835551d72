//===- LowerDecisions.cpp - Comparisons and argmax ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Roles.h"
#include "Integer/Lowerings.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"

#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// Returns the integers that `floats` are dequantized from, if they have one
/// scale and at most 16 bits, and otherwise null.
static Value findIntegers(Value floats) {
  auto cast = floats.getDefiningOp<DequantizeOp>();
  return cast && isPerTensorActivation(cast.getInput()) ? Value(cast.getInput())
                                                        : nullptr;
}

static void lowerCompare(CompareOp op, IntegerBuilder &math) {
  double largest = 0;
  double scale = 0;
  for (Value operand : op.getOperands()) {
    Value integers = findIntegers(operand);
    if (!integers && !isConstant(operand))
      return;
    if (!integers)
      continue;
    QuantParams params = getQuantParams(integers.getType());
    largest = std::max(largest, getBound(params) * params.scales[0]);
    // The common scale is so fine that rounding a constant to it hardly changes
    // which quantized values lie below the constant.
    scale =
        std::max(scale, std::ldexp(double(params.scales[0]),
                                   static_cast<int>(params.type.bits) - 24));
  }
  if (largest == 0)
    return;
  for (OpOperand &operand : op->getOpOperands()) {
    Tensor reals = getConstant(operand.get());
    if (!reals) {
      operand.set(
          math.rescale(math.read(findIntegers(operand.get())), scale).integers);
      continue;
    }
    std::vector<double> near = reals.toVector<double>();
    for (double &real : near)
      real = std::fmax(std::fmin(real, 2 * largest), -2 * largest);
    operand.set(
        math.constantAt(Tensor::copyOf<double>(reals.getShape(), near), scale)
            .integers);
  }
}

void quantopt::lowerDecision(Operation *op, IntegerBuilder &math) {
  if (auto compare = dyn_cast<CompareOp>(op))
    return lowerCompare(compare, math);
  if (Value integers =
          isa<ArgMaxOp>(op) ? findIntegers(op->getOperand(0)) : nullptr)
    op->setOperand(0, viewStorage(math.getBuilder(), op->getLoc(), integers));
}

Value quantopt::findKnownDecision(Operation *op, IntegerBuilder &math) {
  if (auto select = dyn_cast<SelectOp>(op))
    return getSplat(select.getCondition()) == 0.0 &&
                   select.getOtherwise().getType() == select.getType()
               ? Value(select.getOtherwise())
               : nullptr;
  auto compare = dyn_cast<CompareOp>(op);
  bool isNever =
      compare ? compare.getPredicate() == Predicate::Equal &&
                    findIntegers(compare.getLhs()) &&
                    std::isinf(getSplat(compare.getRhs()).value_or(0))
              : isa<ReduceOp>(op) &&
                    getElementTypeOrSelf(op->getResult(0)).isInteger(1) &&
                    getSplat(op->getOperand(0)) == 0.0;
  if (!isNever || !getTensorType(op->getResult(0)).hasStaticShape())
    return nullptr;
  Tensor flags(
      {ElementType::Bool, Shape(getTensorType(op->getResult(0)).getShape())});
  llvm::fill(flags.getValues<bool>(), false);
  return math.createConstant(flags);
}
