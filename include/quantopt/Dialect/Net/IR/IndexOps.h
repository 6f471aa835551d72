//===- IndexOps.h - Ops that compare and index ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_INDEXOPS_H
#define QUANTOPT_DIALECT_NET_IR_INDEXOPS_H

#include "quantopt/Dialect/Net/IR/OpBase.h"

#define GET_OP_CLASSES
#include "quantopt/Dialect/Net/IR/IndexOps.h.inc"

#endif // QUANTOPT_DIALECT_NET_IR_INDEXOPS_H
