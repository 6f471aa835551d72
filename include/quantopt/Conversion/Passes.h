//===- Passes.h - The conversion passes -------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CONVERSION_PASSES_H
#define QUANTOPT_CONVERSION_PASSES_H

#include "mlir/Pass/Pass.h"

namespace quantopt {

/// Adds TOSA, and the dialects whose ops often stand beside it.
void registerTosaDialects(mlir::DialectRegistry &registry);

/// Makes upstream's passes on TOSA, such as `tosa-validate`, known by name.
void registerUpstreamTosaPasses();

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "quantopt/Conversion/ConversionPasses.h.inc"

} // namespace quantopt

#endif // QUANTOPT_CONVERSION_PASSES_H
