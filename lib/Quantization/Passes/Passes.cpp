//===- Passes.cpp - The quantization passes -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Quantization/Passes.h"
#include "Pipeline/Pipeline.h"
#include "mlir/Pass/PassRegistry.h"
#include "quantopt/Support/Job.h"
#include "llvm/ADT/TypeSwitch.h"

#include "Report/Printing.h"
#include "State/Parts.h"
#include "Transforms/Transforms.h"
#include "mlir/Pass/PassManager.h"
#include "quantopt/Dialect/Net/IR/Entries.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Quantization/Report.h"
#include "quantopt/Quantization/Steps.h"
#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Files.h"

namespace quantopt {
#define GEN_PASS_DEF_CALIBRATEPASS
#define GEN_PASS_DEF_CONFIGUREPASS
#define GEN_PASS_DEF_LEGALIZEFORTARGETPASS
#define GEN_PASS_DEF_LOWERTOINTEGERPASS
#define GEN_PASS_DEF_PRINTCOSTSPASS
#define GEN_PASS_DEF_PRINTQUANTIZATIONPLANPASS
#define GEN_PASS_DEF_QUANTREPORTPASS
#include "quantopt/Quantization/Passes.h.inc"
} // namespace quantopt

using namespace mlir;
using namespace quantopt;
using Stage = QuantizeState::Stage;

using KeyFilter = bool (*)(StringRef key);

static bool takesAnyKey(StringRef) { return true; }

static bool takesLoweringKey(StringRef key) {
  return llvm::is_contained(
      {"rounding", "leaky_relu_uses_udf", "strict", "keep_signature", "entry"},
      key);
}

static bool takesLegalizingKey(StringRef key) {
  return key == "target" || key == "weight_only";
}

/// Writes what `describe` says of `state` to `path`.
static LogicalResult
printText(QuantizeState &state,
          Expected<std::string> (*describe)(QuantizeState &), StringRef path) {
  auto write = [&]() -> Error {
    QO_ASSIGN(std::string text, describe(state));
    return writeText(path, text);
  };
  return net::report(state.getModule().getLoc(), write());
}

namespace {

/// Loads the `QuantizeState`, calls `run` on it, and preserves it for the next
/// pass.
template <typename Base>
class StatePass : public Base {
public:
  using Base::Base;

  /// Claims the files that the options name.
  virtual Error claimOwnFiles() const { return Error::success(); }

protected:
  virtual LogicalResult run(QuantizeState &state) = 0;
  virtual std::string getEntry() const { return ""; }

  /// A pass manager calls this before it runs any pass.
  LogicalResult initialize(MLIRContext *context) override {
    return net::report(UnknownLoc::get(context), claimOwnFiles());
  }

private:
  void runOnOperation() final {
    auto &state = this->template getAnalysis<QuantizeState>();
    if (failed(net::report(this->getOperation().getLoc(),
                           state.loadEntry(getEntry()))) ||
        failed(run(state)))
      return this->signalPassFailure();
    this->template markAnalysesPreserved<QuantizeState>();
  }
};

/// Gives a pass an option for each configuration key. The options are not in
/// ODS, so that the table of keys stays their only list.
template <typename Base, KeyFilter Takes = takesAnyKey>
class ConfigurablePass : public StatePass<Base> {
public:
  ConfigurablePass() { addOptions(); }
  // MLIR copies the values of the options itself.
  ConfigurablePass(const ConfigurablePass &other) : StatePass<Base>(other) {
    addOptions();
  }

  LogicalResult initializeOptions(
      StringRef text,
      function_ref<LogicalResult(const Twine &)> onError) override {
    Expected<ConfigOptions> parsed = parseOptions(text);
    Error error = parsed ? setOptions(*parsed) : parsed.takeError();
    return error ? onError(toString(std::move(error))) : success();
  }

  Error setOptions(const ConfigOptions &given) {
    QO_ASSIGN(std::vector<Setting> settings, toSettings(given));
    for (const Setting &setting : settings) {
      auto option = llvm::find_if(options, [&](const auto &each) {
        return each->getArgStr() == setting.key;
      });
      if (option == options.end())
        return makeError("'{0}' acts before this pass; give it to --configure",
                         setting.key);
      **option = setting.values.front();
    }
    return Error::success();
  }

  std::vector<Setting> getSettings() const {
    ConfigOptions given;
    for (const auto &option : options)
      if (!option->empty())
        given[option->getArgStr().str()] = option->getValue();
    return cantFail(toSettings(given));
  }

  Error claimOwnFiles() const override {
    QuantConfig config;
    config.peekOptions(getSettings());
    // An earlier pass may write an input file, which only a ledger would know.
    // So without a ledger, inputs are not checked yet.
    if (!getCurrentJob().files)
      for (const KeyFile &file : listFiles(config))
        if (!file.isOutput)
          config.origins.erase(file.key);
    return claimFiles(std::move(config), getSettings());
  }

  std::string getEntry() const override {
    QuantConfig config;
    config.peekOptions(getSettings());
    return config.entry;
  }

private:
  using TextOption = Pass::Option<std::string>;

  void addOptions() {
    for (auto [name, help] : getOptionKeys())
      if (Takes(name))
        options.push_back(
            std::make_unique<TextOption>(*this, name, llvm::cl::desc(help)));
  }

  std::vector<std::unique_ptr<TextOption>> options;
};

} // namespace

namespace quantopt {
namespace {

class ConfigurePass final
    : public ConfigurablePass<impl::ConfigurePassBase<ConfigurePass>> {
  LogicalResult run(QuantizeState &state) override {
    return configure(state, getSettings());
  }
};

class LegalizeForTargetPass final
    : public ConfigurablePass<
          impl::LegalizeForTargetPassBase<LegalizeForTargetPass>,
          takesLegalizingKey> {
  Error prepare(QuantizeState &state) {
    std::vector<Setting> settings = getSettings();
    if (state.getStage() != Stage::Float)
      return settings.empty()
                 ? Error::success()
                 : makeError("--configure has legalized the network already; "
                             "give the options to it");
    QuantConfig config = state.getConfig();
    QO_TRY(config.applyOptions(settings));
    QO_TRY(state.setConfig(std::move(config)));
    net::assignNodeNames(state.getNetwork());
    return Error::success();
  }

  LogicalResult run(QuantizeState &state) override {
    if (failed(net::report(state.getModule().getLoc(), prepare(state))))
      return failure();
    if (state.getStage() != Stage::Float)
      return success();
    if (failed(legalizeForTarget(state)))
      return failure();
    state.setStage(Stage::Float);
    return success();
  }
};

class CalibratePass final
    : public ConfigurablePass<impl::CalibratePassBase<CalibratePass>> {
public:
  SampleProvider provideSamples;
  bool hasOneUse = false;
  bool endsInTosa = false;
  /// Whether a later pass lowers the result to the integer form.
  bool isLowered = false;
  bool mayDoWithoutSamples = false;

private:
  LogicalResult run(QuantizeState &state) override {
    std::vector<Setting> settings = getSettings();
    if (state.getStage() == Stage::Calibrated && settings.empty() &&
        !provideSamples)
      return success();
    if ((state.getStage() != Stage::Configured || !settings.empty()) &&
        failed(configure(state, settings)))
      return failure();
    // The integer form and TOSA are for chips, whose speed does not follow from
    // the costs of a CPU.
    if ((endsInTosa || isLowered) && !state.getConfig().goal.speed &&
        !state.getTarget().costs.empty() &&
        failed(configure(state, Setting{"goal.speed", {"false"}})))
      return failure();
    if (endsInTosa && failed(net::report(state.getModule().getLoc(),
                                         checkCanBecomeTosa(state))))
      return failure();
    if (mayDoWithoutSamples && !endsInTosa && !provideSamples &&
        failed(chooseSampleFreeScheme(state)))
      return failure();
    state.getParts().evidence.hasOneUse =
        hasOneUse && !Host::get(getContext()).expectsReport;
    return calibrateIfNeeded(state, provideSamples);
  }
};

class PrintQuantizationPlanPass final
    : public StatePass<
          impl::PrintQuantizationPlanPassBase<PrintQuantizationPlanPass>> {
public:
  using StatePass::StatePass;

  Error claimOwnFiles() const override {
    return claimOutput(output, "the plan", "--print-quantization-plan");
  }

private:
  LogicalResult run(QuantizeState &state) override {
    return printText(state, describePlan, output);
  }
};

class PrintCostsPass final
    : public StatePass<impl::PrintCostsPassBase<PrintCostsPass>> {
public:
  using StatePass::StatePass;

  Error claimOwnFiles() const override {
    return claimOutput(output, "the costs", "--print-costs");
  }

private:
  LogicalResult run(QuantizeState &state) override {
    return printText(state, describeCosts, output);
  }
};

class LowerToIntegerPass final
    : public ConfigurablePass<impl::LowerToIntegerPassBase<LowerToIntegerPass>,
                              takesLoweringKey> {
  LogicalResult run(QuantizeState &state) override {
    if (!getEntry().empty())
      return lowerToInteger(state, getSettings());
    return net::forEachQuantized(getOperation(), [&] {
      QuantizeState other(getOperation());
      if (!state.getNetwork()->hasAttr(net::kParkedAttr))
        return lowerToInteger(state, getSettings());
      return failed(net::report(getOperation().getLoc(), other.load()))
                 ? failure()
                 : lowerToInteger(other, getSettings());
    });
  }
};

class QuantReportPass final
    : public StatePass<impl::QuantReportPassBase<QuantReportPass>> {
public:
  using StatePass::StatePass;

  Error claimOwnFiles() const override {
    QO_TRY(claimInput(data, "the samples", "'data' of --quant-report"));
    return claimReport(output);
  }

protected:
  LogicalResult initialize(MLIRContext *context) override {
    Host::get(*context).expectsReport = true;
    return StatePass::initialize(context);
  }

private:
  Error write(QuantizeState &state) {
    ReportOptions options{.maxSamples = maxSamples};
    if (!data.empty()) {
      QO_ASSIGN(options.samples, openSamples(data, state));
    }
    QO_ASSIGN(llvm::json::Value report, buildReport(state, options));
    return writeReport(report, output);
  }

  LogicalResult run(QuantizeState &state) override {
    return net::report(state.getModule().getLoc(), write(state));
  }
};

} // namespace
} // namespace quantopt

Expected<std::unique_ptr<Pass>>
quantopt::createCalibratePass(const ConfigOptions &options,
                              SampleProvider samples,
                              bool mayDoWithoutSamples) {
  auto pass = std::make_unique<CalibratePass>();
  QO_TRY(pass->setOptions(options));
  pass->provideSamples = std::move(samples);
  pass->mayDoWithoutSamples = mayDoWithoutSamples;
  return pass;
}

Error quantopt::claimPassFiles(OpPassManager &passes) {
  for (Pass &pass : passes.getPasses())
    QO_TRY(
        llvm::TypeSwitch<Pass *, Error>(&pass)
            .Case<ConfigurePass, CalibratePass, LegalizeForTargetPass,
                  PrintQuantizationPlanPass, PrintCostsPass, QuantReportPass>(
                [](auto *each) { return each->claimOwnFiles(); })
            .Default([](Pass *) { return Error::success(); }));
  return Error::success();
}

QuantConfig quantopt::peekConfig(OpPassManager &passes) {
  QuantConfig config;
  for (Pass &pass : passes.getPasses()) {
    std::vector<Setting> settings;
    if (auto *configure = dyn_cast<ConfigurePass>(&pass))
      settings = configure->getSettings();
    else if (auto *calibrate = dyn_cast<CalibratePass>(&pass))
      settings = calibrate->getSettings();
    config.peekOptions(settings);
  }
  return config;
}

void quantopt::informCalibration(OpPassManager &passes, bool writesTosa) {
  auto all = llvm::to_vector(llvm::make_pointer_range(passes.getPasses()));
  for (auto [index, pass] : llvm::enumerate(all)) {
    auto *calibrate = dyn_cast<CalibratePass>(pass);
    ArrayRef<Pass *> later = ArrayRef(all).drop_front(index + 1);
    if (!calibrate || later.empty())
      continue;
    calibrate->hasOneUse = startsWholePipeline(*later.front());
    calibrate->isLowered =
        llvm::any_of(later, llvm::IsaPred<LowerToIntegerPass>);
    calibrate->endsInTosa =
        llvm::none_of(later, llvm::IsaPred<ConfigurePass, CalibratePass>) &&
        (writesTosa || llvm::any_of(later, [](Pass *each) {
           return each->getArgument() == "convert-net-to-tosa";
         }));
  }
}

std::optional<Stage> quantopt::findStageAfter(Pass &pass) {
  if (isa<CalibratePass>(pass))
    return Stage::Calibrated;
  if (isa<LowerToIntegerPass>(pass))
    return Stage::Integer;
  return endsQuantized(pass) ? std::optional(Stage::Quantized) : std::nullopt;
}

void quantopt::buildQuantizePipeline(OpPassManager &passes) {
  addQuantizePasses(passes);
}

void quantopt::registerQuantizePipeline() {
  // MLIR aborts if a pipeline is registered twice.
  static const PassPipelineRegistration<> kRegistration(
      "quantize", "Rewrite a calibrated network into its quantized form",
      buildQuantizePipeline);
  [[maybe_unused]] static const auto kOthers =
      llvm::map_to_vector(kPlannerNames, [](StringRef name) {
        return PassPipelineRegistration<>(
            name, "Run --choose-precision", [](OpPassManager &passes) {
              passes.addPass(createChoosePrecisionPass());
            });
      });
}
