//===- Graft.h - Makes the ops of a net like its copy's -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_STATE_GRAFT_H
#define QUANTOPT_LIB_QUANTIZATION_STATE_GRAFT_H

#include "mlir/IR/Block.h"

namespace quantopt {

/// Gives `own` the contents of `copy`, a rewritten clone of it. A node that
/// both have keeps the op of `own`, so that a caller's handles to it stay
/// valid.
void graft(mlir::Block &own, mlir::Block &copy);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_STATE_GRAFT_H
