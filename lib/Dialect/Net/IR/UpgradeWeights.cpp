//===- UpgradeWeights.cpp - Gives weights their one form ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/UpgradeWeights.h"

#include "mlir/IR/BuiltinOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static bool isWeightsOfFloatLayer(OpOperand &use) {
  Operation *layer = use.getOwner();
  unsigned index = use.getOperandNumber();
  if (isa<RecurrentOp>(layer))
    return index == 1 || index == 2;
  return isa<WeightedOpInterface>(layer) && index == 1 &&
         !isQuantized(layer->getOperand(0).getType());
}

/// Returns the quantized constant that `use` reads as weights, or null.
static Value findQuantizedWeights(OpOperand &use, bool isFinal) {
  Operation *reader = use.getOwner();
  Value weights = use.get();
  bool matches = isWeightsOfFloatLayer(use);
  if (auto cast = weights.getDefiningOp<DequantizeOp>()) {
    weights = cast.getInput();
    bool isTable = isa<GatherOp>(reader) && use.getOperandNumber() == 0;
    bool feedsHalves = isa<CastOp>(reader) &&
                       llvm::all_of(reader->getUses(), isWeightsOfFloatLayer);
    matches = isa<RecurrentOp>(reader) ? matches
                                       : isFinal && (isTable || feedsHalves);
  }
  return matches && isQuantized(weights.getType()) && getConstant(weights) &&
                 getStorageType(weights.getType()) != ElementType::I32 &&
                 getStorageType(weights.getType()) != ElementType::U32
             ? weights
             : Value();
}

void net::encodeWeights(Operation *root, bool isFinal) {
  SmallVector<std::pair<OpOperand *, Value>> found;
  root->walk([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands())
      if (Value weights = findQuantizedWeights(use, isFinal))
        found.emplace_back(&use, weights);
  });
  DenseMap<Value, Value> decoded;
  for (auto [use, weights] : found) {
    Value &decode = decoded[weights];
    OpBuilder builder(weights.getDefiningOp());
    if (!decode)
      decode = createDecode(builder, weights);
    Value old = use->get();
    use->set(decode);
    if (old != weights && old.use_empty())
      old.getDefiningOp()->erase();
  }
  for (Value weights : decoded.keys())
    if (weights.use_empty())
      weights.getDefiningOp()->erase();
}

void net::upgradeWeights(Operation *root) {
  bool isFinal = false;
  root->walk([&](Operation *op) {
    if (auto stage = op->getAttrOfType<StringAttr>(kStageAttr))
      isFinal |= stage == "quantized" || stage == "integer";
    if (op->removeAttr(kDynamicAttr))
      setRoundsDynamically(op, true);
    auto unpack = dyn_cast<UnpackOp>(op);
    if (!unpack)
      return;
    OpBuilder builder(op);
    op->replaceAllUsesWith(DecodeOp::create(
        builder, op->getLoc(), unpack.getType(), unpack.getSteps(),
        unpack.getOperands().drop_front(),
        EncodingAttr::get(op->getContext(), unpack.getFormat())));
    op->erase();
  });
  encodeWeights(root, isFinal);
}
