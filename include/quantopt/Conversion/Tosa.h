//===- Tosa.h - TOSA as a network -------------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CONVERSION_TOSA_H
#define QUANTOPT_CONVERSION_TOSA_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "quantopt/Support/Error.h"

namespace quantopt {

/// Runs `--convert-tosa-to-net` on one function. The `net` dialect must be
/// loaded.
Error convertTosaToNet(mlir::func::FuncOp network);

} // namespace quantopt

#endif // QUANTOPT_CONVERSION_TOSA_H
