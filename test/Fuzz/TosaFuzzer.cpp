//===- TosaFuzzer.cpp - Reads TOSA's flatbuffer ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuzzing.h"

#include "quantopt/Conversion/Tosa.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Target/TOSA/TosaFile.h"

using namespace quantopt;

void fuzz::tryInput(StringRef bytes) {
  auto module = accept(importTosa(bytes, "", getContext()));
  auto network = module ? accept(net::findNetwork(**module)) : std::nullopt;
  if (!network)
    return;
  consumeError(exportTosa(**module, llvm::nulls()));
  if (!errorToBool(convertTosaToNet(*network)))
    exercise(**module);
}
