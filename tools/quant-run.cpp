//===- quant-run.cpp - Runs a model and compares it with another ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tool.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/IR/MLIRContext.h"
#include "quantopt/Pipelines/Registration.h"
#include "quantopt/Pipelines/Run.h"
#include "quantopt/Support/Quoting.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/WithColor.h"

namespace cl = llvm::cl;

int quantopt::runQuantRun(Tool &tool, int argc, char **argv) {
  cl::OptionCategory &category = tool.getCategory();
  using Path = cl::opt<std::string>;
  Path model(cl::Positional, cl::Required, cl::cat(category),
             cl::desc("<.mlir, .mlirbc, .onnx, .tflite, .gguf or .tosa file>"));
  Path input(
      "input", cl::cat(category),
      cl::desc(
          "Samples: a .npz or .npy file, a folder, a list of paths, or text"));
  Path output(
      "output", cl::cat(category),
      cl::desc("Write the results to this .npz or .npy file, or folder/"));
  Path reference(
      "reference", cl::cat(category),
      cl::desc("Print SQNR and cosine similarity against this model"));
  Path labels("labels", cl::cat(category),
              cl::desc("Print top-1 accuracy by the classes in this file"));
  Path config("config", cl::cat(category),
              cl::desc("Prepare images by the 'image' keys of this file"));
  Path dumpNodes("dump-nodes", cl::cat(category),
                 cl::desc("Write the result of every node to this .npz file"));
  Path entry("entry", cl::cat(category),
             cl::desc("The function to run, if the module has several"));
  cl::opt<bool> eachSample("each-sample", cl::cat(category),
                           cl::desc("Split the input along its first axis even "
                                    "if it fits the model whole"));
  cl::opt<bool> perplexity(
      "perplexity", cl::cat(category),
      cl::desc("Print how well a language model predicts the samples"));
  cl::opt<unsigned> threads(
      "num-threads", cl::cat(category),
      cl::desc("Samples to run at once; 0 uses every core"));
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(argc, argv, "Runs a float or quantized model\n");

  mlir::DialectRegistry registry;
  registerQuantOpt(registry);
  mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
  context.getDiagEngine().registerHandler([](mlir::Diagnostic &diagnostic) {
    bool isWarning =
        diagnostic.getSeverity() == mlir::DiagnosticSeverity::Warning;
    if (isWarning)
      llvm::WithColor::warning() << escapeText(diagnostic.str()) << '\n';
    return mlir::success(isWarning);
  });
  return toExitStatus(runModel({model, input, output, reference, labels, config,
                                dumpNodes, eachSample, threads,
                                makeTerminalProgressBar(), perplexity, entry},
                               context, llvm::outs()));
}
