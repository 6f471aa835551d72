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

/// Identifies the op of ONNX or of a runtime that an opaque composite stands
/// for.
struct ForeignOp {
  StringRef domain, type;
  int64_t version = 1;
  ArrayRef<mlir::NamedAttribute> parameters;
};

/// Creates a composite without a body. A null entry of `operands` is an
/// optional input that the op leaves out.
CompositeOp createOpaque(mlir::OpBuilder &builder, mlir::Location loc,
                         const ForeignOp &op, ArrayRef<mlir::Value> operands,
                         mlir::TypeRange results, mlir::StringAttr name = {});

/// Returns the name that messages use for the kind of `op`. That is the foreign
/// name of a composite, such as "com.acme.Warp", or else the MLIR name.
std::string getKindName(mlir::Operation *op);

/// Replaces `op` by the nodes of its body. Each of them lists the name of `op`
/// as fused, so that overrides for that name still apply.
void openComposite(CompositeOp op);

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_COMPOSITEOPS_H
