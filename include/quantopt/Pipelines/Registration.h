//===- Registration.h - Setting up MLIR for quant-opt ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_PIPELINES_REGISTRATION_H
#define QUANTOPT_PIPELINES_REGISTRATION_H

#include "quantopt/Support/Progress.h"

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace quantopt {

/// Adds the `net` dialect, its evaluators and the ONNX sample reader, and calls
/// `registerQuantOptPasses`.
void registerQuantOpt(mlir::DialectRegistry &registry,
                      ProgressCallback progress = nullptr);

/// Makes our passes known to pipeline strings and command lines.
void registerQuantOptPasses();

/// Returns the version of quant-opt, such as "1.2.3".
const char *getVersion();

} // namespace quantopt

#endif // QUANTOPT_PIPELINES_REGISTRATION_H
