//===- CutNames.cpp - The names that a cut can use ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/CutNames.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

using Stamp = FusedLocWith<StringAttr>;

StringRef net::getCutName(Operation *op) {
  auto stamp = op->getLoc()->findInstanceOf<Stamp>();
  return stamp ? stamp.getMetadata().getValue() : StringRef();
}

void net::setCutName(Operation *op, StringRef name) {
  if (name.empty())
    return;
  auto stamp = dyn_cast<Stamp>(op->getLoc());
  op->setLoc(
      FusedLoc::get(stamp ? stamp.getLocations() : ArrayRef(op->getLoc()),
                    StringAttr::get(op->getContext(), name), op->getContext()));
}
