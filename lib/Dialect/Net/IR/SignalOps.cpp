//===- SignalOps.cpp - Spectra and noise ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/SignalOps.h"
#include "OpSupport.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

#define GET_OP_CLASSES
#include "quantopt/Dialect/Net/IR/SignalOps.cpp.inc"

void NetDialect::registerSignalOps() {
  addOperations<
#define GET_OP_LIST
#include "quantopt/Dialect/Net/IR/SignalOps.cpp.inc"
      >();
}

Expected<Shape> FourierOp::inferShape(const ShapeQuery &query) {
  Shape shape = query.getShape(getInput());
  if (shape.size() < 2 || !areCompatible(shape.back(), 2))
    return makeError("the input needs shape [..., length, 2], not {0}",
                     formatShape(shape));
  return shape;
}

Expected<Shape> NoiseOp::inferShape(const ShapeQuery &query) {
  QO_ASSIGN(Shape shape, query.getIntegers(getShape()));
  if (llvm::any_of(shape,
                   [](int64_t each) { return each < 0 && !isDynamic(each); }))
    return makeError("extents cannot be negative");
  return shape;
}
