//===- PromoteHalves.cpp - Computes f16 networks in f32 -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static bool isHalf(Value value) { return getElementTypeOrSelf(value).isF16(); }

static void promote(Value value) {
  if (isHalf(value))
    value.setType(
        getTensorType(value).clone(Float32Type::get(value.getContext())));
}

static Value createCast(OpBuilder &builder, Value value, Type elementType) {
  return CastOp::create(builder, value.getLoc(),
                        getTensorType(value).clone(elementType), value, nullptr,
                        nullptr);
}

void net::promoteHalves(func::FuncOp network) {
  Block &body = network.front();
  SmallVector<Operation *> ops = getAllOps(body);
  ops.pop_back();
  // Another dialect's op may need its halves.
  if (!llvm::all_of(ops, [](Operation *op) {
        return isa_and_nonnull<NetDialect>(op->getDialect());
      }))
    return;

  auto builder = OpBuilder::atBlockBegin(&body);
  for (Value input : llvm::make_filter_range(body.getArguments(), isHalf)) {
    Value wide = createCast(builder, input, builder.getF32Type());
    input.replaceAllUsesExcept(wide, wide.getDefiningOp());
  }
  for (Operation *op : ops) {
    if (auto constant = dyn_cast<ConstantOp>(op); constant && isHalf(constant))
      constant.setValueAttr(makeElementsAttr(
          op->getContext(), getConstant(constant).convertTo(ElementType::F32),
          "promoted"));
    llvm::for_each(op->getResults(), promote);
    for (Block *nested : getNestedNets(op))
      llvm::for_each(nested->getArguments(), promote);
  }
  builder.setInsertionPoint(body.getTerminator());
  for (auto [output, type] : llvm::zip_equal(
           body.getTerminator()->getOpOperands(), network.getResultTypes()))
    if (getElementTypeOrSelf(type).isF16())
      output.set(createCast(builder, output.get(), builder.getF16Type()));
}
