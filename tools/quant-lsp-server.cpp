//===- quant-lsp-server.cpp - Editor support for .mlir files --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tool.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"
#include "quantopt/Pipelines/Registration.h"

int quantopt::runLanguageServer(Tool &tool, int argc, char **argv) {
  mlir::DialectRegistry registry;
  registerQuantOpt(registry);
  return failed(mlir::MlirLspServerMain(argc, argv, registry)) ? 1 : 0;
}
