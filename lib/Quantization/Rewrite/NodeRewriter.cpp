//===- NodeRewriter.cpp - Gives one node its quantized form ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Rewrite/NodeRewriter.h"

#include "Analysis/Roles.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Kernels/Quantize.h"
#include "quantopt/Quantization/Host.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using Output = NodeConfig::Output;

NodeRewriter::NodeRewriter(QuantizeState &state, OpBuilder &builder,
                           ModelWeights *weights)
    : state(state), builder(builder), weights(weights),
      calibrators(Host::get(*builder.getContext()).calibrators) {}

Expected<Value> NodeRewriter::rewrite(Operation *node, ArrayRef<Wire> inputs) {
  // The model's own casts are made again wherever they are still needed.
  if (isa<QuantizeOp>(node))
    return state.castTo(inputs[0].value,
                        getElementTypeOrSelf(node->getResult(0)), builder);
  if (isa<DequantizeOp>(node) && isGiven(node->getResult(0)))
    return inputs[0].value;
  Placement placement = state.getPlacement(node);
  switch (placement.kind) {
  case Placement::Kind::Quantized:
    if (auto weighted = dyn_cast<WeightedOpInterface>(node))
      return rewriteWeighted(weighted, inputs, placement);
    return rewriteUnweighted(node, inputs, placement);
  case Placement::Kind::InTable:
    return rewriteInTable(node, inputs, placement);
  case Placement::Kind::Dynamic:
  case Placement::Kind::WeightOnly:
    return rewriteFloatLayer(node, inputs, placement);
  case Placement::Kind::ResidualAdd: {
    readFloats(node, inputs);
    QO_ASSIGN(Value residual, readActivation(inputs[placement.index], node));
    node->setOperand(placement.index, toFloat(residual));
    return Value();
  }
  default:
    readFloats(node, inputs);
    // An argmax and a comparison return no floats, so they have no placement.
    // The integer form still needs their float inputs rounded.
    if (state.getTarget().isIntegerOnly && isa<ArgMaxOp, CompareOp>(node))
      for (auto [operand, wire] :
           llvm::zip_equal(node->getOpOperands(), inputs))
        if (isa<BlockArgument>(wire.source) && isF32Tensor(wire.value)) {
          QO_ASSIGN(Value rounded, readActivation(wire, node));
          operand.set(toFloat(rounded));
        }
    return Value();
  }
}

void NodeRewriter::readFloats(Operation *node, ArrayRef<Wire> inputs) {
  bool takesIntegers = node->hasTrait<ReadsShapeOnly>() &&
                       state.getTarget().find(node->getName().getStringRef());
  for (auto [operand, wire] : llvm::zip_equal(node->getOpOperands(), inputs))
    operand.set(takesIntegers ? wire.value : restoreType(wire));
}

Expected<Value> NodeRewriter::rewriteOutput(const Wire &wire) {
  if (!state.getScaleGroups().contains(wire.source))
    return wire.value;
  NodeConfig config = state.getNodeConfig(wire.source);
  // On a target without floats, no node rounds two kinds of output: the result
  // of a last layer that the model has quantized itself, and an input that is
  // passed on.
  auto last = wire.source.getDefiningOp<WeightedOpInterface>();
  bool isGivenLayer = last &&
                      state.getPlacement(last).kind == Placement::Kind::Float &&
                      isQuantized(last.getInput().getType());
  if (!config.output && (state.getTarget().isIntegerOnly
                             ? isGivenLayer || isa<BlockArgument>(wire.source)
                             : state.getConfig().keepsSignature == false))
    config.output = Output::Layer;
  if (!config.output || config.outputInt32 ||
      wire.source.getDefiningOp<DequantizeOp>() ||
      (config.output == Output::Layer && wire.isQuantized()))
    return toFloat(wire.value);
  QO_ASSIGN(QuantParams params, chooseOutputParams(wire.source, config));
  QO_ASSIGN(Type type, getType(config.finishScales(params), wire.source));
  return toFloat(state.castTo(wire.value, type, builder));
}

Value NodeRewriter::restoreType(const Wire &wire) {
  return state.getScaleGroups().contains(wire.source) ? toFloat(wire.value)
                                                      : wire.value;
}

Value NodeRewriter::toFloat(Value value) {
  return isQuantized(value.getType())
             ? state.castTo(value, builder.getF32Type(), builder)
             : value;
}

Expected<Type> NodeRewriter::getType(const QuantParams &params, Value like) {
  return getQuantizedType(builder.getContext(), params,
                          getTensorType(like).getShape());
}

Expected<Value> NodeRewriter::addConstant(const Tensor &stored,
                                          const QuantParams &params, Value like,
                                          const Twine &name) {
  QO_ASSIGN(Type type, getType(params, like));
  return createConstant(builder, like.getLoc(), stored, name, type);
}

/// Returns the element type in which a node with `config` reads or writes
/// `source`.
Expected<Type> NodeRewriter::chooseType(Value source,
                                        const NodeConfig &config) {
  if (!state.getScaleGroups().contains(source))
    return makeError("an input is a constant that we cannot read; add the node "
                     "to 'float_node_list'");
  QO_ASSIGN(QuantParams params, state.getScaleGroups().get(source).getParams(
                                    config.getActivationScheme(), calibrators));
  return getType(params, source);
}

Expected<QuantParams>
NodeRewriter::chooseOutputParams(Value source, const NodeConfig &config) {
  std::string name = getTensorName(source);
  const TensorStatistics *statistics = state.getStatistics().find(name);
  if (!statistics)
    return makeError("there are no statistics for '{0}'; run --calibrate first",
                     name);
  CalibrationConfig calibration = config.calibration;
  calibration.scaleMin =
      config.activations.getScaleMin(config.activations.bits);
  if (config.output == Output::Sigmoid)
    calibration.calibrator = "sigmoid";
  QuantScheme scheme = config.getActivationScheme();
  const ChannelLayout &layout = statistics->getLayout();
  if (config.output != Output::Ch)
    return calibrators.calibrate({name, scheme}, calibration, *statistics);
  if (!layout.axis)
    return makeError("'output' is 'Ch', but '{0}' has no channel axis of "
                     "static extent; set 'input_shapes', or another 'output'",
                     name);
  // A rescale has one zero point for all channels.
  if (state.getTarget().isIntegerOnly)
    scheme.setMode(QuantScheme::Mode::Symmetric).qType.isSigned = true;
  return calibrators.calibrate(
      {name, scheme, *layout.axis, static_cast<int64_t>(layout.count)},
      calibration, *statistics);
}

Expected<Value> NodeRewriter::readActivation(const Wire &wire,
                                             Operation *reader) {
  const NodeConfig &config = state.getNodeConfig(reader->getResult(0));
  Tensor constant = getConstant(wire.value);
  if (!constant || wire.isQuantized()) {
    QO_ASSIGN(Type type, chooseType(wire.source, config));
    return state.castTo(wire.value, type, builder);
  }
  // A constant that is only copied takes the type of the result, so it is
  // rounded once, and a mask's infinity saturates.
  if (state.getTarget().isIntegerOnly && reader->hasTrait<CopiesOperands>()) {
    QO_ASSIGN(Type type, chooseType(reader->getResult(0), config));
    QuantParams params = getQuantParams(type);
    return addConstant(quantize(constant, params), params, wire.value,
                       getNodeName(reader) + ".quantized_constant");
  }
  QuantScheme scheme = config.getActivationScheme();
  // The integer form does its arithmetic in 32 bits anyway.
  if (state.getTarget().isIntegerOnly &&
      !state.getTarget().quantizesConstants && isa<BinaryOpInterface>(reader))
    scheme = QuantScheme().setQType({16, /*isSigned=*/true});
  // Qualcomm's norm takes no zero point for a 16-bit scale.
  if (isa<LayerNormOp>(reader) && scheme.qType.bits == 16)
    scheme = QuantScheme().setQType({16, /*isSigned=*/true});
  QO_ASSIGN(
      GroupRanges range,
      scheme.computeRange(constant, {.mode = CalibrationConfig::Mode::Max}));
  QuantParams params = config.finishScales(scheme.computeQParams(
      range, config.activations.getScaleMin(scheme.qType.bits)));
  return addConstant(quantize(constant, params), params, wire.value,
                     getNodeName(reader) + ".quantized_constant");
}

/// The scale is quantized as an activation is, and the offset as a bias is.
Error NodeRewriter::quantizeParameters(Operation *norm) {
  auto constants =
      llvm::map_to_vector(norm->getOperands().drop_front(), getConstant);
  int64_t length = getTensorType(norm->getResult(0)).getShape().back();
  if (!llvm::all_of(constants, llvm::identity()) || isDynamic(length))
    return Error::success();
  if (constants.empty())
    norm->insertOperands(1, createConstant(builder, norm->getLoc(),
                                           Tensor::vectorOf<float>(
                                               std::vector<float>(length, 1))));
  QO_ASSIGN(Value scale,
            readActivation({norm->getOperand(1), norm->getOperand(1)}, norm));
  norm->setOperand(1, toFloat(scale));
  if (constants.size() < 2)
    return Error::success();
  QuantParams sums =
      net::getSumParams(getQuantParams(norm->getOperand(0).getType()),
                        getQuantParams(scale.getType()), 1, 0);
  // Between 16-bit operands, the product of the scales may be too fine.
  for (float offset : constants[1].getValues<float>())
    sums.scales[0] =
        std::max(sums.scales[0], std::ldexp(std::abs(offset), -30));
  QO_ASSIGN(Value offset,
            addConstant(quantize(constants[1], sums), sums, norm->getOperand(2),
                        getNodeName(norm) + ".quantized_offset"));
  norm->setOperand(2, toFloat(offset));
  return Error::success();
}

Expected<Value> NodeRewriter::rewriteUnweighted(Operation *node,
                                                ArrayRef<Wire> inputs,
                                                Placement placement) {
  auto op = cast<QuantizableOpInterface>(node);
  Value result = node->getResult(0);
  bool isShared = onlyMovesElements(node);
  Type type = getElementTypeOrSelf(inputs[0].value);
  // A node that only moves elements keeps the type of its input, unless it has
  // an override.
  if (!isShared || state.hasOverrides(result) || !isQuantized(type) ||
      getQuantParams(type).type.bits > 16) {
    QO_ASSIGN(type, chooseType(result, state.getNodeConfig(result)));
  }
  for (auto [index, wire] : llvm::enumerate(inputs)) {
    Value operand = wire.value;
    if (op.getOperandRole(index) == OperandRole::Parameter) {
      operand = toFloat(operand);
    } else if (Tensor constant = getConstant(operand);
               isShared && constant && !wire.isQuantized()) {
      QO_ASSIGN(operand, readActivation(wire, node));
      type = getElementTypeOrSelf(operand);
    } else if (isShared) {
      operand = state.castTo(operand, type, builder);
    } else {
      QO_ASSIGN(operand, readActivation(wire, node));
    }
    node->setOperand(index, operand);
  }
  if (auto norm = dyn_cast<LayerNormOp>(node);
      norm && state.getTarget().quantizesConstants)
    QO_TRY(quantizeParameters(norm));
  setElementType(result, type);
  builder.setInsertionPointAfter(node);
  return placement.hasQuantizedResult ? result : toFloat(result);
}

Expected<Value> NodeRewriter::rewriteInTable(Operation *node,
                                             ArrayRef<Wire> inputs,
                                             Placement placement) {
  const TableChain &chain = state.getTableChains()[placement.index];
  bool isLast = node == chain.ops.back();
  Value result;
  if (chain.shared) {
    // The table replaces all ops of the chain, so each op but the last just
    // forwards the chain's input.
    Value input = llvm::find_if(inputs, [](const Wire &wire) {
                    return !isConstant(wire.value);
                  })->value;
    if (!isLast)
      return input;
    QO_ASSIGN(Type type, getType(chain.shared->input, input));
    QO_ASSIGN(result, createTable(builder, chain, *chain.shared,
                                  state.castTo(input, type, builder)));
  } else if (chain.ops.size() == 1 && isa<UnaryOpInterface>(node)) {
    return rewriteUnweighted(node, inputs, placement);
  } else {
    // A table rounds only at its ends.
    for (auto [operand, wire] :
         llvm::zip_equal(node->getOpOperands(), inputs)) {
      if (wire.source != getOrigin(chain.source))
        continue;
      QO_ASSIGN(Value input, readActivation(wire, chain.ops.back()));
      operand.set(toFloat(input));
    }
    if (!isLast)
      return Value();
    builder.setInsertionPointAfter(node);
    QO_ASSIGN(result,
              readActivation({chain.getResult(), chain.getResult()}, node));
  }
  return placement.hasQuantizedResult ? result : toFloat(result);
}
