//===- Passes.cpp - To and from TOSA --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Conversion/Passes.h"

#include "Conversions.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Tosa/Transforms/Passes.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"

namespace quantopt {
#define GEN_PASS_DEF_CONVERTNETTOTOSAPASS
#define GEN_PASS_DEF_CONVERTTOSATONETPASS
#include "quantopt/Conversion/ConversionPasses.h.inc"
} // namespace quantopt

using namespace mlir;
using namespace quantopt;

void quantopt::registerTosaDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, math::MathDialect, tensor::TensorDialect,
                  tosa::TosaDialect>();
}

void quantopt::registerUpstreamTosaPasses() { tosa::registerTosaPasses(); }

static LogicalResult
convert(ModuleOp module, function_ref<LogicalResult(func::FuncOp)> conversion) {
  Expected<func::FuncOp> network = net::findNetwork(module);
  return network ? conversion(*network)
                 : net::report(module.getLoc(), network.takeError());
}

namespace quantopt {
namespace {

struct ConvertNetToTosaPass final
    : impl::ConvertNetToTosaPassBase<ConvertNetToTosaPass> {
  void runOnOperation() override {
    if (failed(convert(getOperation(), convertNetToTosa)))
      return signalPassFailure();
    // No pass of ours can go on from here.
    for (StringRef name : {net::kStageAttr, net::kSamplesAttr, net::kTargetAttr,
                           net::kLastStepAttr, net::kFitWeightsAttr,
                           net::kScaleGroupsAttr, net::kWitnessesAttr})
      getOperation()->removeAttr(name);
  }
};

struct ConvertTosaToNetPass final
    : impl::ConvertTosaToNetPassBase<ConvertTosaToNetPass> {
  void runOnOperation() override {
    if (failed(convert(getOperation(), convertTosaToNet)))
      return signalPassFailure();
    net::stampVersion(getOperation());
  }
};

} // namespace
} // namespace quantopt
