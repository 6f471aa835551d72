//===- Model.cpp - Quantization without touching MLIR ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Pipelines/Model.h"
#include "FileFormats.h"
#include "LoadedModel.h"
#include "ModelFolders.h"
#include "RuntimeFiles.h"
#include "RuntimeLibraries.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Interpreter/States.h"
#include "quantopt/Pipelines/ModelFiles.h"
#include "quantopt/Pipelines/Registration.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Quantization/Passes.h"
#include "quantopt/Quantization/Report.h"
#include "quantopt/Quantization/RuntimeChoice.h"
#include "quantopt/Quantization/Steps.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Quoting.h"
#include "quantopt/Support/SampleFiles.h"
#include "llvm/ADT/StringExtras.h"
#include <cmath>

using namespace mlir;
using namespace quantopt;

namespace {

/// Runs a module that it does not own, and that must not change meanwhile.
class RunnableModule final : public RunnableModel {
public:
  RunnableModule(ModuleOp module, func::FuncOp network)
      : module(module), network(network) {}

  std::vector<InputSpec> getInputs() const override {
    return net::getInputSpecs(network);
  }

  Expected<Outputs> run(ArrayRef<NamedTensor> inputs) override {
    if (!loaded) {
      QO_ASSIGN(loaded, LoadedModel::create(module.clone()));
      loaded->sessions.emplace_back(*loaded->interpreter);
    }
    auto open = [&](ArrayRef<InputSpec> specs) -> Expected<SampleSourcePtr> {
      QO_ASSIGN(Sample given, bindSample(inputs, specs));
      return makeMemorySamples({given});
    };
    QO_ASSIGN(
        SampleSourcePtr samples,
        inputs.size() < loaded->inputs.size()
            ? openWithStates(open, loaded->network, loaded->inputs, {}, nullptr)
            : open(loaded->inputs));
    QO_ASSIGN(Sample sample, samples->fetch(0)());
    return loaded->run(sample, {});
  }

  Expected<std::string> toOnnx() const override {
    std::string bytes;
    llvm::raw_string_ostream os(bytes);
    QO_TRY(writeUnfinished(getOnnxFormat(), module, os, nullptr));
    return bytes;
  }

private:
  ModuleOp module;
  func::FuncOp network;
  std::optional<LoadedModel> loaded;
};

} // namespace

static Expected<double> score(const Model::Evaluator &evaluate,
                              ModuleOp module) {
  QO_ASSIGN(func::FuncOp network, net::findNetwork(module));
  RunnableModule runnable(module, network);
  QO_ASSIGN(double result, evaluate(runnable));
  if (!std::isfinite(result))
    return makeError("'evaluate' returned {0}; return a finite score for "
                     "every model, even an exact or a ruined one",
                     std::isnan(result) ? "NaN" : "an infinity");
  return result;
}

struct Model::Impl {
  Impl() {
    DialectRegistry registry;
    registerQuantOpt(registry);
    context.appendDialectRegistry(registry);
    context.loadDialect<net::NetDialect>();
    context.getDiagEngine().registerHandler([this](Diagnostic &diagnostic) {
      if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
        errors.push_back(diagnostic.str());
      else
        messages.push_back(
            {diagnostic.getSeverity() == DiagnosticSeverity::Warning,
             escapeText(diagnostic.str())});
    });
  }

  Expected<ImportOptions> prepare(const LoadOptions &options) {
    if (options.runner)
      runForeignOpsWith(options.runner, context);
    if (options.evaluate)
      Host::get(context).evaluate = std::bind_front(score, options.evaluate);
    Host::Deployment &deployment = Host::get(context).deployment;
    deployment.isExpected = true;
    if (options.findRuntime)
      deployment.findRuntime = [find = options.findRuntime](StringRef name,
                                                            StringRef library) {
        return library.empty() ? find(name) : findRuntimeLibrary(name, library);
      };
    QO_ASSIGN(std::vector<Setting> settings, toSettings(options.keys));
    QuantConfig config;
    config.peekOptions(settings);
    entry = config.entry;
    return ImportOptions{nullptr, config.inputs, config.outputs,
                         options.runner};
  }

  Error adopt(Expected<OwningOpRef<ModuleOp>> loaded) {
    QO_ASSIGN(module, std::move(loaded));
    QO_TRY(openEntry(*module, entry).takeError());
    return state.emplace(*module).load();
  }

  /// Ends a step that may have changed the module.
  Error finish(LogicalResult result) {
    runnable.reset();
    if (succeeded(result))
      return Error::success();
    return llvm::createStringError(llvm::join(std::exchange(errors, {}), "\n"));
  }

  Expected<SampleSourcePtr> open(const SampleProvider &samples) const {
    if (!samples)
      return nullptr;
    return openSamples(samples, *state);
  }

  /// Records the absolute path of `data`, if the samples come from that key.
  void noteSamplesPath(const SampleProvider &samples) {
    const QuantConfig &config = state->getConfig();
    bool readsFiles = !samples && !config.data.empty() && !config.wantsNoise();
    samplesPath = readsFiles ? resolveBeside("", config.data) : "";
  }

  /// The paths of the model and of its samples are absolute, since the caller
  /// may change its working folder.
  std::string source, samplesPath;
  std::string entry;
  std::vector<std::string> errors;
  std::vector<Message> messages;
  MLIRContext context;
  OwningOpRef<ModuleOp> module;
  std::optional<QuantizeState> state;
  std::optional<RunnableModule> runnable;
};

Model::Model() : impl(std::make_unique<Impl>()) {}
Model::Model(Model &&) noexcept = default;
Model::~Model() = default;

Expected<Model> Model::load(StringRef path, const LoadOptions &options) {
  Model model;
  QO_ASSIGN(ImportOptions import, model.impl->prepare(options));
  QO_TRY(model.impl->adopt(loadModel(path, model.impl->context, import)));
  model.impl->source = resolveBeside("", path);
  QO_ASSIGN(std::string file, findModelFile(model.impl->source));
  noteFloatFile(file, model.impl->context);
  return model;
}

Expected<Model> Model::fromOnnx(StringRef bytes, const LoadOptions &options) {
  Model model;
  QO_ASSIGN(ImportOptions import, model.impl->prepare(options));
  QO_TRY(model.impl->adopt(importOnnx(bytes, "", model.impl->context, import)));
  return model;
}

Error Model::configure(const ConfigOptions &keys) {
  QO_ASSIGN(std::vector<Setting> settings, toSettings(keys));
  return impl->finish(quantopt::configure(*impl->state, settings));
}

Error Model::checkRuntimeIsFound() {
  return quantopt::checkRuntimeIsFound(impl->state->getConfig(), impl->context);
}

Error Model::calibrate(const SampleProvider &samples) {
  impl->noteSamplesPath(samples);
  if (!samples)
    QO_TRY(impl->finish(chooseSampleFreeScheme(*impl->state)));
  return impl->finish(calibrateIfNeeded(*impl->state, samples));
}

Error Model::calibrate(StatisticsFile statistics,
                       const SampleProvider &samples) {
  impl->noteSamplesPath(samples);
  QO_ASSIGN(impl->state->getGivenSamples(), impl->open(samples));
  return impl->finish(importStatistics(*impl->state, std::move(statistics)));
}

Error Model::quantize() {
  return impl->finish(quantopt::quantize(*impl->state));
}

llvm::json::Value Model::getCheck() const {
  return describeCheck(*impl->state);
}

Expected<StatisticsFile> Model::getStatistics() {
  if (impl->state->getStage() != QuantizeState::Stage::Calibrated ||
      (*impl->module)->hasAttr(net::kLastStepAttr))
    return makeError("only a calibrated model has statistics to hand out");
  return exportStatistics(*impl->state);
}

Expected<llvm::json::Value> Model::buildReport(const SampleProvider &samples,
                                               size_t maxSamples) {
  QO_ASSIGN(SampleSourcePtr source, impl->open(samples));
  // The files that calibration has mapped may have changed since.
  if (!source && !impl->samplesPath.empty()) {
    QO_ASSIGN(impl->state->getGivenSamples(),
              openSamples(impl->samplesPath, *impl->state));
  }
  return quantopt::buildReport(*impl->state, {source, maxSamples});
}

SampleProvider Model::readSamples(StringRef path) const {
  return quantopt::readSamples(path, *impl->state);
}

std::vector<InputSpec> Model::getInputs() const {
  return net::getInputSpecs(impl->state->getNetwork());
}

Expected<Outputs> Model::run(ArrayRef<NamedTensor> inputs) {
  if (!impl->runnable)
    impl->runnable.emplace(*impl->module, impl->state->getNetwork());
  return impl->runnable->run(inputs);
}

Error Model::save(StringRef path) const {
  return saveModel(*impl->module, path, impl->source);
}

Error Model::saveAll(ArrayRef<const Model *> models, StringRef path,
                     StringRef source) {
  return saveModels(
      llvm::map_to_vector(
          models, [](const Model *model) { return *model->impl->module; }),
      path, source);
}

Expected<std::string> Model::toOnnx() const {
  std::string bytes;
  llvm::raw_string_ostream os(bytes);
  QO_TRY(writeCopy(getOnnxFormat(), *impl->module, os, nullptr));
  return bytes;
}

std::vector<Model::Message> Model::takeMessages() {
  return std::exchange(impl->messages, {});
}
