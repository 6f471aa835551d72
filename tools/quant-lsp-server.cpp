//===- quant-lsp-server.cpp - Editor support for .mlir files --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tool.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"
#include "quantopt/Pipelines/Registration.h"

int main(int argc, char **argv) {
  quantopt::Tool tool("quant-lsp-server", argc, argv);
  mlir::DialectRegistry registry;
  quantopt::registerQuantOpt(registry);
  return failed(mlir::MlirLspServerMain(argc, argv, registry)) ? 1 : 0;
}
