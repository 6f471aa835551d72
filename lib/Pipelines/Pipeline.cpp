//===- Pipeline.cpp - All of quantization, for a pass manager -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Pipelines/Pipeline.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "quantopt/Conversion/Passes.h"

using namespace mlir;
using namespace quantopt;

using Form = QuantizationOptions::Form;

Error quantopt::buildQuantizationPipeline(OpPassManager &passes,
                                          const QuantizationOptions &options) {
  // A report and the integer form both need ranges.
  bool mayDoWithoutSamples =
      options.report.empty() && options.form == Form::Quantized;
  QO_ASSIGN(
      std::unique_ptr<Pass> calibrate,
      createCalibratePass(options.keys, options.samples, mayDoWithoutSamples));
  QO_ASSIGN(std::vector<Setting> settings, toSettings(options.keys));
  QuantConfig config;
  config.peekOptions(settings);
  passes.addPass(createConvertTosaToNetPass({config.entry}));
  passes.addPass(std::move(calibrate));
  buildQuantizePipeline(passes);
  if (!options.report.empty())
    passes.addPass(createQuantReportPass({.output = options.report}));
  if (options.form >= Form::Integer)
    passes.addPass(createLowerToIntegerPass());
  if (options.form == Form::Tosa)
    passes.addPass(createConvertNetToTosaPass());
  informCalibration(passes, /*writesTosa=*/false);
  return Error::success();
}

static Error buildFromText(OpPassManager &passes, StringRef text) {
  QuantizationOptions options;
  QO_ASSIGN(options.keys, parseOptions(text));
  if (auto report = options.keys.extract("report"))
    options.report = report.mapped();
  if (auto form = options.keys.extract("form")) {
    static constexpr StringRef kForms[] = {"quantized", "integer", "tosa"};
    const auto *found = llvm::find(kForms, StringRef(form.mapped()).lower());
    if (found == std::end(kForms))
      return makeError("'form' is quantized, integer or tosa, not '{0}'",
                       form.mapped());
    options.form = static_cast<Form>(found - kForms);
  }
  return buildQuantizationPipeline(passes, options);
}

void quantopt::registerQuantizationPipeline() {
  constexpr StringRef kName = "quantize-pipeline";
  // MLIR aborts if a pipeline is registered twice.
  if (PassPipelineInfo::lookup(kName))
    return;
  registerPassPipeline(
      kName,
      "Configure, calibrate and quantize. Takes the options of --configure, "
      "form and report",
      [](OpPassManager &passes, StringRef text,
         function_ref<LogicalResult(const Twine &)> onError) {
        Error error = buildFromText(passes, text);
        return error ? onError(toString(std::move(error))) : success();
      },
      [](function_ref<void(const mlir::detail::PassOptions &)>) {});
}
