//===- Graft.cpp - Makes the ops of a net like its copy's -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "State/Graft.h"

#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Dialect/Net/IR/Network.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static void takeOver(ValueRange own, ValueRange copies) {
  for (auto [to, from] : llvm::zip_equal(own, copies)) {
    to.setType(from.getType());
    from.replaceAllUsesWith(to);
  }
}

static void takeOver(Operation *own, Operation *copy) {
  own->setOperands(copy->getOperands());
  if (own->getPropertiesStorageSize() != 0)
    own->copyProperties(copy->getPropertiesStorage());
  own->setDiscardableAttrs(copy->getRawDictionaryAttrs());
  takeOver(own->getResults(), copy->getResults());
  for (auto [region, other] :
       llvm::zip_equal(own->getRegions(), copy->getRegions()))
    if (isa<NestingOpInterface>(own))
      graft(region.front(), other.front());
    else
      region.takeBody(other);
  copy->erase();
}

void quantopt::graft(Block &own, Block &copy) {
  llvm::StringMap<Operation *> nodes;
  llvm::SmallPtrSet<Operation *, 16> unused;
  for (Operation &op : own) {
    for (OpOperand &operand : op.getOpOperands())
      operand.drop();
    if (isNode(&op))
      nodes[getNodeName(&op)] = &op;
    unused.insert(&op);
  }
  Operation *end = own.getTerminator();
  takeOver(own.getArguments(), copy.getArguments());
  for (Operation &op : llvm::make_early_inc_range(copy)) {
    Operation *twin = isNode(&op) ? nodes.lookup(getNodeName(&op)) : nullptr;
    if (op.hasTrait<OpTrait::IsTerminator>())
      twin = end;
    bool isKept = twin && twin->getName() == op.getName() && unused.erase(twin);
    (isKept ? twin : &op)->moveBefore(&own, own.end());
    if (isKept)
      takeOver(twin, &op);
  }
  for (Operation *op : unused)
    op->dropAllReferences();
  for (Operation *op : unused)
    op->erase();
}
