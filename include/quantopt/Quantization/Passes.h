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

/// `--calibrate` with these options. `samples` takes the place of `data`. With
/// `mayDoWithoutSamples`, it starts with `chooseSampleFreeScheme`.
Expected<std::unique_ptr<mlir::Pass>>
createCalibratePass(const ConfigOptions &options, SampleProvider samples,
                    bool mayDoWithoutSamples = false);

/// Claims the files that the options of `passes` name, and fails if one cannot
/// be read or written. A pass manager does the same before its first pass.
Error claimPassFiles(mlir::OpPassManager &passes);

/// Adds the passes that `--quantize` stands for.
void buildQuantizePipeline(mlir::OpPassManager &passes);
void registerQuantizePipeline();

/// What the options of `passes` will configure, for the keys that act while the
/// model is loaded. Mistakes in them are left for the passes to report.
QuantConfig peekConfig(mlir::OpPassManager &passes);

/// Tells calibration what follows it in `passes`, which must be complete. It
/// then gathers only the statistics that are needed, and does not start if the
/// result is to become TOSA but cannot. `writesTosa` says that it is converted
/// after these passes.
void informCalibration(mlir::OpPassManager &passes, bool writesTosa);

/// The stage to which `pass` takes a network, if it calibrates, quantizes or
/// lowers one.
std::optional<QuantizeState::Stage> findStageAfter(mlir::Pass &pass);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "quantopt/Quantization/Passes.h.inc"

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_PASSES_H
