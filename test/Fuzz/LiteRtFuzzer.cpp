//===- LiteRtFuzzer.cpp - Fuzzes the reader of .tflite files --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuzzing.h"

#include "mlir/Pass/PassManager.h"
#include "quantopt/Conversion/LiteRt.h"
#include "quantopt/Conversion/Passes.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Target/LiteRT/LiteRtFile.h"

using namespace quantopt;

void fuzz::tryInput(StringRef bytes) {
  auto module = accept(importLiteRt(bytes, "", getContext()));
  auto network = module ? accept(net::findNetwork(**module)) : std::nullopt;
  if (!network)
    return;
  consumeError(exportLiteRt(**module, llvm::nulls()));
  if (errorToBool(convertLiteRtToNet(*network)))
    return;
  exercise(**module);
  mlir::PassManager passes((*module)->getContext());
  passes.addPass(createConvertNetToLiteRtPass());
  if (succeeded(passes.run(**module)))
    consumeError(exportLiteRt(**module, llvm::nulls()));
}
