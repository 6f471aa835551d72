//===- UnusedKeys.cpp - Warns of keys that nothing uses -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The definition of each key lists its needs. This file tests them.

#include "Analysis/Obstacles.h"
#include "Analysis/Roles.h"
#include "Config/ConfigKeys.h"
#include "State/OwnSamples.h"
#include "State/SampleSets.h"
#include "Targets/TargetRules.h"
#include "Transforms/Transforms.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include <deque>
#include <set>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using Kind = Placement::Kind;

namespace {

/// Describes a node that is about to be quantized.
struct Site {
  Operation *op;
  Kind kind;
  const NodeConfig &config;
  const Target &target;

  bool roundsActivations() const {
    return kind == Kind::Quantized || kind == Kind::InTable ||
           kind == Kind::ResidualAdd || config.output;
  }
  bool isLayer() const {
    return isa<WeightedOpInterface, RecurrentOp>(op) &&
           isConstant(op->getOperand(1));
  }
  bool roundsWeights() const {
    return (isLayer() || isEmbedding(op)) && kind != Kind::Float;
  }
  /// Whether some configuration could quantize the node.
  bool isQuantizable() const {
    return kind != Kind::Float ||
           (isa<QuantizableOpInterface>(op) && isF32Tensor(op->getResult(0)) &&
            llvm::none_of(op->getOperandTypes(), isQuantized));
  }
  bool calibratesBy(StringRef prefix) const {
    return StringRef(config.calibration.getCalibratorName())
        .starts_with(prefix);
  }
};

/// Tells whether a node meets one need of a key.
struct NodeNeed {
  Need need;
  bool (*isMet)(const Site &);
  /// A warning gives this reason if no node meets the need.
  StringRef lack;
};

} // namespace

static constexpr StringRef kNothingLeft =
    "the model has no layer left to quantize; start from its float form";

static constexpr NodeNeed kNodeNeeds[] = {
    {Need::Weights,
     [](const Site &site) {
       return site.roundsWeights() || (site.isQuantizable() && site.isLayer() &&
                                       !site.config.staysFloat);
     },
     "no weights are quantized"},
    {Need::Activations,
     [](const Site &site) {
       return site.roundsActivations() || site.kind == Kind::Dynamic ||
              (site.isQuantizable() && !site.config.weightOnly &&
               !site.config.staysFloat);
     },
     "no activation is quantized"},
    {Need::StaticActivations,
     [](const Site &site) {
       return site.roundsActivations() ||
              (site.kind != Kind::Dynamic && !site.config.isDynamic);
     },
     "activations take their scales at run time"},
    {Need::StaticOrBlocks,
     [](const Site &site) {
       return site.roundsActivations() || !site.config.isDynamic ||
              site.config.hasDynamicBlocks();
     },
     "activations take their scales at run time"},
    {Need::NoDynamicBlocks,
     [](const Site &site) { return !site.config.hasDynamicBlocks(); },
     "blocks with dynamic activations have one layout"},
    {Need::DynamicBlocks,
     [](const Site &site) { return site.config.hasDynamicBlocks(); },
     "no layer has blocks with dynamic activations"},
    {Need::FourBitBlocks,
     [](const Site &site) {
       return site.config.hasDynamicBlocks() && site.config.weights.bits == 4;
     },
     "no layer has 4-bit blocks with dynamic activations"},
    {Need::NoFormats,
     [](const Site &site) { return !site.target.hasOnlyFormats(); },
     "'weights.format' decides that on this target"},
    {Need::Costs, [](const Site &site) { return !site.target.costs.empty(); },
     "the target has no costs"},
    {Need::Blocks,
     [](const Site &site) {
       return site.config.weights.level == QuantScheme::Level::Block;
     },
     "'weights.level' is not 'block'"},
    {Need::AffineKernels,
     [](const Site &site) {
       return site.config.weightOnly || site.target.multipliesAffineWeights ||
              site.config.weights.mode == QuantScheme::Mode::Symmetric;
     },
     "the target runs only symmetric weights on integers"},
    {Need::WideWeights,
     [](const Site &site) { return site.config.weights.bits == 16; },
     "no weights have 16 bits"},
    {Need::WideActivations,
     [](const Site &site) {
       return site.config.activations.bits == 16 || site.target.isIntegerOnly;
     },
     "no activation has 16 bits"},
    {Need::LowBitWeights,
     [](const Site &site) { return site.config.weights.bits <= 4; },
     "no weights have 4 bits or fewer"},
    {Need::HalfSums,
     [](const Site &site) {
       return site.config.accPrecision == QuantScheme::AccPrecision::Half;
     },
     "'acc_precision' is not 'half'"},
    {Need::Saturation,
     [](const Site &site) { return site.target.saturatesPairs; },
     "the target's kernels do not saturate"},
    {Need::HistogramMode,
     [](const Site &site) {
       return site.config.calibration.mode ==
                  CalibrationConfig::Mode::Histogram ||
              site.calibratesBy("histogram");
     },
     "'mode' is not 'Histogram'"},
    {Need::PercentileMode,
     [](const Site &site) {
       return site.config.calibration.mode ==
                  CalibrationConfig::Mode::MaxPercentile ||
              site.calibratesBy("max_percentile");
     },
     "'mode' is not 'MaxPercentile'"},
    {Need::Distribution,
     [](const Site &site) { return site.calibratesBy("distribution"); },
     "'fast_dist.apply' is off"},
    {Need::LeakyRelu,
     [](const Site &site) { return isa<LeakyReluOp>(site.op); },
     "there is no LeakyRelu"},
};

/// Returns why `field` has no effect on any of `sites`, or nothing if it has.
static StringRef findLack(const ConfigKey &field,
                          SmallVector<const Site *> sites, bool hasLayerLeft) {
  if (field.has(Need::NoLayer))
    return "";
  if (!hasLayerLeft)
    return kNothingLeft;
  for (const NodeNeed &need : kNodeNeeds) {
    if (!field.has(need.need))
      continue;
    llvm::erase_if(sites, [&](const Site *site) { return !need.isMet(*site); });
    if (sites.empty())
      return need.lack;
  }
  return "";
}

/// Returns why none of the `fields` that one key sets has an effect, or
/// nothing.
static StringRef findLack(ArrayRef<const ConfigKey *> fields,
                          const SmallVector<const Site *> &sites,
                          bool hasLayerLeft) {
  auto lacks = llvm::map_to_vector(fields, [&](const ConfigKey *field) {
    return findLack(*field, sites, hasLayerLeft);
  });
  return llvm::is_contained(lacks, "") ? "" : lacks.front();
}

/// Returns the fields that the user has set, under the key that the user wrote.
static std::map<std::string, SmallVector<const ConfigKey *>>
listSetFields(const QuantizeState &state) {
  const QuantConfig &config = state.getConfig();
  QuantConfig defaults;
  dropZeroPointIfLacking(state.getTarget(), defaults.node);
  // A dump, and a module's record, spell the version and all defaults out.
  auto getFile = [](StringRef origin) {
    return origin.rsplit(':').first.str();
  };
  std::string dump = config.origins.contains("version")
                         ? getFile(config.origins.at("version"))
                         : "";
  std::map<std::string, SmallVector<const ConfigKey *>> fields;
  for (const ConfigKey &key : getConfigKeys()) {
    if (!key.get || key.scope == ConfigKey::Scope::Action)
      continue;
    std::string origin = getFile(config.origins.lookup(key.name));
    bool isChosen = key.get(config) != key.get(defaults) ||
                    (!origin.empty() && origin != dump);
    if (isChosen && origin != kPresetOrigin &&
        !(key.name == "preset" && hasDecoderDefaults(config)) &&
        (!origin.empty() || key.name == "target" || key.name == "preset" ||
         config.spellings.contains(key.name)))
      fields[config.spellings.contains(key.name) ? config.spellings.at(key.name)
                                                 : key.name.str()]
          .push_back(&key);
  }
  return fields;
}

static void warn(const QuantizeState &state, StringRef origin,
                 const Twine &what, StringRef lack) {
  emitWarning(state.getModule().getLoc())
      << origin << ": " << what << " has no effect, as " << lack;
}

void quantopt::warnOfUnusedSampleKeys(QuantizeState &state) {
  const QuantConfig &config = state.getConfig();
  const SampleSourcePtr &samples = state.getGivenSamples();
  bool isLoaded = !config.loadPaths.empty();
  bool runsLater =
      config.effort == QuantConfig::Effort::High || config.goal.isSet() ||
      config.measuresError ||
      (config.check != QuantConfig::Check::Off && !getWitnesses(state));
  for (const auto &[key, fields] : listSetFields(state)) {
    const ConfigKey &field = *fields.front();
    StringRef lack;
    if (field.has(Need::OwnText) && config.ownText > 0 && !wantsOwnText(state))
      lack = "the model is no decoder that can write from its tokens alone";
    else if (field.has(Need::Photos) && !(samples && samples->readsImages()))
      lack = samples ? "the samples are no images" : "no sample is read";
    else if (field.has(Need::Steps) && !(samples && samples->runsModel()))
      lack = samples ? "the samples need no run of the model"
                     : "no sample is read";
    else if (field.has(Need::SampleRun) && isLoaded && !runsLater &&
             !config.wantsNoise())
      lack = "'statistics.load_path' takes the place of the samples, which "
             "only a report would run";
    else if (field.has(Need::Samples) && !samples)
      lack = "no sample is read";
    else if (field.has(Need::CheckOn) && field.get(config) != false &&
             config.check == QuantConfig::Check::Off)
      lack = "'check=false' needs no samples";
    if (!lack.empty())
      warn(state, config.locate(field.name), "'" + key + "'", lack);
  }
}

static void
warnOfSelections(const QuantizeState &state,
                 const DenseMap<Operation *, const Site *> &siteOf) {
  const QuantConfig &config = state.getConfig();
  std::vector<std::string> patterns = config.floatNodes;
  SmallVector<const Override *> entries(patterns.size());
  for (const auto &[pattern, entry] : llvm::concat<const Overrides::value_type>(
           config.customConfigs, config.layerOverrides)) {
    patterns.push_back(pattern);
    entries.push_back(&entry);
  }
  // A mistake in a pattern is for --configure to report.
  auto selections = llvm::expectedToOptional(selectValues(state, patterns))
                        .value_or(SmallVector<SmallVector<Value>>());
  for (auto [pattern, entry, values] :
       llvm::zip(patterns, entries, selections)) {
    SmallVector<const Site *> sites;
    for (Value value : values)
      if (const Site *site = siteOf.lookup(value.getDefiningOp()))
        sites.push_back(site);
    // Only nodes that the model has quantized itself get this warning. Any
    // other node that stays in float is where the user wants it.
    auto isGiven = [](const Site *site) {
      return site->kind == Kind::Float &&
             llvm::any_of(site->op->getOperandTypes(), isQuantized);
    };
    if (!sites.empty() && llvm::all_of(sites, isGiven)) {
      warn(state, entry ? entry->origin : config.locate("float_node_list"),
           entry ? "the override for '" + pattern + "'"
                 : "'" + pattern + "' in 'float_node_list'",
           "the model has quantized that itself; start from its float form");
      continue;
    }
    if (!entry || sites.size() != values.size())
      continue;
    for (const Setting &setting : entry->settings) {
      const ConfigKey *key = cantFail(findConfigKey(setting));
      SmallVector<const ConfigKey *> fields{key};
      if (key->expand)
        fields = llvm::map_to_vector(
            cantFail(key->expand(setting)), [](const auto &field) {
              return cantFail(findConfigKey({field.first.str()}));
            });
      if (StringRef lack = findLack(fields, sites, /*hasLayerLeft=*/true);
          !lack.empty())
        warn(state, setting.origin,
             "'" + setting.key + "' for '" + pattern + "'", lack);
    }
  }
}

void quantopt::warnOfUnusedKeys(QuantizeState &state) {
  // --place-nodes will fail in the same way.
  if (errorToBool(placeNodes(state)))
    return;
  std::deque<Site> all;
  SmallVector<const Site *> sites;
  DenseMap<Operation *, const Site *> siteOf;
  bool hasLayerLeft = false;
  bool hasGivenLayer = false;
  std::set<std::string> conflicts;
  for (Operation *op : getAllOps(state.getBody())) {
    if (!isNode(op) || op->getNumResults() == 0 || isa<NestingOpInterface>(op))
      continue;
    const Site &site = all.emplace_back(op, state.getPlacement(op).kind,
                                        state.getNodeConfig(op->getResult(0)),
                                        state.getTarget());
    sites.push_back(siteOf[op] = &site);
    hasLayerLeft |= site.kind != Kind::Float ||
                    (site.isQuantizable() && isa<WeightedOpInterface>(op));
    hasGivenLayer |= isa<WeightedOpInterface>(op) && !site.isQuantizable();
    if (std::string conflict = findGivenConflict(op, state.getTarget());
        !conflict.empty() && conflicts.insert(conflict).second)
      emitWarning(op->getLoc()) << describeNode(op) << ": " << conflict
                                << "; start from the model's float form";
  }
  const QuantConfig &config = state.getConfig();
  for (const auto &[key, fields] : listSetFields(state)) {
    const ConfigKey &first = *fields.front();
    if (first.has(Need::LayerOrLowering) && state.getTarget().isIntegerOnly)
      continue;
    // A goal may change the bits that a key needs.
    if (config.goal.isSet() && hasLayerLeft &&
        (first.has(Need::LowBitWeights) || first.has(Need::WideWeights) ||
         first.has(Need::WideActivations)))
      continue;
    if (StringRef lack =
            findLack(fields, sites, hasLayerLeft || !hasGivenLayer);
        !lack.empty())
      warn(state, config.locate(first.name), "'" + key + "'", lack);
  }
  warnOfSelections(state, siteOf);
}
