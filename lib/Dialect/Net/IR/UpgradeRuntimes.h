//===- UpgradeRuntimes.h - What version 2 stored for a runtime ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_DIALECT_NET_IR_UPGRADERUNTIMES_H
#define QUANTOPT_LIB_DIALECT_NET_IR_UPGRADERUNTIMES_H

#include "mlir/IR/BuiltinOps.h"

namespace quantopt::net {

/// Removes what version 2 stored of a runtime's needs, which now follow from
/// the target when a file is written. It must run before the version is
/// stamped.
void upgradeRuntimes(mlir::ModuleOp module);

} // namespace quantopt::net

#endif // QUANTOPT_LIB_DIALECT_NET_IR_UPGRADERUNTIMES_H
