//===- Passes.cpp - Float clean-up ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/Transforms/Passes.h"

#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"
#include "quantopt/Dialect/Net/Transforms/Cut.h"

namespace quantopt::net {
#define GEN_PASS_DEF_ABSORBCASTSPASS
#define GEN_PASS_DEF_CLEANUPPASS
#define GEN_PASS_DEF_CUTPASS
#define GEN_PASS_DEF_FOLDCONSTANTSPASS
#define GEN_PASS_DEF_FUSEPASS
#define GEN_PASS_DEF_RECOGNIZEACTIVATIONSPASS
#define GEN_PASS_DEF_RECOGNIZEGATHERSPASS
#define GEN_PASS_DEF_RECOGNIZENORMALIZATIONSPASS
#include "quantopt/Dialect/Net/Transforms/CleanupPasses.h.inc"
} // namespace quantopt::net

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

LogicalResult net::cleanUp(func::FuncOp network) {
  if (failed(report(network.getLoc(), expandCalls(network))))
    return failure();
  assignNodeNames(network);
  if (failed(foldConstants(network)))
    return failure();
  recognizeGathers(network);
  recognizeNormalizations(network);
  recognizeActivations(network);
  fuse(network);
  assignNodeNames(network);
  return success();
}

template <typename Transform>
static LogicalResult transformNetwork(ModuleOp module, Transform transform) {
  Expected<func::FuncOp> network = findNetwork(module);
  if (!network)
    return report(module.getLoc(), network.takeError());
  stampVersion(module);
  if constexpr (std::is_void_v<decltype(transform(*network))>) {
    transform(*network);
    return success();
  } else {
    return transform(*network);
  }
}

// The generated factories need each class under its own name.
#define QO_DEFINE_PASS(Name, transform)                                        \
  struct Name final : impl::Name##Base<Name> {                                 \
    void runOnOperation() override {                                           \
      if (failed(transformNetwork(getOperation(), transform)))                 \
        signalPassFailure();                                                   \
    }                                                                          \
  }

namespace quantopt::net {
namespace {
QO_DEFINE_PASS(AbsorbCastsPass, absorbCasts);
QO_DEFINE_PASS(CleanupPass, cleanUp);
QO_DEFINE_PASS(FoldConstantsPass, foldConstants);
QO_DEFINE_PASS(FusePass, fuse);
QO_DEFINE_PASS(RecognizeActivationsPass, recognizeActivations);
QO_DEFINE_PASS(RecognizeGathersPass, recognizeGathers);
QO_DEFINE_PASS(RecognizeNormalizationsPass, recognizeNormalizations);

struct CutPass final : impl::CutPassBase<CutPass> {
  using CutPassBase::CutPassBase;
  void runOnOperation() override {
    auto cut = [&](func::FuncOp network) {
      return report(network.getLoc(),
                    cutNetwork(network, inputs, outputs).takeError());
    };
    if (failed(transformNetwork(getOperation(), cut)))
      signalPassFailure();
  }
};
} // namespace
} // namespace quantopt::net
