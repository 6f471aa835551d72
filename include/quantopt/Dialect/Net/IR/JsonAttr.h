//===- JsonAttr.h - JSON kept in attributes -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_JSONATTR_H
#define QUANTOPT_DIALECT_NET_IR_JSONATTR_H

#include "mlir/IR/Attributes.h"
#include "llvm/Support/JSON.h"

namespace quantopt::net {

/// Objects become dictionaries, and null a unit attribute.
mlir::Attribute toAttr(mlir::MLIRContext *context,
                       const llvm::json::Value &json);

/// Inverts `toAttr`. An attribute that JSON cannot express becomes null.
llvm::json::Value toJson(mlir::Attribute attr);

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_JSONATTR_H
