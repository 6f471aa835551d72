//===- Passes.h - The quantization passes ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_QUANTIZATION_PASSES_H
#define QUANTOPT_QUANTIZATION_PASSES_H

#include "mlir/Pass/Pass.h"
#include "quantopt/Quantization/Config.h"
#include "quantopt/Support/Samples.h"
#include <map>

namespace quantopt {

/// `--calibrate` with these options. `samples` takes the place of `data`.
Expected<std::unique_ptr<mlir::Pass>>
createCalibratePass(const ConfigOptions &options, SampleProvider samples);

/// What the options of `passes` will configure, for the keys that act while the
/// model is loaded. Mistakes in them are left for the passes to report.
QuantConfig peekConfig(mlir::OpPassManager &passes);

/// Where `passes` only quantize with what they calibrate, spares them the
/// statistics that their configuration cannot use. The pipeline must be
/// complete.
void trimCalibration(mlir::OpPassManager &passes);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "quantopt/Quantization/Passes.h.inc"

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_PASSES_H
