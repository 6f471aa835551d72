//===- CoreOps.h - Constants and casts ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_COREOPS_H
#define QUANTOPT_DIALECT_NET_IR_COREOPS_H

#include "quantopt/Dialect/Net/IR/OpBase.h"

#define GET_OP_CLASSES
#include "quantopt/Dialect/Net/IR/CoreOps.h.inc"

#endif // QUANTOPT_DIALECT_NET_IR_COREOPS_H
