//===- NestedOps.h - Nodes that hold nets ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_NESTEDOPS_H
#define QUANTOPT_DIALECT_NET_IR_NESTEDOPS_H

#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "quantopt/Dialect/Net/IR/OpBase.h"

#define GET_OP_CLASSES
#include "quantopt/Dialect/Net/IR/NestedOps.h.inc"

#endif // QUANTOPT_DIALECT_NET_IR_NESTEDOPS_H
