//===- NetAttrs.cpp - Registers the attributes ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/IR/Builders.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/PlanAttrs.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#define GET_ATTRDEF_CLASSES
#include "quantopt/Dialect/Net/IR/NetAttrs.cpp.inc"

void quantopt::net::NetDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "quantopt/Dialect/Net/IR/NetAttrs.cpp.inc"
      >();
}
