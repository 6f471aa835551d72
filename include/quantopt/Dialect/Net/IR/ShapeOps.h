//===- ShapeOps.h - Ops that move elements --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_SHAPEOPS_H
#define QUANTOPT_DIALECT_NET_IR_SHAPEOPS_H

#include "quantopt/Dialect/Net/IR/OpBase.h"

#define GET_OP_CLASSES
#include "quantopt/Dialect/Net/IR/ShapeOps.h.inc"

#endif // QUANTOPT_DIALECT_NET_IR_SHAPEOPS_H
