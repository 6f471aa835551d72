//===- SpatialOps.h - Pools, reductions, resizing -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_SPATIALOPS_H
#define QUANTOPT_DIALECT_NET_IR_SPATIALOPS_H

#include "quantopt/Dialect/Net/IR/OpBase.h"
#include "quantopt/Kernels/Resample.h"

#define GET_OP_CLASSES
#include "quantopt/Dialect/Net/IR/SpatialOps.h.inc"

#endif // QUANTOPT_DIALECT_NET_IR_SPATIALOPS_H
