//===- Graft.h - Makes the ops of a net like its copy's -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_STATE_GRAFT_H
#define QUANTOPT_LIB_QUANTIZATION_STATE_GRAFT_H

#include "mlir/IR/Block.h"

namespace quantopt {

/// Moves the contents of `copy`, which is a rewritten clone of `own`, into
/// `own`. A node that both blocks have keeps its original op, so that a
/// caller's handles stay valid.
void graft(mlir::Block &own, mlir::Block &copy);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_STATE_GRAFT_H
