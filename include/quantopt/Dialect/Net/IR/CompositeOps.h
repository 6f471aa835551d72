//===- CompositeOps.h - Ops that are not ours -------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_COMPOSITEOPS_H
#define QUANTOPT_DIALECT_NET_IR_COMPOSITEOPS_H

#include "quantopt/Dialect/Net/IR/OpBase.h"

#define GET_OP_CLASSES
#include "quantopt/Dialect/Net/IR/CompositeOps.h.inc"

namespace quantopt::net {

bool isOpaque(mlir::Operation *op);

/// What an opaque composite stands for.
struct ForeignOp {
  StringRef domain, type;
  int64_t version = 1;
  ArrayRef<mlir::NamedAttribute> parameters;
};

/// A null operand is an input that the op leaves out.
CompositeOp createOpaque(mlir::OpBuilder &builder, mlir::Location loc,
                         const ForeignOp &op, ArrayRef<mlir::Value> operands,
                         mlir::TypeRange results, mlir::StringAttr name = {});

/// "com.acme.Warp" or "RoiAlign" for a composite, and else the op's own name.
std::string getKindName(mlir::Operation *op);

/// Replaces `op` by the nodes of its body, to which its name then leads.
void openComposite(CompositeOp op);

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_COMPOSITEOPS_H
