//===- EncodedOps.h - What a layer on floats reads rounded ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_ENCODEDOPS_H
#define QUANTOPT_DIALECT_NET_IR_ENCODEDOPS_H

#include "quantopt/Dialect/Net/IR/OpBase.h"
#include "quantopt/Kernels/Encoding.h"

#define GET_ATTRDEF_CLASSES
#include "quantopt/Dialect/Net/IR/EncodingAttr.h.inc"

#define GET_OP_CLASSES
#include "quantopt/Dialect/Net/IR/EncodedOps.h.inc"

namespace quantopt::net {

/// Returns an attribute for each part of `weights`, with names from `name`.
SmallVector<mlir::ElementsAttr, 3>
makeElementsAttrs(mlir::MLIRContext *context, const EncodedTensor &weights,
                  const llvm::Twine &name);

/// Creates a `net.decode` and its constants. Layers that share weights pass the
/// same `parts`, so that the weights are stored once.
mlir::Value createDecode(mlir::OpBuilder &builder, mlir::Location loc,
                         const Encoding &encoding, ShapeRef shape,
                         ArrayRef<mlir::ElementsAttr> parts);
mlir::Value createDecode(mlir::OpBuilder &builder, mlir::Location loc,
                         const EncodedTensor &weights, const llvm::Twine &name);

/// Creates a `net.decode` with the value of the quantized constant `weights`.
mlir::Value createDecode(mlir::OpBuilder &builder, mlir::Value weights);

/// Returns the widest of GGUF's formats that any weights within `root` have.
BlockType findLayout(mlir::Operation *root);

/// Whether `value` is a constant, or is decoded from constants.
bool isFixed(mlir::Value value);

/// Returns the scales and zero points of `value`, if it has a quantized type or
/// decodes constants that are not packed.
std::optional<QuantParams> findQuantParams(mlir::Value value);

/// Whether `layer` is a matmul or a recurrent layer that reads the result of a
/// `net.round_dynamic` as its input.
bool roundsDynamically(mlir::Operation *layer);

/// Sets whether a matmul or a recurrent layer rounds its input and any hidden
/// state in each run, as the kernel for its weights does. Other ops stay as
/// they are.
void setRoundsDynamically(mlir::Operation *layer, bool rounds);

/// Returns the input of the `net.round_dynamic` that defines `value`, or else
/// `value`.
mlir::Value skipDynamicRounding(mlir::Value value);

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_ENCODEDOPS_H
