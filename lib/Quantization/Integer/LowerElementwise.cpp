//===- LowerElementwise.cpp - Arithmetic and tables -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Integer/Lowerings.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Kernels/Quantize.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// Dequantizes a constant, and returns a null tensor for other values.
static Tensor getReals(Value value) {
  Tensor stored = getConstant(value);
  return stored ? dequantize(stored, getQuantParams(value.getType())) : stored;
}

static Scaled lowerSlopes(Value input, const Tensor &slopes,
                          IntegerBuilder &math) {
  double steepest = 1;
  for (double slope : slopes.toVector<double>())
    steepest = std::max(steepest, std::abs(slope));
  Scaled x = math.narrow(math.read(input), 1 << 16);
  double unit = std::exp2(
      std::max(std::floor(std::log2((1 << 30) / x.bound / steepest)), 0.0));
  Scaled factors = math.constantAt(slopes, 1 / unit);
  Value zero = math.integer(0);
  Value above = math.create<MaxOp>({x.integers, zero});
  above = math.create<MulOp>({above, math.integer(std::llround(unit))});
  Value below = math.create<MinOp>({x.integers, zero});
  below = math.create<MulOp>({below, factors.integers});
  return {math.create<AddOp>({above, below}),
          {x.getScale() / unit},
          x.bound * std::max(unit, factors.bound)};
}

Expected<Scaled> quantopt::lower(LeakyReluOp op, IntegerBuilder &math) {
  return lowerSlopes(op.getInput(),
                     Tensor::copyOf<float>({}, op.getAlpha().convertToFloat()),
                     math);
}

/// A positive scalar only changes the scale.
static Scaled multiplyByConstant(Value input, const Tensor &factors,
                                 IntegerBuilder &math) {
  Scaled x = math.read(input);
  if (factors.getNumElements() == 1 &&
      std::ssize(factors.getShape()) <= getTensorType(input).getRank() &&
      factors.getValues<float>().front() > 0)
    return x.times(factors.getValues<float>().front());
  return math.multiply(
      x,
      math.constant(factors, std::max<double>((1 << 30) / x.bound, 1 << 14)));
}

Expected<Scaled> quantopt::lower(BinaryOpInterface op, IntegerBuilder &math) {
  Value lhs = op->getOperand(0);
  Value rhs = op->getOperand(1);
  BinaryKind kind = op.getBinaryKind();
  if (kind == BinaryKind::Mul && isConstant(lhs))
    std::swap(lhs, rhs);
  Tensor constant = getReals(rhs);
  if (kind == BinaryKind::Mul && constant)
    return multiplyByConstant(lhs, constant, math);
  if (kind == BinaryKind::PRelu && constant)
    return lowerSlopes(lhs, constant, math);
  if (kind == BinaryKind::Div && constant) {
    if (llvm::is_contained(constant.getValues<float>(), 0.0F))
      return makeError("a divisor is zero once it is quantized; add the node "
                       "to 'float_node_list'");
    for (float &divisor : constant.getValues<float>())
      divisor = 1 / divisor;
    return multiplyByConstant(lhs, constant, math);
  }
  Scaled a = math.read(lhs);
  Scaled b = math.read(rhs);
  switch (kind) {
  case BinaryKind::Add:
    return math.align<AddOp>(a, b);
  case BinaryKind::Sub:
    return math.align<SubOp>(a, b);
  case BinaryKind::Min:
    return math.align<MinOp>(a, b);
  case BinaryKind::Max:
    return math.align<MaxOp>(a, b);
  case BinaryKind::Mul:
    return math.multiply(a, b);
  default:
    return makeError("it has no integer form for these operands; add it to "
                     "'float_node_list'");
  }
}

/// Returns int16 parameters that hold each value of `params` exactly.
static QuantParams toInt16(QuantParams params) {
  if (params.type.bits <= 8)
    return {{16, true}, {params.scales[0] / 128}, {0}};
  if (!params.type.isSigned)
    params.zeroPoints[0] -= 1 << 15;
  params.type.isSigned = true;
  return params;
}

static Error replaceChain(const TableChain &chain) {
  Value result = chain.getResult();
  QuantParams input = getQuantParams(chain.source.getType());
  QuantParams output = getQuantParams(result.getType());
  // A table's input and output must have the same storage type.
  if (input.type.getStorageType() != output.type.getStorageType()) {
    input = toInt16(input);
    output = toInt16(output);
  }
  OpBuilder builder(chain.ops.back());
  auto convert = [&](Value value, Type elementType) -> Value {
    RankedTensorType type = getTensorType(value).clone(elementType);
    return type == value.getType()
               ? value
               : RequantizeOp::create(builder, result.getLoc(), type, value)
                     .getResult();
  };
  QO_ASSIGN(Type inputType, getQuantizedType(builder.getContext(), input, {}));
  QO_ASSIGN(Value table,
            createTable(builder, chain,
                        LookupTable::create(chain.getFunction(), input, output),
                        convert(chain.source, inputType)));
  logDecision("tables", table, "stands for {0} ops", chain.ops.size());
  result.replaceAllUsesWith(convert(table, getElementTypeOrSelf(result)));
  return Error::success();
}

LogicalResult quantopt::lowerTables(QuantizeState &state) {
  auto getUse = [&](Operation *op) {
    if (op->getNumResults() != 1 || op->hasAttr(kFloatReasonAttr))
      return TableUse::Never;
    return getTableUse(
        op, state.getNodeConfig(op->getResult(0)).leakyReluUsesTable);
  };
  auto isEnd = [](Value value) { return isQuantized(value.getType()); };
  std::vector<TableChain> chains =
      findTableChains(state.getBody(), getUse, isEnd);
  // Later chains are replaced first, since the result of an earlier chain may
  // be their source.
  for (const TableChain &chain : llvm::reverse(chains))
    if (failed(report(chain.getResult().getLoc(), replaceChain(chain))))
      return failure();
  return success();
}
