//===- Pipeline.h - All of quantization, for a pass manager -----*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_PIPELINES_PIPELINE_H
#define QUANTOPT_PIPELINES_PIPELINE_H

#include "quantopt/Quantization/Passes.h"

namespace mlir {
class OpPassManager;
} // namespace mlir

namespace quantopt {

struct QuantizationOptions {
  enum class Form : uint8_t { Quantized, Integer, Tosa };

  /// The keys are spelled as pass options, as in `{{"target", "tosa"}}`.
  ConfigOptions keys;
  /// Takes the place of the key `data`. See `Support/SampleStream.h`.
  SampleProvider samples;
  /// The pipeline ends in this form.
  Form form = Form::Quantized;
  /// The report is written to this path, unless the path is empty.
  std::string report;
};

/// Adds the passes from float TOSA or `net` to `options.form`. `passes` runs on
/// modules. Fails, and adds nothing, on an unknown key.
Error buildQuantizationPipeline(mlir::OpPassManager &passes,
                                const QuantizationOptions &options);

/// Registers that pipeline as `--quantize-pipeline`. `registerQuantOptPasses`
/// calls this function.
void registerQuantizationPipeline();

} // namespace quantopt

#endif // QUANTOPT_PIPELINES_PIPELINE_H
