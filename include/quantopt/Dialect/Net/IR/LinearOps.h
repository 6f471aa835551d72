//===- LinearOps.h - Ops with weights -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_LINEAROPS_H
#define QUANTOPT_DIALECT_NET_IR_LINEAROPS_H

#include "quantopt/Dialect/Net/IR/OpBase.h"

#define GET_OP_CLASSES
#include "quantopt/Dialect/Net/IR/LinearOps.h.inc"

#endif // QUANTOPT_DIALECT_NET_IR_LINEAROPS_H
