//===- quant-opt.cpp - Runs passes on MLIR and ONNX files -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ExitStatus.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "quantopt/Conversion/Passes.h"
#include "quantopt/Pipelines/ModelFiles.h"
#include "quantopt/Pipelines/Registration.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  mlir::DialectRegistry registry;
  quantopt::registerQuantOpt(registry, quantopt::makeTerminalProgressBar());
  quantopt::registerQuantOptPasses();
  quantopt::registerUpstreamTosaPasses();
  mlir::registerTransformsPasses();

  auto [input, output] = mlir::registerAndParseCLIOptions(
      argc, argv, "Post-training quantization of MLIR and ONNX models\n",
      registry);
  auto config = mlir::MlirOptMainConfig::createFromCLOptions();
  // These list something and read no input.
  if (config.shouldShowDialects() || config.shouldListPasses())
    return mlir::asMainReturnCode(mlir::MlirOptMain(
        llvm::outs(), llvm::MemoryBuffer::getMemBuffer(""), registry, config));
  return quantopt::toExitStatus(
      quantopt::optimizeFile(input, output, registry, config));
}
