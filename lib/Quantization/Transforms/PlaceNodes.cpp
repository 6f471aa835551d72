//===- PlaceNodes.cpp - Decides which nodes are quantized -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Weighted ops are why a network is quantized. Any other op gains only if that
// spares it casts, so it is quantized only between quantized neighbours. That
// keeps heads and tails, such as box decoding, in float, where they are exact.
// A target without floats has no such choice.

#include "Analysis/Obstacles.h"
#include "Analysis/Reach.h"
#include "Analysis/Roles.h"
#include "Transforms/Rules.h"
#include "Transforms/Transforms.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Dialect/Net/IR/PlanAttrs.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include "quantopt/Dialect/Net/IR/Traversal.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using Kind = Placement::Kind;

static bool makesFloats(Operation *node) {
  if (isOpaque(node))
    return node->hasAttr(kFloatReasonAttr) || isF32Tensor(node->getResult(0));
  // A model may bring quantized nodes along.
  if (auto weighted = dyn_cast<WeightedOpInterface>(node);
      weighted && isQuantized(weighted.getInput().getType()))
    return false;
  return isNode(node) && llvm::any_of(node->getResultTypes(), [](Type type) {
           return isa<FloatType>(getElementTypeOrSelf(type));
         });
}

/// A quantized gate is no reason to round the far larger tensor that it scales.
static bool readsIntegers(Operation *node, ArrayRef<bool> inputs) {
  auto countOnes = [](Value value) {
    return llvm::count(getTensorType(value).getShape(), 1);
  };
  for (auto [operand, isQuantized] :
       llvm::zip_equal(node->getOperands(), inputs))
    if (isQuantized &&
        !(isa<MulOp>(node) &&
          countOnes(operand) > countOnes(node->getResult(0)) + 1))
      return true;
  return false;
}

namespace {
class Placer {
public:
  Placer(QuantizeState &state, RuledNodes ruled)
      : state(state), target(state.getTarget()), ruled(std::move(ruled)),
        unobserved(findUnobserved(state)) {}

  Error run() {
    survey(state.getBody());
    for (Operation *node : getAllOps(state.getBody()))
      if (std::string lack = findGivenConflict(node, target); !lack.empty())
        refusals += "\n  " + describeNode(node) + ": " + lack;
    std::ignore =
        placeNet(state, SmallVector<bool>(state.getBody().getNumArguments()));
    if (!state.getConfig().isStrict)
      return Error::success();
    if (refusals.empty())
      return checkStaticShapes();
    return makeError("{0}: 'strict' is set, but these nodes would stay in "
                     "float; change them, or add them to 'float_node_list':{1}",
                     state.getConfig().locate("strict"), refusals);
  }

private:
  /// The chips without floats are compiled for one shape of each tensor.
  Error checkStaticShapes() const {
    if (target.hasFloats)
      return Error::success();
    auto refuseOpen = [&](const Twine &what, ShapeRef shape, StringRef remedy) {
      return makeError("{0}: 'strict' is set, but {1} has the open shape {2}, "
                       "which target '{3}' cannot run; {4}",
                       state.getConfig().locate("strict"), what.str(),
                       formatShape(shape), target.name, remedy);
    };
    for (const InputSpec &input : getInputSpecs(state.getNetwork()))
      if (!isStatic(input.shape))
        return refuseOpen("input '" + input.name + "'", input.shape,
                          "fix it with 'input_shapes'");
    for (Operation *node : getAllOps(state.getBody()))
      if (state.getPlacement(node).kind == Kind::Quantized &&
          !getTensorType(node->getResult(0)).hasStaticShape())
        return refuseOpen(describeNode(node),
                          getTensorType(node->getResult(0)).getShape(),
                          "cut it off with 'outputs'");
    return Error::success();
  }

  bool computesInFloat(Operation *node) const {
    return makesFloats(node) && !(target.isIntegerOnly && castsIntegers(node));
  }

  bool isDemanded(Value value) const {
    return target.isIntegerOnly || demanded.contains(value);
  }

  std::optional<Obstacle> findObstacle(Operation *node,
                                       bool isInTable = false) const {
    std::optional<Obstacle> obstacle =
        quantopt::findObstacle(node, state, isInTable);
    if (obstacle && unobserved.contains(node) && !isa<CompositeOp>(node) &&
        !state.getNodeConfig(node->getResult(0)).staysFloat &&
        !state.getConfig().node.keepsFloatTensors())
      return Obstacle{"calibration stops at an op before it"};
    auto rule = ruled.find(node);
    return obstacle || rule == ruled.end() ? obstacle : rule->second;
  }

  void findChains(Block &body) {
    auto getUse = [&](Operation *op) {
      if (!computesInFloat(op) || op->getNumResults() != 1)
        return TableUse::Never;
      TableUse use = getTableUse(
          op, state.getNodeConfig(op->getResult(0)).leakyReluUsesTable);
      return use == TableUse::Never || findObstacle(op, /*isInTable=*/true)
                 ? TableUse::Never
                 : use;
    };
    for (TableChain &chain : findTableChains(
             body, getUse, [](Value value) { return !isConstant(value); })) {
      for (Operation *op : chain.ops)
        chainOf[op] = chains.size();
      chains.push_back(std::move(chain));
    }
  }

  /// Finds the obstacles, and spreads the demand for integers backwards.
  void survey(Block &body) {
    if (target.hasTables)
      findChains(body);
    for (Operation &node : llvm::reverse(body)) {
      if (chainOf.contains(&node)) {
        if (const TableChain &chain = chains[chainOf[&node]];
            isDemanded(chain.getResult()))
          demanded.insert(getOrigin(chain.source));
      } else if (isa<QuantizeOp>(node)) {
        demanded.insert(getOrigin(node.getOperand(0)));
      } else if (computesInFloat(&node) || isa<NestingOpInterface>(node)) {
        surveyNode(&node);
      }
    }
  }

  void surveyNode(Operation *node) {
    if (std::optional<Obstacle> obstacle = findObstacle(node)) {
      obstacles[node] = std::move(*obstacle);
      return;
    }
    for (Block *nested : getNestedNets(node))
      survey(*nested);
    auto op = dyn_cast<QuantizableOpInterface>(node);
    if (!op)
      return;
    bool wantsIntegers =
        isa<WeightedOpInterface>(node)
            ? !state.getNodeConfig(node->getResult(0)).keepsFloatTensors()
            : isDemanded(node->getResult(0));
    for (auto [index, operand] : llvm::enumerate(node->getOperands()))
      if (wantsIntegers && op.getOperandRole(index) != OperandRole::Parameter)
        demanded.insert(getOrigin(operand));
  }

  /// Places the nodes of one net. The flag on each edge tells whether its value
  /// is quantized.
  SmallVector<bool> placeNet(QuantizeState &scope, ArrayRef<bool> arguments) {
    return *traverseNetwork<bool>(
        scope.getBody(), arguments, scope,
        [&](Operation *node, ArrayRef<bool> inputs, QuantizeState &,
            RewriterBase &) -> FailureOr<SmallVector<bool>> {
          if (auto obstacle = obstacles.find(node); obstacle != obstacles.end())
            refuse(node, obstacle->second);
          else if (auto holder = dyn_cast<NestingOpInterface>(node))
            return placeNested(holder, inputs, scope);
          else if (chainOf.contains(node))
            placeInChain(node, llvm::is_contained(inputs, true));
          else if (computesInFloat(node))
            place(node, readsIntegers(node, inputs));
          return SmallVector<bool>{
              state.getPlacement(node).hasQuantizedResult ||
              isa<DequantizeOp>(node)};
        });
  }

  SmallVector<bool> placeNested(NestingOpInterface holder,
                                ArrayRef<bool> inputs, QuantizeState &scope) {
    state.setPlacement(holder, {Kind::Nested});
    SmallVector<bool> outputs;
    for (Block *nested : getNestedNets(holder)) {
      size_t numPassed = holder.getPassedOperands().size();
      SmallVector<bool> arguments(nested->getNumArguments() - numPassed);
      llvm::append_range(arguments, inputs.take_back(numPassed));
      QuantizeState child = scope.enterNetScope(*nested);
      outputs = placeNet(child, arguments);
    }
    return holder.runsBodyOnce() ? outputs : SmallVector<bool>();
  }

  void refuse(Operation *node, const Obstacle &obstacle) {
    if (obstacle.sparesWeights)
      state.setPlacement(node, {Kind::WeightOnly});
    state.keepInFloat(node, obstacle.reason +
                                (obstacle.sparesWeights
                                     ? ", so only the weights are quantized"
                                     : ""));
    if (!obstacle.isByChoice)
      refusals += "\n  " + describeNode(node) + ": " + obstacle.reason;
  }

  /// Returns why an op without weights would gain nothing on integers, or an
  /// empty string if it would gain.
  StringRef findNoGain(Value result, bool hasQuantizedInput,
                       bool isLossless) const {
    if (target.isIntegerOnly)
      return "";
    if (!isDemanded(result) && !(isLossless && hasQuantizedInput))
      return "no quantized node reads the result";
    return hasQuantizedInput ? "" : "no input is quantized";
  }

  bool propagates(Value result) const {
    return state.getNodeConfig(result).propagation ==
           QuantScheme::Propagation::Propagate;
  }

  /// The first op of a table chain decides for all its ops.
  void placeInChain(Operation *node, bool hasQuantizedInput) {
    const TableChain &chain = chains[chainOf[node]];
    if (node != chain.ops.front())
      return;
    StringRef reason =
        findNoGain(chain.getResult(), hasQuantizedInput, /*isLossless=*/false);
    for (Operation *op : chain.ops) {
      if (reason.empty())
        state.setPlacement(
            op, {Kind::InTable,
                 op == chain.ops.back() && propagates(chain.getResult()),
                 numTables});
      else
        state.keepInFloat(op, reason);
    }
    numTables += reason.empty();
  }

  bool returnsFloats(Operation *node, const NodeConfig &config) const {
    Target::FloatResult rule =
        target.find(node->getName().getStringRef())->floatResult;
    if (rule == Target::FloatResult::Always)
      return true;
    if (demanded.contains(node->getResult(0)))
      return false;
    // A result with its own `output` scheme is quantized from floats.
    if (config.output)
      return config.output != NodeConfig::Output::Layer &&
             (!target.isIntegerOnly || state.isResult(node->getResult(0)));
    return rule == Target::FloatResult::Allowed && !target.isIntegerOnly;
  }

  /// Returns the index of the residual, if `node` is a sum that the target
  /// fuses into the weighted op before it.
  std::optional<unsigned> findResidual(Operation *node) const {
    auto sum = dyn_cast<BinaryOpInterface>(node);
    if (!target.fusesResidualAdd || !sum ||
        sum.getBinaryKind() != BinaryKind::Add ||
        node->getOperand(0).getType() != node->getOperand(1).getType())
      return std::nullopt;
    for (unsigned side : {0, 1}) {
      auto producer =
          node->getOperand(side).getDefiningOp<WeightedOpInterface>();
      if (producer && producer->hasOneUse() &&
          state.getPlacement(producer).kind == Kind::Quantized &&
          !isConstant(node->getOperand(1 - side)))
        return 1 - side;
    }
    return std::nullopt;
  }

  /// Places a layer that reads and returns floats.
  void placeOnFloats(Operation *node, const NodeConfig &config) {
    StringRef obstacle = findDynamicObstacle(node, state);
    if (config.weightOnly || obstacle.empty())
      return state.setPlacement(
          node, {config.weightOnly ? Kind::WeightOnly : Kind::Dynamic});
    refuse(node, {obstacle.str(), /*isByChoice=*/config.isDynamic,
                  /*sparesWeights=*/true});
  }

  void place(Operation *node, bool hasQuantizedInput) {
    Value result = node->getResult(0);
    const NodeConfig &config = state.getNodeConfig(result);
    if (isa<RecurrentOp>(node))
      return placeOnFloats(node, config);
    if (isa<WeightedOpInterface>(node)) {
      if (config.keepsFloatTensors())
        return placeOnFloats(node, config);
      return state.setPlacement(
          node, {Kind::Quantized,
                 config.outputInt32 ||
                     (propagates(result) && !returnsFloats(node, config))});
    }
    if (isEmbedding(node) && !target.isIntegerOnly)
      return state.setPlacement(node, {Kind::WeightOnly});
    if (std::optional<unsigned> residual = findResidual(node))
      return state.setPlacement(node, {Kind::ResidualAdd, false, *residual});
    // Moving quantized elements loses nothing, so it needs no quantized reader.
    bool isLossless = onlyMovesElements(node);
    if (StringRef reason = findNoGain(result, hasQuantizedInput, isLossless);
        !reason.empty())
      return state.keepInFloat(node, reason);
    state.setPlacement(node, {Kind::Quantized, propagates(result)});
  }

  QuantizeState &state;
  const Target &target;
  RuledNodes ruled;
  NodeSet unobserved;
  DenseMap<Operation *, Obstacle> obstacles;
  /// Some reader would like to have each of these values quantized.
  DenseSet<Value> demanded;
  std::vector<TableChain> chains;
  DenseMap<Operation *, size_t> chainOf;
  size_t numTables = 0;
  /// This text has a line for each node that `strict` refuses.
  std::string refusals;
};
} // namespace

std::string quantopt::explainPlacement(Operation *node,
                                       const QuantizeState &state) {
  switch (state.getPlacement(node).kind) {
  case Kind::Float:
    if (auto reason = node->getAttrOfType<StringAttr>(kFloatReasonAttr))
      return "in float: " + reason.str();
    return isAdapter(node) ? "in float: it rescales channels for its readers"
                           : "as it is: it makes no floats to quantize";
  case Kind::WeightOnly:
    if (isEmbedding(node))
      return "with quantized weights: it is an embedding";
    if (auto reason = node->getAttrOfType<StringAttr>(kFloatReasonAttr))
      return "in float: " + reason.str();
    return state.getNodeConfig(node->getResult(0)).weightOnly &&
                   !node->hasAttr(kPrecisionAttr)
               ? "with quantized weights: 'weight_only' is set"
               : "with quantized weights: the plan says so";
  case Kind::Quantized:
    if (isa<WeightedOpInterface>(node))
      return "on integers: it sums products";
    return state.getTarget().isIntegerOnly
               ? "on integers: the target has no floats"
               : "on integers: that spares it casts";
  case Kind::Dynamic:
    if (state.getNodeConfig(node->getResult(0)).hasDynamicBlocks() &&
        isa<WeightedOpInterface>(node))
      return "on integers: it takes its scales at run time, for each row apart";
    return "on integers: it takes its scale at run time";
  case Kind::InTable:
    return "in a table: it is a function of one tensor";
  case Kind::ResidualAdd:
    return "in float, with a rounded residual: the target fuses it";
  case Kind::Nested:
    return "node by node: it holds nets";
  }
  llvm_unreachable("unknown placement");
}

Error quantopt::placeNodes(QuantizeState &state) {
  state.clearPlan();
  QO_ASSIGN(RuledNodes ruled, findRuledNodes(state));
  QO_TRY(Placer(state, std::move(ruled)).run());
  for (Operation *node : getAllOps(state.getBody())) {
    bool isFloat = node->hasAttr(kFloatReasonAttr);
    if (isFloat || state.getPlacement(node).kind != Kind::Float)
      PassLog::add(isFloat ? "float-nodes" : "quantized-nodes", node->getLoc(),
                   [&] {
                     return describeNode(node) + " runs " +
                            explainPlacement(node, state);
                   });
  }
  return Error::success();
}

Error quantopt::placeQuietly(QuantizeState &state) {
  return PassLog::Recording().record([&] {
    PassLog unheard("place-nodes", state.getModule().getLoc());
    return placeNodes(state);
  });
}
