//===- ElementwiseEvaluators.cpp - Unary and binary ops -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Evaluators.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

RowFunction quantopt::getRowFunction(UnaryOpInterface unary) {
  Operation *op = unary;
  if (isa<ExpOp>(op))
    return applyExp;
  if (isa<SigmoidOp>(op))
    return applySigmoid;
  if (isa<SiluOp>(op))
    return applySilu;
  if (isa<TanhOp>(op))
    return applyTanh;
  if (auto gelu = dyn_cast<GeluOp>(op))
    return [usesTanh = gelu.getApproximate()](auto... row) {
      applyGelu(row..., usesTanh);
    };
  if (auto gate = dyn_cast<HardSigmoidOp>(op))
    return [alpha = gate.getAlpha().convertToFloat(),
            beta = gate.getBeta().convertToFloat()](auto... row) {
      applyHardSigmoid(row..., alpha, beta);
    };
  if (isa<HardSwishOp>(op))
    return applyHardSwish;
  if (auto clamp = dyn_cast<ClampOp>(op))
    return [bounds = toClamp(clamp.getBoundsAttr())](auto... row) {
      applyClamp(row..., bounds);
    };
  if (auto leaky = dyn_cast<LeakyReluOp>(op))
    return [alpha = leaky.getAlpha().convertToFloat()](auto... row) {
      applyLeakyRelu(row..., alpha);
    };
  return [fn = unary.getScalarFunction()](const float *in, float *out,
                                          size_t count) {
    std::transform(in, in + count, out, std::cref(fn));
  };
}

/// Returns the type that arithmetic on `value` is done in: f32, f64 or i64.
static ElementType getComputeType(Value value) {
  ElementType storage = getStorageType(value.getType());
  if (isQuantized(value.getType()) || isHalf(storage))
    return ElementType::F32;
  return isFloat(storage) ? storage : ElementType::I64;
}

static Error planUnary(UnaryOpInterface op, PlanBuilder &builder) {
  Value input = op->getOperand(0);
  std::function<void(const Tensor &, const Tensor &)> apply;
  ElementType type = ElementType::F32;
  if (getComputeType(input) == type) {
    apply = [fn = getRowFunction(op)](const Tensor &in, const Tensor &out) {
      fn(in.getData<float>(), out.getData<float>(), in.getNumElements());
    };
  } else {
    type = ElementType::F64;
    apply = [fn = op.getScalarFunction()](const Tensor &in, const Tensor &out) {
      llvm::transform(in.getValues<double>(), out.getData<double>(),
                      std::cref(fn));
    };
  }
  Slot real = builder.getReal(input, type);
  builder.setReal(op->getResult(0),
                  builder.addElementwiseMap(real, type, apply));
  return Error::success();
}

static Error planBinary(BinaryOpInterface op, PlanBuilder &builder) {
  BinaryKind kind = op.getBinaryKind();
  ElementType type = getComputeType(op->getResult(0));
  // These ops wrap alike in i32 and i64, and the integer form is full of them.
  if (type == ElementType::I64 &&
      getStorageType(op->getResult(0).getType()) == ElementType::I32 &&
      llvm::is_contained({BinaryKind::Add, BinaryKind::Sub, BinaryKind::Mul,
                          BinaryKind::Min, BinaryKind::Max},
                         kind))
    type = ElementType::I32;
  Shape shape = builder.getShape(op->getResult(0));
  std::array operands{builder.getReal(op->getOperand(0), type),
                      builder.getReal(op->getOperand(1), type)};
  if (kind == BinaryKind::Pow && isFloat(type) &&
      getSplat(op->getOperand(1)) == 2.0 &&
      builder.describe(operands[0]).shape == shape)
    std::tie(kind, operands[1]) = std::pair(BinaryKind::Mul, operands[0]);
  Layout layout = chooseLayout(builder, operands, shape.size());
  for (Slot &operand : operands)
    if (builder.describe(operand).getRank() == shape.size())
      operand = builder.convert(operand, layout);

  Clamp clamp = net::getFusedClamp(op);
  Slot result = builder.addElementwise(
      operands, {type, shape, layout},
      [=](ArrayRef<Tensor> in, const Tensor &out) {
        return applyBinary(kind, in[0], in[1], out, clamp);
      });
  builder.setReal(op->getResult(0), result);
  return Error::success();
}

void quantopt::attachElementwiseEvaluators(MLIRContext &context) {
  attachEvaluator<planUnary,
#define GET_OP_LIST
#include "quantopt/Dialect/Net/IR/UnaryOps.cpp.inc"
                  >(context);
  attachEvaluator<planBinary,
#define GET_OP_LIST
#include "quantopt/Dialect/Net/IR/BinaryOps.cpp.inc"
                  >(context);
}
