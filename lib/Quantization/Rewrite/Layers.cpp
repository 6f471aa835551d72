//===- Layers.cpp - Gives a node with weights its quantized form ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Describing.h"
#include "Analysis/Roles.h"
#include "Rewrite/Embeddings.h"
#include "Rewrite/NodeRewriter.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

Expected<QuantizedWeights>
NodeRewriter::takeOrQuantizeConstants(Operation *node,
                                      const WeightContext &context) {
  if (ahead)
    if (std::optional<QuantizedWeights> prepared =
            ahead->take(node, context.input ? *context.input : QuantParams()))
      return std::move(*prepared);
  return quantizeConstants(node, context, state);
}

Value NodeRewriter::addDecode(const QuantizedWeights &weights, Value like,
                              const Twine &name) {
  return createDecode(builder, like.getLoc(),
                      EncodedTensor::get(weights.stored, weights.params), name);
}

/// Returns the quantized weights of `op`, and corrects its float bias. `input`
/// is what the op reads of `wire`.
Expected<Value> NodeRewriter::addWeights(WeightedOpInterface op,
                                         const Wire &wire, Value input) {
  QuantParams params = isQuantized(input.getType())
                           ? getQuantParams(input.getType())
                           : QuantParams();
  WeightContext context{params.scales.empty() ? nullptr : &params,
                        state.findStatistics(wire.source)};
  Batch actual;
  if (fitter && wire.actual) {
    QO_ASSIGN(SmallVector<Batch> stored,
              fitter->run(input, {{wire.value, wire.actual}}));
    actual = fitter->toReal(stored.front(), input.getType());
    context.actual = actual.get();
    context.reference = wire.reference.get();
  }
  QO_ASSIGN(QuantizedWeights weights, takeOrQuantizeConstants(op, context));
  logDecision("weights", op->getResult(0), "gets weights of {0}",
              formatParams(weights.params));
  if (!weights.biasShifts.empty()) {
    if (op.getBias())
      for (auto [shift, term] : llvm::zip_equal(
               weights.biasShifts, getConstant(op.getBias()).toVector<float>()))
        shift += term;
    op->setOperands({op.getInput(), op.getWeights(),
                     createConstant(builder, op.getLoc(),
                                    Tensor::vectorOf<float>(weights.biasShifts),
                                    getNodeName(op) + ".corrected_bias")});
  }
  std::string name = (getNodeName(op) + ".quantized_weights").str();
  if (context.input)
    return addConstant(weights.stored, weights.params, op.getWeights(), name);
  return addDecode(weights, op.getWeights(), name);
}

Expected<Value> NodeRewriter::rewriteWeighted(WeightedOpInterface op,
                                              ArrayRef<Wire> inputs,
                                              Placement placement) {
  Value result = op->getResult(0);
  const NodeConfig &config = state.getNodeConfig(result);
  bool hasConstantWeights = isConstant(op.getWeights());
  if (!hasConstantWeights &&
      config.accPrecision == QuantScheme::AccPrecision::Half)
    return makeError("16-bit sums can be proven only for constant weights; set "
                     "its 'acc_precision' to 'full'");
  QO_ASSIGN(Value input, readActivation(inputs[0], op));

  QO_ASSIGN(Value weights, hasConstantWeights ? addWeights(op, inputs[0], input)
                                              : readActivation(inputs[1], op));
  op->setOperand(0, input);
  op->setOperand(1, weights);
  if (op.getBias() && (config.outputInt32 || !state.getTarget().hasFloatBias)) {
    QO_ASSIGN(Value bias, createIntegerBias(op, builder));
    op->setOperand(2, bias);
  }
  if (!placement.hasQuantizedResult)
    return result;
  size_t axis = op.getChannelAxis(getTensorType(result).getRank());
  QO_ASSIGN(Type type, config.outputInt32
                           ? getType(getSumParams(op, axis), result)
                           : chooseType(result, config));
  setElementType(result, type);
  return result;
}

Expected<Value> NodeRewriter::rewriteRecurrent(Operation *cell) {
  for (OpOperand &weights : cell->getOpOperands().slice(1, 2)) {
    QO_ASSIGN(QuantizedWeights gates,
              quantizeGates(cell, weights.get(), state));
    logDecision("weights", cell->getResult(0), "gets weights of {0}",
                formatParams(gates.params));
    weights.set(addDecode(gates, weights.get(),
                          getNodeName(cell) + ".quantized_weights"));
  }
  return Value();
}

Expected<Value> NodeRewriter::rewriteWeightOnly(WeightedOpInterface op,
                                                const Wire &wire) {
  QO_ASSIGN(Value weights, addWeights(op, wire, op.getInput()));
  op->setOperand(1, weights);
  Value result = op->getResult(0);
  if (state.getNodeConfig(result).accPrecision ==
      QuantScheme::AccPrecision::Full)
    return result;
  auto convert = [&](Value value, Type type, StringRef suffix) -> Value {
    return CastOp::create(
        builder, value.getLoc(), getTensorType(value).clone(type), value,
        builder.getStringAttr(getNodeName(op) + suffix), nullptr);
  };
  for (OpOperand &operand : op->getOpOperands())
    operand.set(convert(operand.get(), builder.getF16Type(), ".to_f16"));
  setElementType(result, builder.getF16Type());
  builder.setInsertionPointAfter(op);
  return convert(result, builder.getF32Type(), ".to_f32");
}

Expected<Value> NodeRewriter::rewriteFloatLayer(Operation *node,
                                                ArrayRef<Wire> inputs,
                                                Placement placement) {
  readFloats(node, inputs);
  if (placement.kind != Placement::Kind::Dynamic && !isEmbedding(node) &&
      state.getTarget().expandsWeights)
    state.getModule()->setAttr(kExpandWeightsAttr, builder.getUnitAttr());
  QO_ASSIGN(Value result, encodeWeights(node, inputs[0]));
  if (placement.kind == Placement::Kind::Dynamic)
    setRoundsDynamically(node, true);
  return result;
}

Expected<Value> NodeRewriter::encodeWeights(Operation *node, const Wire &wire) {
  if (isa<RecurrentOp>(node))
    return rewriteRecurrent(node);
  if (ahead && ahead->blocks && ahead->blocks->has(node)) {
    auto product = dyn_cast<MatMulOp>(node);
    node->setOperand(product ? 1 : 0, ahead->blocks->create(node, builder));
    if (product)
      product.setTransposed(true);
    return Value();
  }
  if (!isEmbedding(node))
    return rewriteWeightOnly(cast<WeightedOpInterface>(node), wire);

  QO_ASSIGN(QuantizedWeights table, takeOrQuantizeConstants(node, {}));
  logDecision("embeddings", node->getResult(0), "gets a table of {0}",
              formatParams(table.params));
  if (state.getTarget().gathersPlainIntegers)
    return rewriteEmbedding(node, table, builder);
  node->setOperand(0, addDecode(table, node->getOperand(0),
                                getNodeName(node) + ".quantized_table"));
  return Value();
}
