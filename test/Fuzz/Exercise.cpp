//===- Exercise.cpp - Takes a module through everything -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuzzing.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "quantopt/Conversion/Passes.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Interpreter/Interpreter.h"
#include "quantopt/Pipelines/Registration.h"
#include "quantopt/Quantization/Passes.h"
#include "quantopt/Quantization/Steps.h"
#include "quantopt/Target/ONNX/ONNX.h"

using namespace mlir;
using namespace quantopt;

MLIRContext &fuzz::getContext() {
  constexpr unsigned kUses = 200;
  static std::optional<MLIRContext> context;
  static unsigned uses = 0;
  if (uses++ % kUses == 0) {
    DialectRegistry registry;
    registerQuantOpt(registry);
    context.emplace(registry, MLIRContext::Threading::DISABLED);
    context->loadAllAvailableDialects();
    context->printOpOnDiagnostic(false);
    context->getDiagEngine().registerHandler([](Diagnostic &) {});
  }
  return *context;
}

static SampleSourcePtr makeSamples(func::FuncOp network) {
  std::vector<InputSpec> inputs = net::getInputSpecs(network);
  for (InputSpec &input : inputs)
    llvm::replace(input.shape, kDynamic, int64_t(3));
  return makeRandomSamples(inputs, 2);
}

static void interpret(func::FuncOp network) {
  if (auto interpreter = fuzz::accept(Interpreter::create(network)))
    consumeError(
        runSamples(**interpreter, *makeSamples(network), {.threads = 1}));
}

/// Returns whether the step succeeded. Aborts if it did but left invalid IR.
static bool check(LogicalResult step, ModuleOp module) {
  if (failed(step))
    return false;
  ScopedDiagnosticHandler print(
      module.getContext(), [](Diagnostic &diagnostic) {
        llvm::errs() << "invalid IR: " << diagnostic << '\n';
      });
  if (failed(verify(module)))
    std::abort();
  return true;
}

static void writeOnnx(ModuleOp module) {
  OwningOpRef<ModuleOp> copy = module.clone();
  PassManager passes(module.getContext());
  passes.enableVerifier(false);
  passes.addPass(createSpellForRuntimePass());
  if (check(passes.run(*copy), *copy))
    consumeError(exportOnnx(*copy, llvm::nulls()));
}

static void takeThroughPasses(ModuleOp module, ArrayRef<Setting> options) {
  QuantizeState state(module);
  if (errorToBool(state.load()))
    return;
  if (state.getStage() < QuantizeState::Stage::Quantized &&
      !(check(configure(state, options), module) &&
        (state.getStage() == QuantizeState::Stage::Calibrated ||
         check(calibrate(state, makeSamples(state.getNetwork())), module)) &&
        check(quantize(state), module)))
    return;
  interpret(state.getNetwork());
  writeOnnx(module);
  if (!check(lowerToInteger(state), module))
    return;
  interpret(state.getNetwork());
  PassManager passes(module.getContext());
  passes.enableVerifier(false);
  passes.addPass(createConvertNetToTosaPass());
  check(passes.run(module), module);
}

void fuzz::exercise(ModuleOp module, ArrayRef<std::string> configs) {
  std::optional<func::FuncOp> network = accept(net::findNetwork(module));
  if (!network || !check(success(), module))
    return;
  interpret(*network);
  writeOnnx(module);
  static const std::string kUsual[] = {"{}", "{target: tosa}"};
  for (const std::string &config :
       configs.empty() ? ArrayRef(kUsual) : configs) {
    OwningOpRef<ModuleOp> copy = module.clone();
    takeThroughPasses(*copy,
                      {Setting{"config", {config}}, Setting{"threads", {"1"}}});
  }
}
