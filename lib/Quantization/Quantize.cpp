//===- Quantize.cpp - The work of --quantize ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/Quantize.h"
#include "Phases.h"
#include "mlir/IR/TypeUtilities.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/Traversal.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Quantization/Steps.h"
#include "quantopt/Support/Names.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using Stage = QuantizeState::Stage;
using Output = NodeConfig::Output;

namespace {

/// What the traversal carries along an edge.
struct Wire {
  /// The value in the float graph, which has the name and the scale group.
  Value source;
  /// What holds its elements now.
  Value value;

  bool isQuantized() const { return net::isQuantized(value.getType()); }
};

/// Rewrites one node in place, and adds the casts that it needs.
class NodeRewriter {
public:
  NodeRewriter(QuantizeState &state, OpBuilder &builder)
      : state(state), builder(builder),
        calibrators(Host::get(*builder.getContext()).calibrators) {}

  /// Returns what holds the result.
  Expected<Value> rewrite(Operation *node, ArrayRef<Wire> inputs) {
    Placement placement = state.getPlacement(node);
    if (placement.kind == Placement::Kind::Quantized) {
      auto weighted = dyn_cast<WeightedOpInterface>(node);
      return weighted ? rewriteWeighted(weighted, inputs, placement)
                      : rewriteUnweighted(node, inputs, placement);
    }
    for (auto [operand, wire] : llvm::zip_equal(node->getOpOperands(), inputs))
      operand.set(node->hasTrait<ReadsShapeOnly>() ? wire.value
                                                   : toFloat(wire.value));
    if (placement.kind == Placement::Kind::WeightOnly)
      return rewriteWeightOnly(cast<WeightedOpInterface>(node));
    return node->getNumResults() == 1 ? node->getResult(0) : Value();
  }

  /// Returns the floats that the network hands out for `wire`.
  Expected<Value> rewriteOutput(Wire wire) {
    if (!state.getScaleGroups().contains(wire.source))
      return wire.value;
    const NodeConfig &config = state.getNodeConfig(wire.source);
    if (!config.output || config.outputInt32 ||
        (config.output == Output::Layer && wire.isQuantized()))
      return toFloat(wire.value);
    QO_ASSIGN(QuantParams params, chooseOutputParams(wire.source, config));
    QO_ASSIGN(Type type, getType(params, wire.source));
    return toFloat(state.castTo(wire.value, type, builder));
  }

private:
  Value toFloat(Value value) {
    return isQuantized(value.getType())
               ? state.castTo(value, builder.getF32Type(), builder)
               : value;
  }

  Expected<Type> getType(const QuantParams &params, Value like) {
    return getQuantizedType(builder.getContext(), params,
                            getTensorType(like).getShape());
  }

  Expected<Value> addConstant(const Tensor &stored, const QuantParams &params,
                              Value like, const Twine &name) {
    QO_ASSIGN(Type type, getType(params, like));
    return createConstant(builder, like.getLoc(), stored, name, type);
  }

  /// The type that a node with `config` has for the tensor `source`.
  Expected<Type> chooseType(Value source, const NodeConfig &config) {
    if (!state.getScaleGroups().contains(source))
      return makeError("an input has no statistics, as it comes from an op of "
                       "another dialect; add the node to 'float_node_list'");
    QO_ASSIGN(QuantParams params,
              state.getScaleGroups().get(source).getParams(
                  config.getActivationScheme(), calibrators));
    return getType(params, source);
  }

  Expected<QuantParams> chooseOutputParams(Value source,
                                           const NodeConfig &config) {
    std::string name = getTensorName(source);
    const TensorStatistics *statistics = state.getStatistics().find(name);
    if (!statistics)
      return makeError(
          "there are no statistics for '{0}'; run --calibrate first", name);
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
      return makeError(
          "'output' is 'Ch', but '{0}' has no channel axis of static "
          "extent; set 'input_shapes', or another 'output'",
          name);
    return calibrators.calibrate(
        {name, scheme, *layout.axis, static_cast<int64_t>(layout.count)},
        calibration, *statistics);
  }

  Expected<Value> readActivation(Wire wire, Operation *reader) {
    const NodeConfig &config = state.getNodeConfig(reader->getResult(0));
    Tensor constant = getConstant(wire.value);
    if (!constant) {
      QO_ASSIGN(Type type, chooseType(wire.source, config));
      return state.castTo(wire.value, type, builder);
    }
    QuantScheme scheme = config.getActivationScheme();
    QO_ASSIGN(
        GroupRanges range,
        scheme.computeRange(constant, {.mode = CalibrationConfig::Mode::Max}));
    QuantParams params = scheme.computeQParams(
        range, config.activations.getScaleMin(scheme.qType.bits));
    return addConstant(quantize(constant, params), params, wire.value,
                       getNodeName(reader) + ".quantized_constant");
  }

  Value setResult(Operation *node, Type elementType) {
    Value result = node->getResult(0);
    result.setType(getTensorType(result).clone(elementType));
    return result;
  }

  Expected<Value> rewriteUnweighted(Operation *node, ArrayRef<Wire> inputs,
                                    Placement placement) {
    auto op = cast<QuantizableOpInterface>(node);
    Value result = node->getResult(0);
    bool isShared = op.getScaleRule() == ScaleRule::Shared;
    Type type = getElementTypeOrSelf(inputs[0].value);
    // Unless told otherwise, what only moves elements takes them as they come.
    if (!isShared || state.hasOverrides(result) || !isQuantized(type) ||
        getQuantParams(type).type.bits > 16) {
      QO_ASSIGN(type, chooseType(result, state.getNodeConfig(result)));
    }

    for (auto [index, wire] : llvm::enumerate(inputs)) {
      Value operand = wire.value;
      if (op.getOperandRole(index) == OperandRole::Parameter) {
        operand = toFloat(operand);
      } else if (isShared) {
        operand = state.castTo(operand, type, builder);
      } else {
        QO_ASSIGN(operand, readActivation(wire, node));
      }
      node->setOperand(index, operand);
    }
    setResult(node, type);
    builder.setInsertionPointAfter(node);
    return placement.hasQuantizedResult ? result : toFloat(result);
  }

  Expected<Value> addWeights(WeightedOpInterface op, const QuantParams *input) {
    QO_ASSIGN(QuantizedWeights weights, quantizeWeights(op, input, state));
    return addConstant(weights.stored, weights.params, op.getWeights(),
                       getNodeName(op) + ".quantized_weights");
  }

  Expected<Value> rewriteWeighted(WeightedOpInterface op, ArrayRef<Wire> inputs,
                                  Placement placement) {
    Value result = op->getResult(0);
    const NodeConfig &config = state.getNodeConfig(result);
    bool hasConstantWeights = isConstant(op.getWeights());
    if (!hasConstantWeights &&
        config.accPrecision == QuantScheme::AccPrecision::Half)
      return makeError(
          "16-bit sums can be proven only for constant weights; set its "
          "'acc_precision' to 'full'");
    QO_ASSIGN(Value input, readActivation(inputs[0], op));
    QuantParams inputParams = getQuantParams(input.getType());
    QO_ASSIGN(Value weights, hasConstantWeights
                                 ? addWeights(op, &inputParams)
                                 : readActivation(inputs[1], op));
    QuantParams weightParams = getQuantParams(weights.getType());
    op->setOperand(0, input);
    op->setOperand(1, weights);

    if (Value bias = op.getBias()) {
      QuantParams params = getSumParams(op, inputParams, weightParams, 0);
      Tensor stored = quantize(getConstant(bias), params);
      if (llvm::any_of(stored.getValues<int32_t>(), [](int32_t value) {
            return value == INT32_MIN || value == INT32_MAX;
          }))
        return makeError(
            "the bias overflows 32 bits; add the node to 'float_node_list'");
      QO_ASSIGN(bias, addConstant(stored, params, bias,
                                  getNodeName(op) + ".quantized_bias"));
      op->setOperand(2, bias);
    }

    if (!placement.hasQuantizedResult)
      return result;
    size_t axis = op.getChannelAxis(getTensorType(result).getRank());
    QO_ASSIGN(
        Type type,
        config.outputInt32
            ? getType(getSumParams(op, inputParams, weightParams, axis), result)
            : chooseType(result, config));
    return setResult(op, type);
  }

  Value castPlain(Value value, Type elementType, const Twine &name) {
    return CastOp::create(builder, value.getLoc(),
                          getTensorType(value).clone(elementType), value,
                          builder.getStringAttr(name), nullptr);
  }

  Expected<Value> rewriteWeightOnly(WeightedOpInterface op) {
    QO_ASSIGN(Value weights, addWeights(op, nullptr));
    op->setOperand(1, weights);
    Value result = op->getResult(0);
    if (state.getNodeConfig(result).accPrecision ==
        QuantScheme::AccPrecision::Full)
      return result;

    for (OpOperand &operand : op->getOpOperands())
      operand.set(castPlain(toFloat(operand.get()), builder.getF16Type(),
                            getNodeName(op) + ".to_f16"));
    setResult(op, builder.getF16Type());
    builder.setInsertionPointAfter(op);
    return castPlain(result, builder.getF32Type(), getNodeName(op) + ".to_f32");
  }

  QuantizeState &state;
  OpBuilder &builder;
  const CalibratorRegistry &calibrators;
};

} // namespace

static FailureOr<SmallVector<Wire>> visitNode(Operation *node,
                                              ArrayRef<Wire> inputs,
                                              QuantizeState &state,
                                              RewriterBase &rewriter) {
  Expected<Value> value = NodeRewriter(state, rewriter).rewrite(node, inputs);
  if (!value)
    return report(node->getLoc(),
                  inContext(describeNode(node), value.takeError()));
  SmallVector<Wire> wires;
  for (Value result : node->getResults())
    wires.push_back({result, *value ? *value : result});
  return wires;
}

static LogicalResult rewriteNetwork(QuantizeState &state) {
  Block &body = state.getNetwork().front();
  SmallVector<Wire> inputs;
  for (Value argument : body.getArguments())
    inputs.push_back({argument, argument});
  FailureOr<SmallVector<Wire>> outputs =
      traverseNetwork<Wire>(body, inputs, state, visitNode);
  if (failed(outputs))
    return failure();

  Operation *terminator = body.getTerminator();
  OpBuilder builder(terminator);
  for (auto [operand, wire] :
       llvm::zip_equal(terminator->getOpOperands(), *outputs)) {
    Expected<Value> value = NodeRewriter(state, builder).rewriteOutput(wire);
    if (!value)
      return report(terminator->getLoc(), value.takeError());
    operand.set(*value);
  }
  eraseDeadNodes(body);
  return success();
}

/// One remark for each reason.
static void reportFloatNodes(const QuantizeState &state) {
  llvm::MapVector<StringRef, SmallVector<Operation *>> byReason;
  for (auto [node, reason] : state.getFloatNodes())
    byReason[reason].push_back(node);
  for (const auto &[reason, nodes] : byReason) {
    auto names = llvm::map_to_vector(nodes, [](Operation *node) {
      StringRef name = getNodeName(node);
      return name.empty() ? node->getName().getStringRef() : name;
    });
    emitRemark(nodes.front()->getLoc())
        << formatNames(names, 3) << (names.size() == 1 ? " stays" : " stay")
        << " in float: " << reason;
  }
}

static Error prepare(QuantizeState &state) {
  if (state.getStage() == Stage::Float)
    return makeError("the network has no statistics; run --calibrate first");
  state.removeObservers();
  placeNodes(state);
  equalizeChannels(state);
  return formScaleGroups(state);
}

LogicalResult quantopt::quantize(QuantizeState &state) {
  if (state.getStage() == Stage::Quantized)
    return success();
  // Saved statistics take the place of --calibrate.
  if (state.getStage() == Stage::Configured &&
      !state.getConfig().loadPaths.empty() && failed(calibrate(state)))
    return failure();
  if (failed(report(state.getModule().getLoc(), prepare(state))))
    return failure();
  reportFloatNodes(state);
  if (failed(rewriteNetwork(state)))
    return failure();
  assignNodeNames(state.getNetwork());
  state.clearPlacements();
  state.setStage(Stage::Quantized);
  return success();
}
