//===- BinaryOps.cpp - Functions of two elements --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/BinaryOps.h"

#include "OpSupport.h"

using namespace mlir;
using namespace quantopt::net;

#define GET_OP_CLASSES
#include "quantopt/Dialect/Net/IR/BinaryOps.cpp.inc"

void NetDialect::registerBinaryOps() {
  addOperations<
#define GET_OP_LIST
#include "quantopt/Dialect/Net/IR/BinaryOps.cpp.inc"
      >();
}
