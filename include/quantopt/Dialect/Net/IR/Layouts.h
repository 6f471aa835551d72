//===- Layouts.h - Finds weights in the formats of GGUF -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_INCLUDE_QUANTOPT_DIALECT_NET_IR_LAYOUTS_H
#define QUANTOPT_INCLUDE_QUANTOPT_DIALECT_NET_IR_LAYOUTS_H

#include "mlir/IR/Operation.h"
#include "quantopt/Kernels/BlockTypes.h"

namespace quantopt::net {

/// Returns the widest such format that any weights within `root` have.
BlockType findLayout(mlir::Operation *root);

} // namespace quantopt::net

#endif // QUANTOPT_INCLUDE_QUANTOPT_DIALECT_NET_IR_LAYOUTS_H
