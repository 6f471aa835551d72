//===- LiteRtPasses.cpp - The passes to and from LiteRT's ops -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Conversion/Passes.h"

#include "LiteRtBuilder.h"

#include "quantopt/Conversion/LiteRt.h"
#include "quantopt/Conversion/Tosa.h"
#include "quantopt/Dialect/Net/IR/Entries.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Quantization/QuantizeState.h"

#include "mlir/IR/SymbolTable.h"

using namespace mlir;

namespace quantopt {

#define GEN_PASS_DEF_CONVERTLITERTTONETPASS
#define GEN_PASS_DEF_CONVERTNETTOLITERTPASS
#include "quantopt/Conversion/ConversionPasses.h.inc"

namespace {

struct ConvertNetToLiteRtPass final
    : impl::ConvertNetToLiteRtPassBase<ConvertNetToLiteRtPass> {
  void runOnOperation() override {
    if (failed(net::report(getOperation().getLoc(), convertAll())))
      signalPassFailure();
  }

  Error convertAll() {
    ModuleOp module = getOperation();
    // Each function from a .tflite file is a signature. In any other module,
    // the functions are parts of one network.
    if (module->hasAttr(net::kLiteRtAttr)) {
      for (func::FuncOp network : net::listFunctions(module)) {
        net::selectEntry(module, network);
        QO_TRY(convert(network));
      }
      return Error::success();
    }
    QO_ASSIGN(func::FuncOp network, net::findNetwork(module));
    if (net::usesDialect(network, "tosa"))
      QO_TRY(convertTosaToNet(network));
    QO_TRY(convert(network));
    // LiteRT runs the first subgraph, and its examples ask for this signature.
    network->moveBefore(&module.front());
    network.setName("serving_default");
    network.setPublic();
    for (func::FuncOp other : net::listFunctions(module))
      if (other != network && other.isPublic())
        other.erase();
    return Error::success();
  }

  Error convert(func::FuncOp network) {
    QuantizeState state(getOperation());
    QO_TRY(state.load());
    return litert::convertNetwork(network, state.getConfig(), state.getTarget(),
                                  state.getStage() ==
                                      QuantizeState::Stage::Float);
  }
};

struct ConvertLiteRtToNetPass final
    : impl::ConvertLiteRtToNetPassBase<ConvertLiteRtToNetPass> {
  void runOnOperation() override {
    for (func::FuncOp network : net::listFunctions(getOperation()))
      if (failed(net::report(network.getLoc(), convertLiteRtToNet(network))))
        return signalPassFailure();
  }
};

} // namespace
} // namespace quantopt
