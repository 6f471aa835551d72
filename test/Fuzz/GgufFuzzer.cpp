//===- GgufFuzzer.cpp - Fuzzes the reader of GGUF files -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuzzing.h"

#include "quantopt/Target/GGUF/GGUF.h"

using namespace quantopt;

void fuzz::tryInput(StringRef bytes) {
  auto module = accept(importGguf(llvm::MemoryBuffer::getMemBufferCopy(bytes),
                                  "", getContext()));
  if (!module)
    return;
  consumeError(exportGguf(**module, llvm::nulls()));
  exercise(**module, {"{own_text: 0}"});
}
