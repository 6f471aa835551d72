//===- IntegerOps.h - Ops of the integer form -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_INTEGEROPS_H
#define QUANTOPT_DIALECT_NET_IR_INTEGEROPS_H

#include "quantopt/Dialect/Net/IR/OpBase.h"
#include "quantopt/Kernels/Rescale.h"

#define GET_OP_CLASSES
#include "quantopt/Dialect/Net/IR/IntegerOps.h.inc"

#endif // QUANTOPT_DIALECT_NET_IR_INTEGEROPS_H
