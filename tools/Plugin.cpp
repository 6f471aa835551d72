//===- Plugin.cpp - What a stock mlir-opt loads ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"
#include "quantopt/Pipelines/Registration.h"
#include "llvm/Support/Compiler.h"

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "QuantOpt", quantopt::getVersion(),
          [](mlir::DialectRegistry *registry) {
            quantopt::registerQuantOpt(*registry);
          }};
}

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "QuantOpt", quantopt::getVersion(),
          quantopt::registerQuantOptPasses};
}
