//===- BinaryOps.h - Functions of two elements ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_BINARYOPS_H
#define QUANTOPT_DIALECT_NET_IR_BINARYOPS_H

#include "quantopt/Dialect/Net/IR/OpBase.h"

#define GET_OP_CLASSES
#include "quantopt/Dialect/Net/IR/BinaryOps.h.inc"

#endif // QUANTOPT_DIALECT_NET_IR_BINARYOPS_H
