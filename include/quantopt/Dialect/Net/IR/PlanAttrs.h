//===- PlanAttrs.h - The plan of a quantization -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_PLANATTRS_H
#define QUANTOPT_DIALECT_NET_IR_PLANATTRS_H

#include "quantopt/Dialect/Net/IR/NetEnums.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"

#define GET_ATTRDEF_CLASSES
#include "quantopt/Dialect/Net/IR/PlanAttrs.h.inc"

namespace quantopt::net {

inline constexpr llvm::StringLiteral kPrecisionAttr = "net.precision";

/// Verifies that `attr`, which is part of the plan, can stand on `op`. Whether
/// the target can carry it out is left to the passes.
mlir::LogicalResult verifyPlanAttribute(mlir::Operation *op,
                                        mlir::NamedAttribute attr);

/// Replaces the dictionaries in which version 2 has stored the plan of `op`.
Error upgradePlan(mlir::Operation *op);

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_PLANATTRS_H
