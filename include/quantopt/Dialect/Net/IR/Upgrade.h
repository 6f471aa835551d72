//===- Upgrade.h - Modules of earlier versions ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_UPGRADE_H
#define QUANTOPT_DIALECT_NET_IR_UPGRADE_H

#include "quantopt/Support/Error.h"

namespace mlir {
class Operation;
} // namespace mlir

namespace quantopt::net {

/// Rewrites the forms that earlier versions of the format have stored, in
/// `root` and all that it holds, into the current forms. Each reader of a
/// module calls this first. It looks at the forms themselves, since a person
/// may have left the version out. A second call changes nothing.
Error upgradeModule(mlir::Operation *root);

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_UPGRADE_H
