//===- OnnxHints.h - Choices for the writer of ONNX -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_ONNXHINTS_H
#define QUANTOPT_DIALECT_NET_IR_ONNXHINTS_H

#include "mlir/IR/Operation.h"

// ONNX has several ways to say some things. A hint tells the writer which one a
// runtime needs. It is an entry of the attribute `net.onnx`, and changes
// nothing that is computed.
namespace quantopt::net {

/// On a constant: the name of its initializer.
inline constexpr llvm::StringLiteral kNameHint = "name";
/// On a matmul of two matrices: write a Gemm, even where a MatMul would do.
inline constexpr llvm::StringLiteral kGemmHint = "gemm";
/// On a node: raise the file's opset to this one, if the ceiling allows it.
inline constexpr llvm::StringLiteral kPreferredOpsetHint = "preferred_opset";
/// On a module: the opset of the source file is no ceiling, so that an op is
/// one node whenever some opset has such a node.
inline constexpr llvm::StringLiteral kAnyOpsetHint = "any_opset";
/// On a module: from opset 28 on, take QuantizeLinear and DequantizeLinear from
/// this domain, unless they have blocks.
inline constexpr llvm::StringLiteral kCastDomainHint = "cast_domain";
/// On a module: an inner graph reads the weights that it shares with others
/// through a Transpose that moves nothing, which a runtime folds into a copy.
inline constexpr llvm::StringLiteral kLocalWeightsHint = "local_weights";

/// Returns null if `op` lacks the hint.
mlir::Attribute getOnnxHint(mlir::Operation *op, llvm::StringRef hint);
void setOnnxHint(mlir::Operation *op, llvm::StringRef hint,
                 mlir::Attribute value);

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_ONNXHINTS_H
