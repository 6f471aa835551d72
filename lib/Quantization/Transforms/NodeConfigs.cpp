//===- NodeConfigs.cpp - Matching overrides to nodes ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Describing.h"
#include "Analysis/Reach.h"
#include "Targets/TargetRules.h"
#include "Transforms/Rules.h"
#include "Transforms/Transforms.h"
#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/Traversal.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Support/GlobIndex.h"
#include "quantopt/Support/Names.h"

using namespace mlir;
using namespace quantopt;

/// Returns the name of `value`, and the names of the nodes fused into its node.
static SmallVector<std::string, 2> getNames(Value value) {
  SmallVector<std::string, 2> names{net::getTensorName(value)};
  if (Operation *node = value.getDefiningOp())
    for (StringRef fused : net::getFusedNames(node))
      names.push_back(net::getScope(node) + fused.str());
  return names;
}

/// Makes "net.max_pool", "max_pool" and ONNX's "MaxPool" equal.
static std::string simplifyKind(StringRef kind) {
  static constexpr std::pair<StringRef, StringRef> kOnnxNames[] = {
      {"clip", "clamp"}, {"gemm", "matmul"}, {"relu", "clamp"}};
  kind.consume_front("net.");
  std::string plain = kind.lower();
  llvm::erase(plain, '_');
  for (auto [onnx, ours] : kOnnxNames)
    if (plain == onnx)
      return ours.str();
  return plain;
}

static bool isGlob(StringRef pattern) {
  return pattern.find_first_of("*?[") != StringRef::npos;
}

static SmallVector<StringRef> listPatterns(const QuantConfig &config) {
  auto patterns = llvm::to_vector_of<StringRef>(config.floatNodes);
  for (const Overrides *overrides :
       {&config.customConfigs, &config.layerOverrides})
    llvm::append_range(patterns, llvm::make_first_range(*overrides));
  return patterns;
}

namespace {

/// Finds what a pattern selects.
class NodeSelector {
public:
  /// An override of a later specificity beats one of an earlier specificity.
  enum class Specificity : uint8_t { Kind, Glob, Scope, Name };

  struct Selection {
    Specificity specificity;
    SmallVector<Value> values;
  };

  /// `patterns` must hold every glob that `select` will be called with.
  NodeSelector(func::FuncOp network, ArrayRef<StringRef> patterns)
      : values(net::getNamedValues(network)) {
    // The arguments of a loop's body have no place for a configuration.
    llvm::erase_if(values, [&](Value value) {
      return isa<BlockArgument>(value) &&
             value.getParentBlock() != &network.front();
    });
    std::vector<StringRef> names;
    for (Value value : values) {
      for (const std::string &name : getNames(value)) {
        auto &entry = *byName.try_emplace(name).first;
        entry.second.push_back(value);
        names.push_back(entry.first());
        owners.push_back(value);
      }
      for (Operation *holder = value.getParentBlock()->getParentOp();
           holder != network; holder = holder->getParentOp())
        byScope[net::getScope(holder) + net::getNodeName(holder).str()]
            .push_back(value);
    }
    globs.emplace(std::move(names), llvm::filter_to_vector(patterns, isGlob));
  }

  Expected<Selection> select(StringRef pattern) const {
    if (auto scope = byScope.find(pattern); scope != byScope.end())
      return Selection{Specificity::Scope, scope->second};
    if (auto named = byName.find(pattern); named != byName.end())
      return Selection{Specificity::Name, named->second};

    Selection selection{Specificity::Kind};
    if (isGlob(pattern)) {
      QO_ASSIGN(std::vector<size_t> matches, globs->match(pattern));
      selection.specificity = Specificity::Glob;
      for (size_t index : matches)
        if (selection.values.empty() ||
            selection.values.back() != owners[index])
          selection.values.push_back(owners[index]);
    } else {
      std::string kind = simplifyKind(pattern);
      selection.values = llvm::filter_to_vector(values, [&](Value value) {
        Operation *node = value.getDefiningOp();
        return node && (simplifyKind(node->getName().getStringRef()) == kind ||
                        simplifyKind(net::getKindName(node)) == kind ||
                        simplifyKind(getFamiliarName(node)) == kind);
      });
    }
    if (selection.values.empty())
      return makeError(
          "'{0}' matches no node{1}", pattern,
          suggestNearest(pattern, llvm::to_vector(byName.keys()), 3));
    return selection;
  }

private:
  SmallVector<Value> values;
  llvm::StringMap<SmallVector<Value>> byName, byScope;
  std::optional<GlobIndex> globs;
  /// This list holds the value of each name in `globs`.
  SmallVector<Value> owners;
};

struct Match {
  NodeSelector::Specificity specificity;
  StringRef pattern;
  const Override *entry;
};

} // namespace

using Matches = DenseMap<Value, SmallVector<Match, 1>>;

static Expected<Matches> matchOverrides(const QuantConfig &config,
                                        const NodeSelector &selector) {
  Matches matches;
  for (const Overrides *overrides :
       {&config.customConfigs, &config.layerOverrides})
    for (const auto &[pattern, entry] : *overrides) {
      QO_ASSIGN(auto selection,
                inContext(entry.origin, selector.select(pattern)));
      for (Value value : selection.values) {
        // The matches are sorted, so that their order in the file does not
        // matter.
        auto rank = [](const Match &match) {
          return std::pair(match.specificity, match.pattern.size());
        };
        Match match{selection.specificity, pattern, &entry};
        SmallVector<Match, 1> &list = matches[value];
        list.insert(std::ranges::upper_bound(list, rank(match), {}, rank),
                    match);
      }
    }
  return matches;
}

static bool differsOnlyInRanges(NodeConfig a, const NodeConfig &b) {
  a.calibration = b.calibration;
  a.activations.scaleMin = b.activations.scaleMin;
  a.activations.scaleMin16 = b.activations.scaleMin16;
  return a == b;
}

/// Whether the overrides ask for a zero point themselves.
static bool asksForZeroPoint(ArrayRef<Match> matches, NodeConfig node) {
  node.activations.mode = QuantScheme::Mode::Symmetric;
  for (const Match &match : matches)
    cantFail(applyOverride(*match.entry, node));
  return node.activations.mode == QuantScheme::Mode::Affine;
}

static Expected<NodeConfig> resolve(Value value, ArrayRef<Match> matches,
                                    NodeConfig node) {
  for (const Match &match : matches) {
    NodeConfig before = node;
    QO_TRY(applyOverride(*match.entry, node));
    if (isa<BlockArgument>(value) &&
        match.specificity == NodeSelector::Specificity::Name &&
        !differsOnlyInRanges(node, before))
      return makeError(
          "{0}: '{1}' is an input, which takes only keys that choose its "
          "range; set the others on the nodes that read it",
          match.entry->origin, match.pattern);
    if (!node.outputInt32 || value.getDefiningOp<net::WeightedOpInterface>())
      continue;
    if (match.specificity == NodeSelector::Specificity::Name ||
        match.specificity == NodeSelector::Specificity::Kind)
      return makeError(
          "{0}: 'output_int32' needs a convolution or a matmul, but "
          "'{1}' is neither",
          match.entry->origin, net::getTensorName(value));
    node.outputInt32 = false;
  }
  if (!matches.empty())
    QO_TRY(checkNodeConfig(
        node, [&](StringRef) { return matches.back().entry->origin; }));
  return node;
}

Expected<llvm::StringSet<>>
quantopt::findOverriddenNames(const QuantizeState &state) {
  NodeSelector selector(state.getNetwork(), listPatterns(state.getConfig()));
  QO_ASSIGN(Matches matches, matchOverrides(state.getConfig(), selector));
  llvm::StringSet<> names;
  for (Value value : net::getNamedValues(state.getNetwork()))
    if (matches.contains(value) || state.hasOverrides(value))
      names.insert(net::getTensorName(value));
  return names;
}

Expected<SmallVector<SmallVector<Value>>>
quantopt::selectValues(const QuantizeState &state,
                       ArrayRef<std::string> patterns) {
  SmallVector<SmallVector<Value>> selected;
  if (patterns.empty())
    return selected;
  NodeSelector selector(state.getNetwork(),
                        llvm::to_vector_of<StringRef>(patterns));
  for (const std::string &pattern : patterns) {
    QO_ASSIGN(auto selection, selector.select(pattern));
    selected.push_back(std::move(selection.values));
  }
  return selected;
}

NodeConfig quantopt::withoutStatistics(NodeConfig config) {
  config.weightOnly = !config.isDynamic;
  config.outputInt32 = false;
  config.output.reset();
  config.accPrecision = QuantScheme::AccPrecision::Full;
  return config;
}

Error quantopt::attachNodeConfigs(QuantizeState &state) {
  const QuantConfig &config = state.getConfig();
  func::FuncOp network = state.getNetwork();
  NodeSelector selector(network, listPatterns(config));
  QO_ASSIGN(Matches matches, matchOverrides(config, selector));
  DenseSet<Value> floatValues;
  for (const std::string &pattern : config.floatNodes) {
    QO_ASSIGN(auto selection, inContext(config.locate("float_node_list") +
                                            ": 'float_node_list'",
                                        selector.select(pattern)));
    if (selection.specificity == NodeSelector::Specificity::Name &&
        isa<BlockArgument>(selection.values.front()))
      return makeError(
          "{0}: 'float_node_list': '{1}' is an input; list the nodes "
          "that read it",
          config.locate("float_node_list"), pattern);
    floatValues.insert_range(selection.values);
  }

  const CalibratorRegistry &calibrators =
      Host::get(*network.getContext()).calibrators;
  QO_TRY(inContext(
      config.locate("calibrator"),
      calibrators.checkKnown(config.node.calibration.getCalibratorName())));
  NodeSet unobserved = findUnobserved(state);
  auto attach = [&](Value value) -> Error {
    SmallVector<Match, 1> own = matches.lookup(value);
    QO_ASSIGN(NodeConfig node, resolve(value, own, config.node));
    node.staysFloat |= floatValues.contains(value);
    if (!own.empty() && !asksForZeroPoint(own, config.node))
      dropZeroPointIfLacking(state.getTarget(), node);
    if (!own.empty())
      QO_TRY(inContext(
          own.back().entry->origin,
          calibrators.checkKnown(node.calibration.getCalibratorName())));
    state.setNodeConfig(value, unobserved.contains(value.getDefiningOp())
                                   ? withoutStatistics(node)
                                   : node);
    return Error::success();
  };
  for (Value input : network.getArguments())
    QO_TRY(attach(input));
  QO_TRY(tryEachNode(
      network.front(), [&](Operation *node, RewriterBase &) -> Error {
        if (net::isNode(node) && !isa<net::NestingOpInterface>(node))
          QO_TRY(attach(node->getResult(0)));
        return Error::success();
      }));
  return widenStates(state);
}
