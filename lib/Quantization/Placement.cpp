//===- Placement.cpp - Which nodes are quantized --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Phases.h"
#include "mlir/IR/TypeUtilities.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/Traversal.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using Kind = Placement::Kind;

// Weighted ops are why a network is quantized. Any other op gains only if that
// spares it casts, so it is quantized only between quantized neighbours. That
// keeps heads and tails, such as box decoding, in float, where they are exact.

/// The operands that would be quantized along with `node`.
static SmallVector<Value, 2> getDataOperands(QuantizableOpInterface node) {
  SmallVector<Value, 2> operands;
  for (auto [index, operand] : llvm::enumerate(node->getOperands()))
    if (node.getOperandRole(index) != OperandRole::Parameter)
      operands.push_back(operand);
  return operands;
}

static std::string findWeightedObstacle(WeightedOpInterface op,
                                        const NodeConfig &config) {
  if (config.weightOnly && !isConstant(op.getWeights()))
    return "'weight_only' is set, and there are no constant weights";
  if (!config.weightOnly && op.getBias() && !isConstant(op.getBias()))
    return "the bias is not a constant";
  if (isConstant(op.getWeights()) &&
      op.getWeights().getType().getNumElements() == 0)
    return "the weights are empty";
  return "";
}

/// Why `node` cannot be quantized whatever its neighbours do; empty if it can.
static std::string findObstacle(Operation *node, const QuantizeState &state) {
  if (!isa<NodeOpInterface>(node))
    return "the op is from another dialect";
  Value result = node->getResult(0);
  const NodeConfig &config = state.getNodeConfig(result);
  if (config.staysFloat)
    return "the configuration says so";
  if (!isF32Tensor(result))
    return "only f32 is quantized; export the model in f32";

  auto quantizable = dyn_cast<QuantizableOpInterface>(node);
  const Target::OpSupport *support =
      state.getTarget().find(node->getName().getStringRef());
  if (!quantizable || !support ||
      (support->needsSharedScale &&
       quantizable.getScaleRule() != ScaleRule::Shared))
    return llvm::formatv("target '{0}' has no integer kernel for {1}",
                         state.getTarget().name,
                         node->getName().getStringRef());
  if (auto weighted = dyn_cast<WeightedOpInterface>(node))
    return findWeightedObstacle(weighted, config);
  if (config.weightOnly)
    return "'weight_only' is set, and there are no weights";
  for (Value operand : getDataOperands(quantizable))
    if (isConstant(operand) && !getSplat(operand))
      return "a constant operand would lose precision";
  return "";
}

static bool computesInFloat(Operation *node) {
  return !isa<ConstantOp>(node) &&
         llvm::any_of(node->getResultTypes(), [](Type type) {
           return isa<FloatType>(getElementTypeOrSelf(type));
         });
}

namespace {

class Placer {
public:
  explicit Placer(QuantizeState &state) : state(state) {}

  void run() {
    Block &body = state.getNetwork().front();
    for (Operation &node : llvm::reverse(body.without_terminator()))
      if (computesInFloat(&node))
        spreadDemand(&node);

    // Each edge tells whether its value is quantized.
    std::ignore = traverseNetwork<bool>(
        body, SmallVector<bool>(body.getNumArguments()), state,
        [&](Operation *node, ArrayRef<bool> inputs, QuantizeState &,
            RewriterBase &) -> FailureOr<SmallVector<bool>> {
          if (computesInFloat(node))
            place(node, llvm::is_contained(inputs, true));
          return SmallVector<bool>{state.getPlacement(node).hasQuantizedResult};
        });
  }

private:
  void spreadDemand(Operation *node) {
    std::string obstacle = findObstacle(node, state);
    if (!obstacle.empty()) {
      obstacles[node] = std::move(obstacle);
      return;
    }
    bool wantsIntegers =
        isa<WeightedOpInterface>(node)
            ? !state.getNodeConfig(node->getResult(0)).weightOnly
            : demanded.contains(node->getResult(0));
    if (wantsIntegers)
      demanded.insert_range(
          getDataOperands(cast<QuantizableOpInterface>(node)));
  }

  /// For a weighted op whose result no quantized node reads.
  bool prefersFloatResult(Operation *node, const NodeConfig &config) const {
    // A result that is to be quantized in its own way starts from floats.
    if (config.output)
      return config.output != NodeConfig::Output::Layer;
    return state.getTarget()
        .find(node->getName().getStringRef())
        ->hasFloatResult;
  }

  void place(Operation *node, bool hasQuantizedInput) {
    if (auto obstacle = obstacles.find(node); obstacle != obstacles.end())
      return state.keepInFloat(node, obstacle->second);
    Value result = node->getResult(0);
    const NodeConfig &config = state.getNodeConfig(result);
    bool isDemanded = demanded.contains(result);
    bool propagates = config.propagation == QuantScheme::Propagation::Propagate;

    if (isa<WeightedOpInterface>(node)) {
      if (config.weightOnly)
        return state.setPlacement(node, {Kind::WeightOnly});
      bool returnsFloats = !isDemanded && prefersFloatResult(node, config);
      return state.setPlacement(
          node, {Kind::Quantized,
                 config.outputInt32 || (propagates && !returnsFloats)});
    }

    // Moving quantized elements loses nothing, so it need not be asked for.
    bool isLossless =
        cast<QuantizableOpInterface>(node).getScaleRule() == ScaleRule::Shared;
    if (!isDemanded && !(isLossless && hasQuantizedInput))
      return state.keepInFloat(node, "no quantized node reads the result");
    if (!hasQuantizedInput)
      return state.keepInFloat(node, "no input is quantized");
    state.setPlacement(node, {Kind::Quantized, propagates});
  }

  QuantizeState &state;
  DenseMap<Operation *, std::string> obstacles;
  /// The values that some reader would like to have quantized.
  DenseSet<Value> demanded;
};

} // namespace

void quantopt::placeNodes(QuantizeState &state) {
  state.clearPlacements();
  Placer(state).run();
}
