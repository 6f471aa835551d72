//===- TosaToNetControl.cpp - Branches and loops --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TosaReader.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/NestedOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// Copies the ops of `region` to where `builder` is, and returns what they
/// yield. Captured constants are copied too, since the regions of `net` ops are
/// isolated from above.
static SmallVector<Value> copyRegion(Region &region, ValueRange arguments,
                                     IRMapping mapping, OpBuilder &builder) {
  llvm::SetVector<Value> captured;
  getUsedValuesDefinedAbove(region, captured);
  for (Value value : captured)
    if (Operation *op = value.getDefiningOp();
        op && op->hasTrait<OpTrait::ConstantLike>())
      builder.clone(*op, mapping);
  mapping.map(region.getArguments(), arguments);
  for (Operation &op : region.front().without_terminator())
    builder.clone(op, mapping);
  return llvm::map_to_vector(
      region.front().getTerminator()->getOperands(),
      [&](Value value) { return mapping.lookupOrDefault(value); });
}

static void adopt(Operation *op, bool isLoop) {
  llvm::SetVector<Value> captured;
  getUsedValuesDefinedAbove(op->getRegions(), captured);
  captured.remove_if([](Value value) {
    return value.getDefiningOp() &&
           value.getDefiningOp()->hasTrait<OpTrait::ConstantLike>();
  });
  SmallVector<Value> inputs(op->getOperands().drop_front(isLoop ? 0 : 1));
  size_t numOwn = inputs.size();
  inputs.append(captured.begin(), captured.end());
  if (!llvm::all_of(ValueRange(inputs).getTypes(), isHeld) ||
      !llvm::all_of(op->getResultTypes(), isHeld))
    return;

  OpBuilder builder(op);
  Location loc = op->getLoc();
  IRMapping mapping;
  // Returns the arguments that stand for the op's own operands.
  auto enter = [&](Region &region, TypeRange leading) {
    SmallVector<Type> types(leading);
    llvm::append_range(types, ValueRange(inputs).getTypes());
    ValueRange arguments =
        builder.createBlock(&region, {}, types, SmallVector(types.size(), loc))
            ->getArguments();
    mapping.map(captured, arguments.take_back(captured.size()));
    return arguments.slice(leading.size(), numOwn);
  };
  Operation *ours = nullptr;
  if (isLoop) {
    Value first =
        copyRegion(op->getRegion(0), op->getOperands(), {}, builder)[0];
    Value trips =
        createConstant(builder, loc, Tensor::copyOf<int64_t>({}, INT64_MAX));
    ours = LoopOp::create(builder, loc, op->getResultTypes(), trips, first,
                          inputs, numOwn, nullptr, nullptr);
    ValueRange carried =
        enter(ours->getRegion(0),
              {trips.getType(), getTensorType(first).clone(ShapeRef())});
    SmallVector<Value> next =
        copyRegion(op->getRegion(1), carried, mapping, builder);
    next.insert(next.begin(),
                copyRegion(op->getRegion(0), next, mapping, builder)[0]);
    YieldOp::create(builder, loc, next);
  } else {
    ours = IfOp::create(builder, loc, op->getResultTypes(), op->getOperand(0),
                        inputs, nullptr, nullptr);
    for (auto [from, to] : llvm::zip(op->getRegions(), ours->getRegions())) {
      ValueRange arguments = enter(to, {});
      YieldOp::create(builder, loc,
                      copyRegion(from, arguments, mapping, builder));
    }
  }
  op->replaceAllUsesWith(ours);
  op->erase();
}

void quantopt::adoptControlFlow(Operation *root) {
  root->walk([](Operation *op) {
    StringRef name = op->getName().getStringRef();
    if ((name == "tosa.cond_if" || name == "tosa.while_loop") &&
        llvm::none_of(op->getRegions(), std::mem_fn(&Region::empty)))
      adopt(op, name == "tosa.while_loop");
  });
}
