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

/// The elements of `attr`. They may be the context's own: do not write to them.
Expected<Tensor> readElementsAttr(mlir::ElementsAttr attr);

/// Creates a `net.constant`. If `quantizedType` is given, `tensor` holds its
/// stored integers.
mlir::Value createConstant(mlir::OpBuilder &builder, mlir::Location loc,
                           const Tensor &tensor, const llvm::Twine &name = "",
                           mlir::Type quantizedType = {});

/// The resources that the constants within `root` hold.
llvm::DenseSet<mlir::Attribute> getResources(mlir::Operation *root);

/// Frees the elements. No op anywhere may still hold the resource.
void releaseResource(mlir::Attribute resource);

bool isConstant(mlir::Value value);

/// The stored elements of a `net.constant`, or a null tensor for other values.
Tensor getConstant(mlir::Value value);

/// Whether `value` is an f32 constant that holds halves. `getConstant` makes a
/// copy of those.
bool isWidened(mlir::Value value);

/// As `getConstant`, but leaves halves as they are.
Tensor getHeldElements(mlir::Value value);

/// The one number that all elements of a plain constant equal, if any.
std::optional<double> getSplat(mlir::Value value);

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_CONSTANTS_H
