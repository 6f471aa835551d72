//===- NodeList.cpp - The names that overrides can use --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/Pass/PassManager.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Pipelines/ModelFiles.h"
#include "quantopt/Quantization/Passes.h"
#include "quantopt/Quantization/Steps.h"
#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Quoting.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace quantopt;

static void printNode(Value value, raw_ostream &os) {
  Operation *node = value.getDefiningOp();
  StringRef kind = node ? node->getName().stripDialect() : "input";
  if (auto composite = dyn_cast_or_null<net::CompositeOp>(node))
    kind = composite.getOpType();
  os << llvm::formatv("{0,-40} {1,-16} {2}",
                      escapeName(net::getTensorName(value)), escapeName(kind),
                      net::isHeld(value.getType())
                          ? formatShape(net::getTensorType(value).getShape())
                          : "unknown");
  if (node && !net::getFusedNames(node).empty())
    os << "  also: " << escapeName(llvm::join(net::getFusedNames(node), ", "));
  os << '\n';
}

Error quantopt::listNodes(StringRef input, StringRef output,
                          DialectRegistry &registry,
                          const MlirOptMainConfig &config) {
  MLIRContext context(registry);
  context.allowUnregisteredDialects(config.shouldAllowUnregisteredDialects());
  context.printOpOnDiagnostic(false);
  QO_TRY(claimOutput(output, "the list of nodes", "-o"));
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler handler(sources, &context);
  auto passes =
      PassManager::on<ModuleOp>(&context, PassManager::Nesting::Implicit);
  if (failed(config.setupPassPipeline(passes)))
    return llvm::createStringError("");
  QuantConfig keys = peekConfig(passes);
  QO_ASSIGN(OwningOpRef<ModuleOp> module,
            loadModel(input, context,
                      {.inputs = keys.inputs, .outputs = keys.outputs}));
  if (failed(passes.run(*module)))
    return llvm::createStringError("");

  QuantizeState state(*module);
  QO_TRY(inContext(input, state.load()));
  // Clean-up decides which nodes there are.
  if (state.getStage() == QuantizeState::Stage::Float &&
      failed(configure(state, {})))
    return llvm::createStringError("");
  return writeFile(output, [&](raw_ostream &os) {
    for (Value value : net::getNamedValues(state.getNetwork()))
      if (auto result = dyn_cast<OpResult>(value);
          !result || result.getResultNumber() == 0)
        printNode(value, os);
    return Error::success();
  });
}
