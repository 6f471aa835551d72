//===- Constants.h - Tensors as attributes --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_CONSTANTS_H
#define QUANTOPT_DIALECT_NET_IR_CONSTANTS_H

#include "mlir/IR/Builders.h"
#include "quantopt/Support/Tensor.h"

namespace quantopt::net {

/// Small tensors become `dense` attributes. Others become a resource named
/// after `name`, which shares the tensor's memory.
mlir::ElementsAttr makeElementsAttr(mlir::MLIRContext *context,
                                    const Tensor &tensor,
                                    const llvm::Twine &name);

/// Fails unless `attr` is dense or a complete resource, of a plain type.
Error checkElementsAttr(mlir::ElementsAttr attr);

/// Returns the elements of `attr`. The tensor may borrow the context's memory,
/// so do not write to it.
Expected<Tensor> readElementsAttr(mlir::ElementsAttr attr);

/// Creates a `net.constant`. If `quantizedType` is given, `tensor` holds its
/// stored integers.
mlir::Value createConstant(mlir::OpBuilder &builder, mlir::Location loc,
                           const Tensor &tensor, const llvm::Twine &name = "",
                           mlir::Type quantizedType = {});

/// Returns the resources that the constants within `root` hold.
llvm::DenseSet<mlir::Attribute> getResources(mlir::Operation *root);

/// Frees the elements of `resource`, which no op may use any more.
void releaseResource(mlir::Attribute resource);

bool isConstant(mlir::Value value);

/// Returns the stored elements of a `net.constant`, or a null tensor for any
/// other value.
Tensor getConstant(mlir::Value value);

/// Whether `value` is an f32 constant that is stored as f16 or bf16. For such a
/// constant, `getConstant` returns a copy in f32.
bool isWidened(mlir::Value value);

/// Works as `getConstant` does, but does not convert f16 or bf16 to f32.
Tensor getHeldElements(mlir::Value value);

/// Returns the number that all elements of `value` equal, if `value` is a
/// constant that is not quantized and has such a number.
std::optional<double> getSplat(mlir::Value value);

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_CONSTANTS_H
