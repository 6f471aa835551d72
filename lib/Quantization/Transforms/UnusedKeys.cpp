//===- UnusedKeys.cpp - Warns of keys that nothing uses -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Each key states here what it needs in order to matter. One that is not listed
// needs a layer that we can quantize, so a new key is covered from the start.

#include "Analysis/Obstacles.h"
#include "Analysis/Roles.h"
#include "Config/ConfigKeys.h"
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

/// A node, as it is about to be quantized.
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
  /// Whether some configuration could change it.
  bool isOpen() const {
    return kind != Kind::Float ||
           (isa<QuantizableOpInterface>(op) && isF32Tensor(op->getResult(0)) &&
            llvm::none_of(op->getOperandTypes(), isQuantized));
  }
  bool calibratesBy(StringRef prefix) const {
    return StringRef(config.calibration.getCalibratorName())
        .starts_with(prefix);
  }
};

struct Need {
  /// Keys, or the starts of keys.
  SmallVector<StringRef> keys;
  /// Null if they always matter.
  bool (*isMet)(const Site &);
  StringRef lack;
};

} // namespace

static constexpr StringRef kNothingLeft =
    "the model has no layer left to quantize; start from its float form";

/// A key matters if one node meets all the needs that name it.
static ArrayRef<Need> getNeeds() {
  static const Need needs[] = {
      {{"version",
        "inputs",
        "outputs",
        "input_shapes",
        "opset",
        "memory_budget",
        "measure_error",
        "check",
        "summary",
        "threads",
        "strict",
        "goal.save_path",
        "float_node_list",
        "rounding",
        "data",
        "shard",
        "max_calib_data_size",
        "image.",
        "state.",
        "statistics.save_path",
        "statistics.load_path"}},
      {{"weights.", "weight_scale_min", "weight16_scale_min",
        "refine.weight_scales", "refine.rounding", "refine.bias",
        "acc_precision", "min_weight_sqnr", "saturation_guard", "pack_weights"},
       [](const Site &site) {
         return site.roundsWeights() ||
                (site.isOpen() && site.isLayer() && !site.config.staysFloat);
       },
       "no weights are quantized"},
      {{"activations.level", "activations.mode", "activations.bits",
        "activations.signed", "activations.narrow", "act_scale_min",
        "act16_scale_min", "propagation", "cross_layer", "mode", "calibrator",
        "min_clip_ratio", "max_percentile.", "histogram.", "fast_dist.",
        "refine.flat_tails", "saturation_guard", "preset"},
       [](const Site &site) {
         return site.roundsActivations() || site.kind == Kind::Dynamic ||
                (site.isOpen() && !site.config.weightOnly &&
                 !site.config.staysFloat);
       },
       "no activation is quantized"},
      {{"act_scale_min", "act16_scale_min", "propagation", "mode", "calibrator",
        "min_clip_ratio", "max_percentile.", "histogram.", "fast_dist.",
        "refine.flat_tails"},
       [](const Site &site) {
         return site.roundsActivations() ||
                (site.kind != Kind::Dynamic && !site.config.isDynamic);
       },
       "activations take their scales at run time"},
      {{"preset"},
       [](const Site &site) {
         return site.roundsActivations() || !site.config.isDynamic ||
                site.config.hasDynamicBlocks();
       },
       "activations take their scales at run time"},
      {{"weights.signed", "weights.narrow", "refine.rounding", "refine.bias",
        "saturation_guard", "pack_weights"},
       [](const Site &site) { return !site.config.hasDynamicBlocks(); },
       "blocks with dynamic activations have one layout"},
      {{"wide_share"},
       [](const Site &site) {
         return site.config.hasDynamicBlocks() && site.config.weights.bits == 4;
       },
       "no layer has 4-bit blocks with dynamic activations"},
      {{"cpu"},
       [](const Site &site) { return !site.target.costs.empty(); },
       "the target has no costs"},
      {{"weights.block_size"},
       [](const Site &site) {
         return site.config.weights.level == QuantScheme::Level::Block;
       },
       "'weights.level' is not 'block'"},
      {{"weights.mode"},
       [](const Site &site) {
         return site.config.weightOnly || site.target.multipliesAffineWeights ||
                site.config.weights.mode == QuantScheme::Mode::Symmetric;
       },
       "the target runs only symmetric weights on integers"},
      {{"weight16_scale_min"},
       [](const Site &site) { return site.config.weights.bits == 16; },
       "no weights have 16 bits"},
      {{"act16_scale_min"},
       [](const Site &site) {
         return site.config.activations.bits == 16 || site.target.isIntegerOnly;
       },
       "no activation has 16 bits"},
      {{"pack_weights"},
       [](const Site &site) { return site.config.weights.bits <= 4; },
       "no weights have 4 bits or fewer"},
      {{"min_weight_sqnr"},
       [](const Site &site) {
         return site.config.accPrecision == QuantScheme::AccPrecision::Half;
       },
       "'acc_precision' is not 'half'"},
      {{"saturation_guard"},
       [](const Site &site) { return site.target.saturatesPairs; },
       "the target's kernels do not saturate"},
      {{"histogram."},
       [](const Site &site) {
         return site.config.calibration.mode ==
                    CalibrationConfig::Mode::Histogram ||
                site.calibratesBy("histogram");
       },
       "'mode' is not 'Histogram'"},
      {{"max_percentile."},
       [](const Site &site) {
         return site.config.calibration.mode ==
                    CalibrationConfig::Mode::MaxPercentile ||
                site.calibratesBy("max_percentile");
       },
       "'mode' is not 'MaxPercentile'"},
      {{"fast_dist.distribution", "fast_dist.num_samples"},
       [](const Site &site) { return site.calibratesBy("distribution"); },
       "'fast_dist.apply' is off"},
      {{"leaky_relu_uses_udf"},
       [](const Site &site) { return isa<LeakyReluOp>(site.op); },
       "there is no LeakyRelu"},
  };
  return needs;
}

/// Why `field` matters to none of `sites`; empty if it does.
static StringRef findLack(StringRef field, SmallVector<const Site *> sites,
                          bool hasOpenLayer) {
  for (const Need &need : getNeeds()) {
    if (llvm::none_of(need.keys, [&](StringRef key) {
          return key.ends_with(".") ? field.starts_with(key) : field == key;
        }))
      continue;
    if (!need.isMet)
      return "";
    llvm::erase_if(sites, [&](const Site *site) { return !need.isMet(*site); });
    if (sites.empty() && hasOpenLayer)
      return need.lack;
  }
  return hasOpenLayer ? "" : kNothingLeft;
}

/// The fields that the user has set, by the key that was written for them.
static std::map<std::string, SmallVector<StringRef>>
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
  std::map<std::string, SmallVector<StringRef>> fields;
  for (const ConfigKey &key : getConfigKeys()) {
    if (!key.get || key.scope == ConfigKey::Scope::Action)
      continue;
    std::string origin = getFile(config.origins.lookup(key.name));
    bool isChosen = key.get(config) != key.get(defaults) ||
                    (!origin.empty() && origin != dump);
    if (isChosen && origin != "preset" &&
        !(key.name == "preset" && config.preset == kDecoderPreset) &&
        (!origin.empty() || key.name == "target" || key.name == "preset" ||
         config.spellings.contains(key.name)))
      fields[config.spellings.contains(key.name) ? config.spellings.at(key.name)
                                                 : key.name.str()]
          .push_back(key.name);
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
    StringRef field = fields.front();
    StringRef lack;
    if (field.starts_with("image.") && !(samples && samples->readsImages()))
      lack = samples ? "the samples are no images" : "no sample is read";
    else if (field.starts_with("state.") && !(samples && samples->runsModel()))
      lack = samples ? "the samples need no run of the model"
                     : "no sample is read";
    else if (llvm::is_contained({"data", "max_calib_data_size"}, field) &&
             isLoaded && !runsLater && !config.wantsNoise())
      lack = "'statistics.load_path' takes the place of the samples, which "
             "only a report would run";
    else if (llvm::is_contained({"shard", "max_calib_data_size"}, field) &&
             !samples)
      lack = "no sample is read";
    else if (field == "statistics.keep_samples" && config.keepsSamples &&
             config.check == QuantConfig::Check::Off)
      lack = "'check=false' needs no samples";
    if (!lack.empty())
      warn(state, config.locate(field), "'" + key + "'", lack);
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
    // An input has no site. What stays in float anyway is where the user wants
    // it.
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
    // The searches know what their own overrides do.
    if (!entry || sites.size() != values.size() ||
        llvm::is_contained({"repair", "goal.speed", "wide_share"},
                           entry->origin))
      continue;
    for (const Setting &setting : entry->settings) {
      const ConfigKey *key = cantFail(findConfigKey(setting));
      SmallVector<StringRef> fields{key->name};
      if (key->expand)
        fields = llvm::to_vector(
            llvm::make_first_range(cantFail(key->expand(setting))));
      auto lacks = llvm::map_to_vector(fields, [&](StringRef field) {
        return findLack(field, sites, /*hasOpenLayer=*/true);
      });
      if (!llvm::is_contained(lacks, ""))
        warn(state, setting.origin,
             "'" + setting.key + "' for '" + pattern + "'", lacks.front());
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
  bool hasOpenLayer = false;
  bool hasGivenLayer = false;
  std::set<std::string> conflicts;
  for (Operation *op : getAllOps(state.getBody())) {
    if (!isNode(op) || op->getNumResults() == 0 || isa<NestingOpInterface>(op))
      continue;
    const Site &site = all.emplace_back(op, state.getPlacement(op).kind,
                                        state.getNodeConfig(op->getResult(0)),
                                        state.getTarget());
    sites.push_back(siteOf[op] = &site);
    hasOpenLayer |= site.kind != Kind::Float ||
                    (site.isOpen() && isa<WeightedOpInterface>(op));
    hasGivenLayer |= isa<WeightedOpInterface>(op) && !site.isOpen();
    if (std::string conflict = findGivenConflict(op, state.getTarget());
        !conflict.empty() && conflicts.insert(conflict).second)
      emitWarning(op->getLoc()) << describeNode(op) << ": " << conflict
                                << "; start from the model's float form";
  }
  const QuantConfig &config = state.getConfig();
  for (const auto &[key, fields] : listSetFields(state)) {
    auto lacks = llvm::map_to_vector(fields, [&](StringRef field) {
      return findLack(field, sites, hasOpenLayer || !hasGivenLayer);
    });
    // The integer form has its use for these.
    bool isForLowering =
        state.getTarget().isIntegerOnly &&
        llvm::is_contained(
            {"target", "max_tables", "table_tolerance", "clustering_methods"},
            key);
    // A goal may change the bits that a key needs.
    bool mayChange =
        config.goal.isSet() &&
        llvm::is_contained(
            {"pack_weights", "act16_scale_min", "weight16_scale_min"}, key) &&
        hasOpenLayer;
    if (!llvm::is_contained(lacks, "") && !isForLowering && !mayChange)
      warn(state, config.locate(fields.front()), "'" + key + "'",
           lacks.front());
  }
  warnOfSelections(state, siteOf);
}
