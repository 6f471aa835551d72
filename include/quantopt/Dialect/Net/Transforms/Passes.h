//===- Passes.h - Float clean-up ------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_TRANSFORMS_PASSES_H
#define QUANTOPT_DIALECT_NET_TRANSFORMS_PASSES_H

#include "mlir/Pass/Pass.h"

namespace quantopt::net {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "quantopt/Dialect/Net/Transforms/CleanupPasses.h.inc"

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_TRANSFORMS_PASSES_H
