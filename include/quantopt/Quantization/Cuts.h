//===- Cuts.h - The cut that avoids some nodes ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_QUANTIZATION_CUTS_H
#define QUANTOPT_QUANTIZATION_CUTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace quantopt {

/// Returns advice on the keys `inputs` or `outputs` that keep the most layers
/// of `network` and cut off all of `avoided`, which are ops of its body.
std::string suggestCut(mlir::func::FuncOp network,
                       llvm::ArrayRef<mlir::Operation *> avoided);

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_CUTS_H
