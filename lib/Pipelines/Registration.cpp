//===- Registration.cpp - Setting up MLIR for quant-opt -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Pipelines/Registration.h"

#include "LoadedModel.h"
#include "RuntimeFiles.h"
#include "RuntimeLibraries.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "quantopt/Conversion/Passes.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/Transforms/Passes.h"
#include "quantopt/Interpreter/Evaluator.h"
#include "quantopt/Pipelines/Pipeline.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Quantization/IntegerLowering.h"
#include "quantopt/Quantization/Passes.h"
#include "quantopt/Support/Quoting.h"
#include "quantopt/Target/ONNX/ONNX.h"
#include <mutex>

using namespace mlir;
using namespace quantopt;

/// Names come from the model, and must not steer the terminal.
static void escapeMessage(Diagnostic &diagnostic) {
  std::string message = diagnostic.str();
  if (std::string escaped = escapeText(message); escaped != message) {
    llvm::fill(diagnostic.getArguments(), DiagnosticArgument(StringRef()));
    diagnostic << Twine(escaped);
  }
  for (Diagnostic &note : diagnostic.getNotes())
    escapeMessage(note);
}

namespace quantopt {
struct HostExtension final : DialectExtension<HostExtension, net::NetDialect> {
  explicit HostExtension(ProgressCallback progress)
      : progress(std::move(progress)) {}

  void apply(MLIRContext *context, net::NetDialect *) const override {
    Host &host = Host::get(*context);
    host.progress = progress;
    host.readTensorProto = readOnnxTensor;
    host.loadPart = loadPart;
    host.deployment.findRuntime = findRuntimeLibrary;
    host.deployment.withFile = withRuntimeFile;
    attachIntegerLowerings(*context);
    // A driver's handler is older than the dialect, so it runs after this one.
    context->getDiagEngine().registerHandler([](Diagnostic &diagnostic) {
      escapeMessage(diagnostic);
      return failure();
    });
  }

  ProgressCallback progress;
};
} // namespace quantopt

void quantopt::registerQuantOpt(DialectRegistry &registry,
                                ProgressCallback progress) {
  registry.insert<func::FuncDialect, net::NetDialect, quant::QuantDialect>();
  registerQuantOptPasses();
  registerTosaDialects(registry);
  registerNetEvaluators(registry);
  registry.addExtension(TypeID::get<HostExtension>(),
                        std::make_unique<HostExtension>(std::move(progress)));
}

void quantopt::registerQuantOptPasses() {
  static std::once_flag once;
  std::call_once(once, [] {
    net::registerNetCleanupPasses();
    registerQuantizationPasses();
    registerQuantizePipeline();
    registerConversionPasses();
    registerQuantizationPipeline();
  });
}

const char *quantopt::getVersion() { return QUANTOPT_VERSION; }
