//===- PromoteHalves.cpp - Computes f16 networks in f32 -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static bool holdsHalves(Value value) {
  return isHeld(value.getType()) && isHalf(getStorageType(value.getType()));
}

static void promote(Value value) {
  if (holdsHalves(value))
    value.setType(
        getTensorType(value).clone(Float32Type::get(value.getContext())));
}

static Value createCast(OpBuilder &builder, Value value, Type elementType) {
  return CastOp::create(builder, value.getLoc(),
                        getTensorType(value).clone(elementType), value, nullptr,
                        nullptr);
}

/// Casts `value` to f32 for all its readers. `value` keeps its type.
static void widenAfter(Value value) {
  OpBuilder builder(value.getContext());
  builder.setInsertionPointAfterValue(value);
  Value wide = createCast(builder, value, builder.getF32Type());
  value.replaceAllUsesExcept(wide, wide.getDefiningOp());
}

/// An opaque op keeps its halves because its body is unknown. An op of ONNX's
/// own domain keeps them because an attribute may name its result's type.
static bool keepsHalves(Operation *op, bool keepsCasts) {
  if (isa<CastOp>(op))
    return keepsCasts && holdsHalves(op->getResult(0));
  auto composite = dyn_cast<CompositeOp>(op);
  return composite && (composite.isOpaque() || composite.getDomain().empty());
}

/// Whether f32 copies of the weights would take much memory.
static bool hasManyHalves(func::FuncOp network) {
  constexpr int64_t kMany = 1 << 26;
  int64_t count = 0;
  network.walk([&](ConstantOp constant) {
    count += holdsHalves(constant) ? constant.getType().getNumElements() : 0;
  });
  return count >= kMany;
}

static bool isLargeMatrix(RankedTensorType type) {
  return type.getRank() == 2 && type.getNumElements() >= 1 << 16;
}

static void promoteNet(Block &body, bool keepsCasts, bool sparesMatrices) {
  for (Operation &op : llvm::make_early_inc_range(body)) {
    // An encoding states the type of its scales.
    if (isa<ConstantOp>(op) && !op.use_empty() &&
        llvm::all_of(op.getUsers(), llvm::IsaPred<DecodeOp>))
      continue;
    if (auto constant = dyn_cast<ConstantOp>(op);
        constant && holdsHalves(constant) &&
        !(sparesMatrices && isLargeMatrix(constant.getType())))
      constant.setValueAttr(makeElementsAttr(
          op.getContext(), getConstant(constant).convertTo(ElementType::F32),
          "promoted"));
    if (keepsHalves(&op, keepsCasts)) {
      llvm::for_each(llvm::make_filter_range(op.getResults(), holdsHalves),
                     widenAfter);
      continue;
    }
    llvm::for_each(op.getResults(), promote);
    for (Region &region : op.getRegions()) {
      llvm::for_each(region.getArguments(), promote);
      promoteNet(region.front(), keepsCasts, sparesMatrices);
    }
  }
}

/// Returns f16 or bf16 if all floats of `op` have that type, or else f32.
/// Returns null if `op` has no floats.
static Type findSourceType(Operation *op) {
  Type found;
  for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults()))
    if (Type type = getElementTypeOrSelf(value); isa<FloatType>(type))
      found = holdsHalves(value) && (!found || found == type)
                  ? type
                  : Float32Type::get(op->getContext());
  return found;
}

static void markSourceTypes(func::FuncOp network) {
  SmallVector<Operation *> ops;
  network.walk([&](Operation *op) {
    if (isNode(op) && !keepsHalves(op, /*keepsCasts=*/false) &&
        !isa<CastOp>(op) && findSourceType(op))
      ops.push_back(op);
  });
  if (llvm::any_of(ops,
                   [](Operation *op) { return !findSourceType(op).isF32(); }))
    for (Operation *op : ops)
      op->setAttr(kSourceTypeAttr, TypeAttr::get(findSourceType(op)));
}

static void promoteNetwork(func::FuncOp network, bool keepsCasts) {
  Block &body = network.front();
  SmallVector<std::pair<Operation *, SmallVector<Type>>> keepers;
  for (Operation *op : getAllOps(body)) {
    if (op == body.getTerminator() || keepsHalves(op, keepsCasts))
      keepers.emplace_back(op, op->getOperandTypes());
    // Another dialect's op may need its halves.
    else if (!isa_and_nonnull<NetDialect>(op->getDialect()))
      return;
  }
  if (!keepsCasts)
    markSourceTypes(network);
  promoteNet(body, keepsCasts, hasManyHalves(network));
  for (Value input : llvm::reverse(body.getArguments()))
    if (holdsHalves(input))
      widenAfter(input);
  for (auto &[op, types] : keepers) {
    OpBuilder builder(op);
    for (auto [use, type] : llvm::zip_equal(op->getOpOperands(), types))
      if (use.get().getType() != type)
        use.set(createCast(builder, use.get(), getElementTypeOrSelf(type)));
  }
}

void net::promoteHalves(func::FuncOp network) {
  promoteNetwork(network, /*keepsCasts=*/false);
}

void net::promoteBetweenCasts(func::FuncOp network) {
  promoteNetwork(network, /*keepsCasts=*/true);
}
