//===- NetEnums.h - The enums of the dialect --------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_NETENUMS_H
#define QUANTOPT_DIALECT_NET_IR_NETENUMS_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/OpImplementation.h"

#include "quantopt/Dialect/Net/IR/NetEnums.h.inc"

#endif // QUANTOPT_DIALECT_NET_IR_NETENUMS_H
