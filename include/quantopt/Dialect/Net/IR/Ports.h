//===- Ports.h - Integer inputs and outputs -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_PORTS_H
#define QUANTOPT_DIALECT_NET_IR_PORTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "quantopt/Support/QuantParams.h"

namespace quantopt::net {

/// What the integers of a network's input or output stand for, by its type or
/// its attributes. Unset if they are plain numbers.
Expected<std::optional<QuantParams>> getPortParams(mlir::Type type,
                                                   mlir::DictionaryAttr attrs);

/// `attrs`, which may be null, with `params` as `net.scale` and its kin.
mlir::DictionaryAttr addPortParams(mlir::MLIRContext *context,
                                   mlir::DictionaryAttr attrs,
                                   const QuantParams &params);

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_PORTS_H
