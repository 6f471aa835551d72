//===- Passes.cpp - The quantization passes -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Quantization/Passes.h"

#include "ConfigKeys.h"
#include "Phases.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Quantization/Report.h"
#include "quantopt/Quantization/Steps.h"

namespace quantopt {
#define GEN_PASS_DEF_CALIBRATEPASS
#define GEN_PASS_DEF_CONFIGUREPASS
#define GEN_PASS_DEF_LOWERTOINTEGERPASS
#define GEN_PASS_DEF_QUANTIZEPASS
#define GEN_PASS_DEF_QUANTREPORTPASS
#include "quantopt/Quantization/Passes.h.inc"
} // namespace quantopt

using namespace mlir;
using namespace quantopt;
using Stage = QuantizeState::Stage;

static constexpr StringRef kOptionOrigin = "pass option";

/// Splits at the spaces that are outside quotes and braces.
static SmallVector<StringRef> splitOptions(StringRef text) {
  SmallVector<StringRef> options;
  while (!(text = text.ltrim()).empty()) {
    size_t end = 0;
    for (char closing = 0; end < text.size() && (closing || text[end] != ' ');
         ++end) {
      if (text[end] == closing)
        closing = 0;
      else if (!closing && StringRef("\"'{").contains(text[end]))
        closing = text[end] == '{' ? '}' : text[end];
    }
    options.push_back(text.take_front(end));
    text = text.drop_front(end);
  }
  return options;
}

using KeyFilter = bool (*)(StringRef key);
static bool takesAnyKey(StringRef) { return true; }
static bool takesLoweringKey(StringRef key) {
  return llvm::is_contained({"rounding", "leaky_relu_uses_udf", "strict"}, key);
}

/// The key that an option sets.
static Expected<std::string> findOptionKey(StringRef name, KeyFilter takes) {
  Setting setting{.key = normalizeKey(name), .origin = kOptionOrigin.str()};
  if (setting.key == kCustomConfigsKey || setting.key == kLayerOverridesKey)
    return makeError("'{0}' needs a file; pass it as config=FILE", name);
  QO_ASSIGN(const ConfigKey *key, findConfigKey(setting));
  if (key->scope == ConfigKey::Scope::NodeOnly)
    return makeError("'{0}' applies to a node; set it in a file, under '{1}'",
                     name, kCustomConfigsKey);
  if (!takes(setting.key))
    return makeError("'{0}' acts before this pass; give it to --configure",
                     name);
  return setting.key;
}

/// Respells each key as it is registered.
static Expected<std::string> normalizeOptions(StringRef text, KeyFilter takes) {
  std::string normalized;
  llvm::StringMap<StringRef> seen;
  for (StringRef option : splitOptions(text)) {
    auto [name, value] = option.split('=');
    if (!option.contains('='))
      value = "true";
    QO_ASSIGN(std::string key, findOptionKey(name, takes));
    if (seen.try_emplace(key, value).first->second != value)
      return makeError("'{0}' is given twice, with different values", key);
    normalized += key + "=" + value.str() + " ";
  }
  return normalized;
}

Expected<ConfigOptions> quantopt::parseOptions(StringRef text) {
  ConfigOptions options;
  for (StringRef option : splitOptions(text)) {
    auto [name, value] = option.split('=');
    if (!option.contains('='))
      value = "true";
    if (value.size() > 1 && StringRef("\"'{").contains(value.front()) &&
        value.back() == (value.front() == '{' ? '}' : value.front()))
      value = value.drop_front().drop_back();
    if (options.try_emplace(normalizeKey(name), value).first->second != value)
      return makeError("'{0}' is given twice, with different values", name);
  }
  return options;
}

Expected<std::vector<Setting>>
quantopt::toSettings(const ConfigOptions &options) {
  std::vector<Setting> settings;
  for (const auto &[name, value] : options) {
    QO_ASSIGN(std::string key, findOptionKey(name, takesAnyKey));
    settings.push_back(
        {.key = key, .values = {value}, .origin = kOptionOrigin.str()});
  }
  return settings;
}

namespace {

/// Runs a step on the state, and keeps that for the next pass.
template <typename Base>
class StatePass : public Base {
public:
  using Base::Base;

protected:
  virtual LogicalResult run(QuantizeState &state) = 0;

private:
  void runOnOperation() final {
    auto &state = this->template getAnalysis<QuantizeState>();
    if (failed(net::report(this->getOperation().getLoc(), state.load())) ||
        failed(run(state)))
      return this->signalPassFailure();
    this->template markAnalysesPreserved<QuantizeState>();
  }
};

/// Has an option for each configuration key. The key table is the one list of
/// them, so they are not in ODS.
template <typename Base, KeyFilter Takes = takesAnyKey>
class ConfigurablePass : public StatePass<Base> {
public:
  ConfigurablePass() { addOptions(); }
  // MLIR copies the values itself.
  ConfigurablePass(const ConfigurablePass &other) : StatePass<Base>(other) {
    addOptions();
  }

  LogicalResult initializeOptions(
      StringRef text,
      function_ref<LogicalResult(const Twine &)> onError) override {
    Expected<std::string> normalized = normalizeOptions(text, Takes);
    if (!normalized)
      return onError(toString(normalized.takeError()));
    return Pass::initializeOptions(StringRef(*normalized).rtrim(), onError);
  }

  Error setOption(StringRef name, const std::string &value) {
    QO_ASSIGN(std::string key, findOptionKey(name, Takes));
    for (const auto &option : options)
      if (option->getArgStr() == key)
        *option = value;
    return Error::success();
  }

protected:
  std::vector<Setting> getSettings() const {
    std::vector<Setting> settings;
    for (const auto &option : options)
      if (!option->empty())
        settings.push_back({.key = option->getArgStr().str(),
                            .values = {option->getValue()},
                            .origin = kOptionOrigin.str()});
    return settings;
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

class CalibratePass final
    : public ConfigurablePass<impl::CalibratePassBase<CalibratePass>> {
public:
  SampleProvider provideSamples;

private:
  LogicalResult run(QuantizeState &state) override {
    std::vector<Setting> settings = getSettings();
    if (state.getStage() == Stage::Calibrated && settings.empty() &&
        !provideSamples)
      return success();
    if ((state.getStage() != Stage::Configured || !settings.empty()) &&
        failed(configure(state, settings)))
      return failure();
    if (!provideSamples)
      return needsCalibration(state) ? calibrate(state) : success();
    Expected<SampleSourcePtr> samples =
        provideSamples(net::getInputSpecs(state.getNetwork()));
    return samples
               ? calibrate(state, *samples)
               : net::report(state.getModule().getLoc(), samples.takeError());
  }
};

class LowerToIntegerPass final
    : public ConfigurablePass<impl::LowerToIntegerPassBase<LowerToIntegerPass>,
                              takesLoweringKey> {
  LogicalResult run(QuantizeState &state) override {
    return lowerToInteger(state, getSettings());
  }
};

class QuantReportPass final
    : public StatePass<impl::QuantReportPassBase<QuantReportPass>> {
public:
  using StatePass::StatePass;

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

class QuantizePass final
    : public StatePass<impl::QuantizePassBase<QuantizePass>> {
  LogicalResult run(QuantizeState &state) override { return quantize(state); }
};

} // namespace
} // namespace quantopt

Expected<std::unique_ptr<Pass>>
quantopt::createCalibratePass(const ConfigOptions &options,
                              SampleProvider samples) {
  auto pass = std::make_unique<CalibratePass>();
  for (const auto &[name, value] : options)
    QO_TRY(pass->setOption(name, value));
  pass->provideSamples = std::move(samples);
  return pass;
}
