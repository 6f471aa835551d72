//===- Layers.cpp - Gives a node with weights its quantized form ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Describing.h"
#include "Analysis/Roles.h"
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

static void logWeights(Operation *node, const EncodedTensor &tensor) {
  const Encoding &encoding = tensor.encoding;
  if (encoding.layout != BlockType::None)
    logDecision("weights", node->getResult(0), "gets weights in {0}",
                getName(encoding.layout));
  else if (encoding.isPacked)
    logDecision("weights", node->getResult(0),
                "gets {0}-bit weights in blocks of {1}", encoding.element.bits,
                encoding.block.blockSize);
  else if (isEmbedding(node))
    logDecision("embeddings", node->getResult(0), "gets a table of {0}",
                formatParams(tensor.getParams()));
  else
    logDecision("weights", node->getResult(0), "gets weights of {0}",
                formatParams(tensor.getParams()));
}

/// Gives `node` the quantized form of an operand, and corrects its float bias.
/// The node must already read its input in the type that it will keep.
Error NodeRewriter::setWeights(Operation *node, unsigned operand) {
  Type input = node->getOperand(0).getType();
  bool isStatic = isQuantized(input);
  QO_ASSIGN(LayerWeights * found,
            weights->get(node, operand,
                         isStatic ? getQuantParams(input) : QuantParams(),
                         state));
  const EncodedTensor &tensor = found->tensor;
  logWeights(node, tensor);
  Value old = node->getOperand(operand);
  if (!found->biasShifts.empty())
    node->setOperands(
        {node->getOperand(0), old,
         createConstant(builder, node->getLoc(), found->correctBias(node),
                        getNodeName(node) + ".corrected_bias")});
  std::string name = getNodeName(node).str() +
                     (operand == 0 ? ".quantized_table" : ".quantized_weights");
  if (isStatic) {
    QO_ASSIGN(Value stored,
              addConstant(tensor.parts.front(), tensor.getParams(), old, name));
    node->setOperand(operand, stored);
    return Error::success();
  }
  if (found->constants.empty())
    found->constants = makeElementsAttrs(builder.getContext(), tensor, name);
  node->setOperand(operand, createDecode(builder, old.getLoc(), tensor.encoding,
                                         tensor.shape, found->constants));
  // Packed weights have a row for each output.
  if (auto product = dyn_cast<MatMulOp>(node);
      product && tensor.encoding.isPacked)
    product.setTransposed(true);
  return Error::success();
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
  op->setOperand(0, input);
  if (hasConstantWeights) {
    QO_TRY(setWeights(op, 1));
  } else {
    QO_ASSIGN(Value other, readActivation(inputs[1], op));
    op->setOperand(1, other);
  }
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

/// Casts the operands of `op` to f16, and returns its result cast back to f32.
Value NodeRewriter::computeInHalves(Operation *op) {
  Value result = op->getResult(0);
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
  QO_TRY(setWeights(node, isEmbedding(node) ? 0 : 1));
  if (isa<RecurrentOp>(node))
    QO_TRY(setWeights(node, 2));
  if (isa<WeightedOpInterface>(node) && !weights->isPacked(node) &&
      state.getNodeConfig(node->getResult(0)).accPrecision !=
          QuantScheme::AccPrecision::Full)
    return computeInHalves(node);
  if (placement.kind == Placement::Kind::Dynamic)
    setRoundsDynamically(node, true);
  return Value();
}
