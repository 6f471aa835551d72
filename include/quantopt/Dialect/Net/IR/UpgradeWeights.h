//===- UpgradeWeights.h - Gives weights their one form --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_UPGRADEWEIGHTS_H
#define QUANTOPT_DIALECT_NET_IR_UPGRADEWEIGHTS_H

namespace mlir {
class Operation;
} // namespace mlir

namespace quantopt::net {

/// Replaces the quantized constants that layers on floats read within `root`
/// by `net.decode` ops. Version 2 stored such constants, and a model that comes
/// quantized has them. Until `isFinal`, a dequantized table stays as it is,
/// because its gather may yet run on integers.
void encodeWeights(mlir::Operation *root, bool isFinal);

/// Replaces `net.unpack` and `net.dynamic` within `root`, and then calls
/// `encodeWeights`.
void upgradeWeights(mlir::Operation *root);

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_UPGRADEWEIGHTS_H
