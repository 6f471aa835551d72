//===- OnnxHints.cpp - Choices for the writer of ONNX ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/OnnxHints.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"

using namespace mlir;
using namespace quantopt;

Attribute net::getOnnxHint(Operation *op, StringRef hint) {
  auto entries = op->getAttrOfType<DictionaryAttr>(kOnnxAttr);
  return entries ? entries.get(hint) : nullptr;
}

void net::setOnnxHint(Operation *op, StringRef hint, Attribute value) {
  NamedAttrList entries(op->getAttrOfType<DictionaryAttr>(kOnnxAttr));
  entries.set(hint, value);
  op->setAttr(kOnnxAttr, entries.getDictionary(op->getContext()));
}
