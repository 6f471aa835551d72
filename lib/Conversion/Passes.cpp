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
#include "mlir/Dialect/Tosa/IR/TargetEnv.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Tosa/Transforms/Passes.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/Pass/PassManager.h"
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
    if (failed(convert(getOperation(), convertNetToTosa)) || failed(validate()))
      return signalPassFailure();
    // No pass of ours can go on from here.
    for (StringRef name :
         {net::kStageAttr, net::kSamplesAttr, net::kTargetAttr,
          net::kLastStepAttr, net::kFitWeightsAttr, net::kScaleGroupsAttr,
          net::kWitnessesAttr, net::kOnnxAttr, net::kExpandWeightsAttr})
      getOperation()->removeAttr(name);
  }

  /// Leaves the limits of the standard, such as on ranks and kernels, to
  /// upstream's validator.
  LogicalResult validate() {
    using tosa::Extension;
    ModuleOp module = getOperation();
    Attribute before = module->getAttr(tosa::TargetEnvAttr::name);
    module->setAttr(tosa::TargetEnvAttr::name,
                    tosa::TargetEnvAttr::get(
                        &getContext(), tosa::SpecificationVersion::V_1_0,
                        tosa::Level::eightK,
                        {tosa::Profile::pro_int, tosa::Profile::pro_fp},
                        {Extension::int16, Extension::int4, Extension::bf16,
                         Extension::doubleround, Extension::fft,
                         Extension::variable, Extension::controlflow}));
    std::optional<std::pair<Location, std::string>> complaint;
    LogicalResult result = success();
    {
      ScopedDiagnosticHandler capture(
          &getContext(), [&](Diagnostic &diagnostic) {
            if (!complaint)
              complaint = {diagnostic.getLocation(), diagnostic.str()};
          });
      OpPassManager validator(ModuleOp::getOperationName());
      validator.addPass(
          tosa::createTosaValidation({.strictOpSpecAlignment = true}));
      result = runPipeline(validator, module);
    }
    module->removeAttr(tosa::TargetEnvAttr::name);
    if (before)
      module->setAttr(tosa::TargetEnvAttr::name, before);
    if (succeeded(result) || !complaint)
      return result;
    auto &[loc, text] = *complaint;
    auto name = loc->findInstanceOf<NameLoc>();
    return emitError(name ? name.getChildLoc() : loc)
           << (name ? "node '" + name.getName().str() + "'" : "the network")
           << " is past what TOSA 1.0 allows: " << text
           << "; change it, or cut it off with 'inputs' or 'outputs'";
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
