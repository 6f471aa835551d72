//===- RestoreHalves.cpp - Back from f32 to f16 or bf16 -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/Transforms/Cleanup.h"

#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/Traversal.h"

#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// A constant that was folded in f32 may exceed the range of f16.
static bool overflows(Value value, Type half) {
  constexpr float kLargestF16 = 65504;
  if (!half.isF16() || !isF32Tensor(value) || !isConstant(value) ||
      isWidened(value))
    return false;
  return llvm::any_of(
      getHeldElements(value).getValues<float>(), [](float element) {
        return std::isfinite(element) && std::abs(element) > kLargestF16;
      });
}

/// Returns the type that `op` is to compute in. Its operands must have been
/// retyped already.
static Type chooseType(Operation *op) {
  Type type = Float32Type::get(op->getContext());
  if (auto source = op->removeAttr(kSourceTypeAttr))
    type = cast<TypeAttr>(source).getValue();
  // An op without a source type was made by a pass, and follows its operands.
  // But a norm may stand for ops in f32, whose squares would overflow, and a
  // runtime's kernel may take nothing but f32.
  else if (isNode(op) && !isa<CastOp, CompositeOp, LayerNormOp, ResizeOp>(op))
    for (Value operand : op->getOperands())
      if (Type own = getElementTypeOrSelf(operand); own.isF16() || own.isBF16())
        type = own;
  bool fits = llvm::none_of(op->getOperands(), [&](Value operand) {
    return overflows(operand, type);
  });
  return fits ? type : Float32Type::get(op->getContext());
}

namespace {

class Restorer {
public:
  /// Converts the floats that `body` returns to `resultType`, or to their
  /// original types if that is null.
  void run(Block &body, Type resultType) {
    for (Operation &op : llvm::make_early_inc_range(body)) {
      if (auto cast = dyn_cast<CastOp>(op))
        bypass(cast);
      else if (op.hasTrait<OpTrait::IsTerminator>() && resultType)
        retype(&op, resultType);
      else if (!isa<ConstantOp>(op))
        retype(&op, chooseType(&op));
    }
    eraseDeadNodes(body);
  }

private:
  /// Whether `value` was f32 before any narrowing.
  bool wasWide(Value value) const {
    return isF32Tensor(value) || narrowed.contains(value);
  }

  void narrow(Value value, Type type) {
    if (!isF32Tensor(value) || type.isF32())
      return;
    value.setType(getTensorType(value).clone(type));
    narrowed.insert(value);
  }

  void retype(Operation *op, Type type) {
    for (OpOperand &use : op->getOpOperands())
      if (wasWide(use.get()) && !keepers.contains(&use))
        use.set(convert(use.get(), type, op));
    for (Value result : op->getResults())
      narrow(result, type);
    for (Region &region : op->getRegions())
      for (Block &nested : region) {
        for (Value argument : nested.getArguments())
          narrow(argument, type);
        run(nested, type);
      }
  }

  /// Removes a cast whose input has been narrowed to the type of its result.
  void bypass(CastOp cast) {
    if (cast.getInput().getType() != cast.getType() ||
        !narrowed.contains(cast.getInput()))
      return;
    for (OpOperand &use : cast->getUses())
      keepers.insert(&use);
    cast.replaceAllUsesWith(cast.getInput());
  }

  Value convert(Value value, Type type, Operation *reader) {
    if (getElementTypeOrSelf(value) == type)
      return value;
    Value &converted = conversions[{value, type}];
    if (converted)
      return converted;
    OpBuilder builder(reader);
    Location loc = value.getLoc();
    if (isConstant(value))
      return converted = createConstant(
                 builder, loc,
                 getHeldElements(value).convertTo(getStorageType(type)),
                 getNodeName(reader));
    if (auto cast = value.getDefiningOp<CastOp>(); cast && isF32Tensor(cast))
      value = cast.getInput();
    if (getElementTypeOrSelf(value) == type)
      return converted = value;
    return converted =
               CastOp::create(builder, loc, getTensorType(value).clone(type),
                              value, nullptr, nullptr);
  }

  DenseSet<Value> narrowed;
  /// Holds the uses that read f16 or bf16 even in the promoted network.
  DenseSet<OpOperand *> keepers;
  DenseMap<std::pair<Value, Type>, Value> conversions;
};

} // namespace

void net::restoreHalves(func::FuncOp network) {
  SmallVector<Operation *> ops = getAllOps(network.front());
  if (llvm::none_of(ops, llvm::IsaPred<QuantizeOp, DequantizeOp>) &&
      llvm::any_of(ops,
                   [](Operation *op) { return op->hasAttr(kSourceTypeAttr); }))
    Restorer().run(network.front(), nullptr);
}
