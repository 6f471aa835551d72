//===- IntegerLowering.h - An op's own integer form -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_QUANTIZATION_INTEGERLOWERING_H
#define QUANTOPT_QUANTIZATION_INTEGERLOWERING_H

#include "quantopt/Quantization/IntegerBuilder.h"

#include "quantopt/Quantization/IntegerLowering.h.inc"

namespace quantopt {

/// Gives the `net` ops their integer forms, unless they have them.
void attachIntegerLowerings(mlir::MLIRContext &context);

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_INTEGERLOWERING_H
