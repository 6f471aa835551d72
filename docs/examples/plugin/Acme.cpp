//===- Acme.cpp - Two ops and a calibrator, as a plugin -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Interpreter/Evaluator.h"
#include "quantopt/Interpreter/PlanBuilder.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Quantization/IntegerLowering.h"

#include "dialect-decls.inc"

#include "dialect-defs.inc"

#define GET_OP_CLASSES
#include "op-decls.inc"

#define GET_OP_CLASSES
#include "op-defs.inc"

using namespace quantopt;

/// The quantization rule: moving elements keeps their scale.
net::ScaleRule acme::MirrorOp::getScaleRule() { return net::ScaleRule::Shared; }

/// The evaluator. `getReal` and `setReal` make it work on quantized types too.
static Error planMirror(acme::MirrorOp op, PlanBuilder &plan) {
  Slot input = plan.convert(plan.getReal(op.getInput()), Layout::RowMajor);
  auto mirror = [](const Tensor &from, const Tensor &to) {
    int64_t width = from.getShape().back();
    const float *values = from.getData<float>();
    for (int64_t at = 0; at < from.getNumElements(); at += width)
      std::reverse_copy(values + at, values + at + width,
                        to.getData<float>() + at);
  };
  plan.setReal(op.getResult(),
               plan.addMap(input, plan.describe(input), mirror));
  return Error::success();
}

static Error planSquare(acme::SquareOp op, PlanBuilder &plan) {
  Slot input = plan.getReal(op.getInput());
  auto square = [](const Tensor &from, const Tensor &to) {
    llvm::transform(from.getValues<float>(), to.getData<float>(),
                    [](float value) { return value * value; });
  };
  plan.setReal(op.getResult(),
               plan.addMap(input, plan.describe(input), square));
  return Error::success();
}

/// The integer form. The builder keeps the product within 32 bits.
Expected<Scaled> acme::SquareOp::lowerToInteger(IntegerBuilder &math) {
  Scaled input = math.read(getInput());
  return math.multiply(input, input);
}

namespace {
/// The calibrator: leaves room for values twice as large as those seen.
struct DoubleRange : Calibrator {
  using Calibrator::Calibrator;
  Range computeRange(const TensorStatistics &statistics) const override {
    return {2 * statistics.getRange().min, 2 * statistics.getRange().max};
  }
};
} // namespace

void acme::AcmeDialect::initialize() {
  addOperations<MirrorOp, SquareOp>();
  attachEvaluator<planSquare, SquareOp>(*getContext());
  attachEvaluator<planMirror, MirrorOp>(*getContext());
}

static void registerAcme(mlir::DialectRegistry *registry) {
  registry->insert<acme::AcmeDialect>();
  // The calibrator is there for models without our op too.
  registry->addExtension(+[](mlir::MLIRContext *context, net::NetDialect *) {
    cantFail(Host::get(*context).calibrators.add<DoubleRange>("double_range"));
  });
}

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Acme", "1.0", registerAcme};
}
