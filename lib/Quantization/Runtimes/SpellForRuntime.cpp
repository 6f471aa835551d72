//===- SpellForRuntime.cpp - Applies the patterns of a target's runtimes --===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtimes/Runtimes.h"
#include "Targets/TargetRules.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Dialect/Net/IR/Upgrade.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

bool RuntimeRewrites::isQuantizedHere() const {
  return module->getAttr(kStageAttr) ==
         StringAttr::get(module->getContext(), "quantized");
}

void quantopt::addBarrier(OpOperand &use, BarrierKind kind, const Twine &name,
                          PatternRewriter &rewriter) {
  Operation *reader = use.getOwner();
  Value value = use.get();
  rewriter.setInsertionPoint(reader);
  Value barrier =
      BarrierOp::create(rewriter, value.getLoc(), value.getType(), value, kind,
                        rewriter.getStringAttr(name), nullptr);
  rewriter.modifyOpInPlace(reader, [&] { use.set(barrier); });
  logDecision("barriers", value, "gets a barrier before {0}",
              reader->getName());
}

static void addRewrites(Runtime runtime, RuntimeRewrites &rewrites) {
  switch (runtime) {
  case Runtime::OnnxRuntime:
    return addOnnxRuntimeRewrites(rewrites);
  case Runtime::OpenVino:
    return addOpenVinoRewrites(rewrites);
  case Runtime::Qnn:
    return addQnnRewrites(rewrites);
  case Runtime::LiteRt:
  case Runtime::LiteRtMicro:
    return;
  }
}

Error quantopt::spellForRuntime(ModuleOp root, StringRef defaultTarget) {
  QO_TRY(upgradeModule(root));
  QO_ASSIGN(func::FuncOp network, findNetwork(root));
  auto module = network->getParentOfType<ModuleOp>();
  QO_ASSIGN(Target target, findRecordedTarget(module, defaultTarget));
  // A pattern must see the neighbours that an op will have in the file.
  QO_TRY(flattenNetwork(network));
  PassLog log("spell-for-runtime", module.getLoc());
  auto apply = [&](function_ref<void(RuntimeRewrites &)> add) {
    RuntimeRewrites rewrites{root.getContext(), target, module};
    add(rewrites);
    walkAndApplyPatterns(network, std::move(rewrites.patterns));
  };
  apply(addEmbeddingRewrites);
  for (Runtime runtime : target.runtimes)
    apply(std::bind_front(addRewrites, runtime));
  apply(addCommonRewrites);
  restoreHalves(network);
  return Error::success();
}
