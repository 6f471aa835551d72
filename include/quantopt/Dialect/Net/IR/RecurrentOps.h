//===- RecurrentOps.h - Recurrent layers ------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_RECURRENTOPS_H
#define QUANTOPT_DIALECT_NET_IR_RECURRENTOPS_H

#include "quantopt/Dialect/Net/IR/OpBase.h"

#define GET_OP_CLASSES
#include "quantopt/Dialect/Net/IR/RecurrentOps.h.inc"

#endif // QUANTOPT_DIALECT_NET_IR_RECURRENTOPS_H
