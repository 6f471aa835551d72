//===- LiteRtSharing.h - Tensors that LiteRT would overwrite --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_CONVERSION_LITERTSHARING_H
#define QUANTOPT_LIB_CONVERSION_LITERTSHARING_H

#include "LiteRtBuilder.h"

namespace quantopt::litert {

/// LiteRT's own kernels let a chain of reshapes and arithmetic share one
/// buffer. Before an op overwrites it, they count the readers of only the first
/// and the last tensor of the chain. This gives the op a copy wherever a tensor
/// in between has another reader.
void copySharedOperands(mlir::Block &body, LiteRtBuilder &file);

} // namespace quantopt::litert

#endif // QUANTOPT_LIB_CONVERSION_LITERTSHARING_H
