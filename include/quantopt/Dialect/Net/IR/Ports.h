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

/// Returns the quantization parameters of a network's input or output, from its
/// type or its attributes. They are unset if the port holds plain numbers.
Expected<std::optional<QuantParams>> getPortParams(mlir::Type type,
                                                   mlir::DictionaryAttr attrs);

/// Returns `attrs`, which may be null, with `params` added as `net.scale`,
/// `net.zero_point` and `net.scale_axis`.
mlir::DictionaryAttr addPortParams(mlir::MLIRContext *context,
                                   mlir::DictionaryAttr attrs,
                                   const QuantParams &params);

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_PORTS_H
