//===- SpellForRuntimePass.cpp - --spell-for-runtime ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtimes/Runtimes.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Quantization/Passes.h"

namespace quantopt {
#define GEN_PASS_DEF_SPELLFORRUNTIMEPASS
#include "quantopt/Quantization/Passes.h.inc"
} // namespace quantopt

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

namespace {
class SpellForRuntimePass final
    : public quantopt::impl::SpellForRuntimePassBase<SpellForRuntimePass> {
public:
  using Base::Base;

private:
  void runOnOperation() override {
    if (failed(report(getOperation().getLoc(),
                      spellForRuntime(getOperation(), defaultTarget))))
      signalPassFailure();
  }
};
} // namespace
