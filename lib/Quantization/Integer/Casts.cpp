//===- Casts.cpp - Moves casts to where they cost nothing -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Roles.h"
#include "Integer/Lowerings.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/Ports.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/Traversal.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"
#include "quantopt/Kernels/Quantize.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static void setElementType(Value value, Type type) {
  value.setType(getTensorType(value).clone(type));
}

Value quantopt::viewStorage(OpBuilder &builder, Location loc, Value quantized) {
  RankedTensorType type = getTensorType(quantized);
  return StorageCastOp::create(
      builder, loc,
      type.clone(getPlainType(loc.getContext(), getStorageType(type))),
      quantized);
}

/// Makes `use` read its value in `type`. The conversion moves up through ops
/// that only move elements, as long as their results have no other reader.
static void convertUse(OpOperand &use, Type type) {
  OpOperand *top = &use;
  while (top->get().hasOneUse() && getElementTypeOrSelf(top->get()) != type &&
         onlyMovesElements(top->get().getDefiningOp())) {
    setElementType(top->get(), type);
    top = &top->get().getDefiningOp()->getOpOperand(0);
  }
  Value value = top->get();
  if (getElementTypeOrSelf(value) == type)
    return;
  OpBuilder builder(top->getOwner());
  if (Tensor stored = getConstant(value))
    return top->set(createConstant(
        builder, value.getLoc(),
        quantize(dequantize(stored, getQuantParams(value.getType())),
                 getQuantParams(type)),
        "requantized", type));
  // These ops can give any type. `placeRequantizes` converts the operands of a
  // concat or a select when it reaches that op.
  if (value.hasOneUse() &&
      isa_and_nonnull<ConcatOp, QuantizeOp, SelectOp>(value.getDefiningOp()))
    return setElementType(value, type);
  top->set(RequantizeOp::create(builder, value.getLoc(),
                                getTensorType(value).clone(type), value));
}

void quantopt::placeRequantizes(Block &body) {
  eraseDeadNodes(body);
  for (Operation *op :
       llvm::to_vector(llvm::make_pointer_range(llvm::reverse(body)))) {
    if (op->getNumResults() != 1 || !isPerTensorActivation(op->getResult(0)))
      continue;
    Type type = getElementTypeOrSelf(op->getResult(0));
    if (mergesElements(op)) {
      for (OpOperand &operand : op->getOpOperands())
        if (isQuantized(operand.get().getType()))
          convertUse(operand, type);
    } else if (isa<RequantizeOp>(op) &&
               isPerTensorActivation(op->getOperand(0))) {
      convertUse(op->getOpOperand(0), type);
      op->getResult(0).replaceAllUsesWith(op->getOperand(0));
      op->erase();
    }
  }
}

/// Gives `input` the integers of the widest cast that reads it. The other casts
/// become requantizations.
static void makeIntegerInput(func::FuncOp network, BlockArgument input) {
  SmallVector<QuantizeOp> casts;
  for (Operation *user : input.getUsers()) {
    if (auto cast = dyn_cast<QuantizeOp>(user))
      casts.push_back(cast);
    else if (!user->hasTrait<ReadsShapeOnly>())
      return;
  }
  MLIRContext *context = network.getContext();
  RankedTensorType type = getTensorType(input);
  if (!casts.empty()) {
    llvm::sort(casts, [](QuantizeOp a, QuantizeOp b) {
      return a->isBeforeInBlock(b);
    });
    type = std::ranges::max(casts, {}, [](QuantizeOp cast) {
             return getQuantParams(cast.getType()).type.bits;
           }).getType();
  } else if (input.use_empty() && isF32Tensor(input)) {
    // Any scale will do, but the target may have no float type at all.
    type = type.clone(
        cantFail(getQuantizedType(context, {{}, {1}, {0}}, type.getShape())));
  } else {
    return;
  }
  setElementType(input, getPlainType(context, getStorageType(type)));
  network.setArgAttrs(
      input.getArgNumber(),
      addPortParams(context, network.getArgAttrDict(input.getArgNumber()),
                    getQuantParams(type)));
  auto builder = OpBuilder::atBlockBegin(&network.front());
  Value typed = StorageCastOp::create(builder, input.getLoc(), type, input);
  for (QuantizeOp cast : casts) {
    builder.setInsertionPoint(cast);
    cast.replaceAllUsesWith(cast.getType() == type
                                ? typed
                                : RequantizeOp::create(builder, cast.getLoc(),
                                                       cast.getType(), typed)
                                      .getResult());
    cast.erase();
  }
}

void quantopt::makeIntegerPorts(func::FuncOp network) {
  for (BlockArgument input : network.getArguments())
    makeIntegerInput(network, input);
  Operation *terminator = network.front().getTerminator();
  OpBuilder builder(terminator);
  for (OpOperand &output : terminator->getOpOperands()) {
    auto cast = output.get().getDefiningOp<DequantizeOp>();
    if (!cast)
      continue;
    output.set(viewStorage(builder, cast.getLoc(), cast.getInput()));
    unsigned index = output.getOperandNumber();
    network.setResultAttrs(
        index,
        addPortParams(network.getContext(), network.getResultAttrDict(index),
                      getQuantParams(cast.getInput().getType())));
  }
  updateSignature(network);
}
