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
#include "quantopt/Conversion/Tosa.h"
#include "quantopt/Dialect/Net/IR/Entries.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Quantization/QuantizeState.h"
#include "llvm/ADT/ScopeExit.h"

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

namespace quantopt {
namespace {

struct ConvertNetToTosaPass final
    : impl::ConvertNetToTosaPassBase<ConvertNetToTosaPass> {
  using Base::Base;

  void runOnOperation() override {
    auto work = [&] { return net::report(getOperation().getLoc(), convert()); };
    if (failed(entry.empty() ? net::forEachQuantized(getOperation(), work)
                             : work()))
      signalPassFailure();
  }

  Error convert() {
    QO_TRY(net::selectEntry(getOperation(), entry));
    QO_ASSIGN(func::FuncOp network, net::findNetwork(getOperation()));
    QuantizeState state(getOperation());
    Target target;
    if (net::usesDialect(network, net::NetDialect::getDialectNamespace())) {
      QO_TRY(state.load());
      target = state.getTarget();
    }
    QO_TRY(convertNetToTosa(network, target));
    QO_TRY(validate(network));
    QO_TRY(finishSignature(network, state.getConfig().keepsSignature == true));
    // Quantization cannot resume from TOSA, so its records are dropped.
    for (StringRef name :
         {net::kStageAttr, net::kSamplesAttr, net::kTargetAttr,
          net::kLastStepAttr, net::kFitWeightsAttr, net::kScaleGroupsAttr,
          net::kWitnessesAttr, net::kOnnxAttr})
      network->getParentOp()->removeAttr(name);
    network->removeAttr(net::kSourceBytesAttr);
    return Error::success();
  }

  /// Leaves the limits of the standard, such as on ranks and kernels, to
  /// upstream's validator. The validator sees a copy of the network, without
  /// the module's other functions.
  Error validate(func::FuncOp network) {
    using tosa::Extension;
    auto builder = OpBuilder::atBlockEnd(getOperation().getBody());
    auto module = ModuleOp::create(builder, network.getLoc());
    llvm::scope_exit eraseCopy([&] { module.erase(); });
    builder.setInsertionPointToEnd(module.getBody());
    auto copy = cast<func::FuncOp>(builder.clone(*network));
    copy.setType(builder.getFunctionType(
        copy.front().getArgumentTypes(),
        copy.front().getTerminator()->getOperandTypes()));
    for (Operation &other : *network->getBlock())
      if (auto function = dyn_cast<func::FuncOp>(other);
          function ? function.isExternal()
                   : isa<SymbolOpInterface>(other) && !isa<ModuleOp>(other))
        builder.clone(other);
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
    if (succeeded(result))
      return Error::success();
    if (!complaint)
      return makeError("TOSA's validator refuses the network without a reason");
    auto name = complaint->first->findInstanceOf<NameLoc>();
    return makeError("{0} is past what TOSA 1.0 allows: {1}; change it, or cut "
                     "it off with 'inputs' or 'outputs'",
                     name ? "node '" + name.getName().str() + "'"
                          : "the network",
                     complaint->second);
  }
};

struct ConvertTosaToNetPass final
    : impl::ConvertTosaToNetPassBase<ConvertTosaToNetPass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(net::report(getOperation().getLoc(), convert())))
      signalPassFailure();
  }

  Error convert() {
    QO_TRY(net::selectEntry(getOperation(), entry));
    QO_ASSIGN(func::FuncOp network, net::findNetwork(getOperation()));
    QO_TRY(convertTosaToNet(network));
    net::stampVersion(network->getParentOfType<ModuleOp>());
    return Error::success();
  }
};

} // namespace
} // namespace quantopt
