//===- Passes.h - The quantization passes ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_QUANTIZATION_PASSES_H
#define QUANTOPT_QUANTIZATION_PASSES_H

#include "mlir/Pass/Pass.h"
#include "quantopt/Quantization/Config.h"
#include "quantopt/Quantization/QuantizeState.h"
#include "quantopt/Support/Samples.h"
#include <map>
#include <optional>

namespace quantopt {

/// Creates `--calibrate` with these options. `samples` takes the place of
/// `data`. With `mayDoWithoutSamples`, the pass first calls
/// `chooseSampleFreeScheme`.
Expected<std::unique_ptr<mlir::Pass>>
createCalibratePass(const ConfigOptions &options, SampleProvider samples,
                    bool mayDoWithoutSamples = false);

/// Claims the files that the options of `passes` name, and fails if one cannot
/// be read or written. A pass manager does the same before its first pass.
Error claimPassFiles(mlir::OpPassManager &passes);

/// Adds the passes that `--quantize` stands for.
void buildQuantizePipeline(mlir::OpPassManager &passes);
void registerQuantizePipeline();

/// Returns the configuration that the options of `passes` will set, since some
/// keys act while the model is loaded. Mistakes in the options are left for the
/// passes to report.
QuantConfig peekConfig(mlir::OpPassManager &passes);

/// Tells `--calibrate` which passes follow it in `passes`. Calibration then
/// gathers only the statistics that are needed, and does not start if the
/// result is to become TOSA but cannot. `writesTosa` says that the result is
/// converted to TOSA after these passes.
void informCalibration(mlir::OpPassManager &passes, bool writesTosa);

/// Returns the stage to which `pass` takes a network, if the pass calibrates,
/// quantizes or lowers.
std::optional<QuantizeState::Stage> findStageAfter(mlir::Pass &pass);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "quantopt/Quantization/Passes.h.inc"

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_PASSES_H
