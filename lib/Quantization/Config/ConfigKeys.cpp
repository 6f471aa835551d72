//===- ConfigKeys.cpp - The table of configuration keys -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Config/ConfigKeys.h"

#include "Config/ConfigValues.h"
#include "quantopt/Support/Names.h"
#include "llvm/ADT/StringExtras.h"

using namespace quantopt;
using namespace quantopt::codec;
using Scope = ConfigKey::Scope;
using Expansion = ConfigKey::Expansion;
using enum ConfigKey::Scope;

/// `access` returns the field of a const or mutable `QuantConfig`.
template <typename Access, typename Codec>
static ConfigKey makeField(StringRef name, Scope scope, Access access,
                           Codec codec, StringRef help) {
  return {
      name,
      scope,
      help,
      [=](QuantConfig &config, const Setting &setting) {
        return read(codec, setting, access(config));
      },
      [=](const QuantConfig &config) { return codec.print(access(config)); },
      nullptr,
      describe(codec)};
}

#define QO_FIELD(path) [](auto &config) -> auto & { return config.path; }

template <typename Codec, typename Expand>
static ConfigKey makeShorthand(StringRef name, Codec codec, Expand expand,
                               StringRef help) {
  return {name,
          Anywhere,
          help,
          nullptr,
          nullptr,
          [=](const Setting &setting) -> Expected<Expansion> {
            QO_ASSIGN(std::string text, getScalar(setting, false));
            QO_ASSIGN(auto value, codec.parse(text));
            return expand(value);
          },
          describe(codec)};
}

static std::string spell(bool flag) { return flag ? "true" : "false"; }

static auto expandType(StringRef bits, StringRef isSigned, StringRef isNarrow) {
  return [=](QuantType type) {
    return Expansion{{bits, std::to_string(type.bits)},
                     {isSigned, spell(type.isSigned)},
                     {isNarrow, spell(type.isNarrow)}};
  };
}

static auto expandBits(StringRef key) {
  return [=](int64_t bits) { return Expansion{{key, std::to_string(bits)}}; };
}

static std::vector<ConfigKey> makeShorthands() {
  auto expandMethod = [](size_t method) {
    return Expansion{{"cross_layer", spell(method % 2 == 1)},
                     {"activations.mode", method >= 2 ? "affine" : "symmetric"},
                     {"weights.level", "channel"}};
  };
  auto expandAsymmetry = [](bool on) {
    return Expansion{{"activations.mode", on ? "affine" : "symmetric"}};
  };
  auto expandPerChannel = [](bool on) {
    return Expansion{{"weights.level", on ? "channel" : "tensor"}};
  };
  return {
      makeShorthand("method", Choice<size_t>{kMethodNames}, expandMethod,
                    "WChALayer, WChAMulti, or either with Zeropoint"),
      makeShorthand("asymmetry", Flag(), expandAsymmetry,
                    "Give activations a zero point"),
      makeShorthand("per_channel", Flag(), expandPerChannel,
                    "Give weights a scale for each output channel"),
      makeShorthand("weight_bits", BitWidth(), expandBits("weights.bits"),
                    "2, 4, 8 or 16"),
      makeShorthand("activation_bits", BitWidth(),
                    expandBits("activations.bits"), "2, 4, 8 or 16"),
      makeShorthand(
          "weights.q_type", TypeName(),
          expandType("weights.bits", "weights.signed", "weights.narrow"),
          "Such as int8_narrow or uint4"),
      makeShorthand("activations.q_type", TypeName(),
                    expandType("activations.bits", "activations.signed",
                               "activations.narrow"),
                    "Such as uint8 or int16"),
  };
}

static std::vector<ConfigKey> makeSchemeKeys() {
  Choice<QuantScheme::Level> level{QuantScheme::kLevelNames};
  Choice<QuantScheme::Mode> mode{QuantScheme::kModeNames};
  OptionalOf<Flag> maybe;
  Number floor{0, 1e6};
  return {
      makeField("weights.level", Anywhere, QO_FIELD(node.weights.level), level,
                "tensor, channel or block"),
      makeField("weights.mode", Anywhere, QO_FIELD(node.weights.mode), mode,
                "symmetric or affine"),
      makeField("weights.bits", Anywhere, QO_FIELD(node.weights.bits),
                BitWidth(), "2, 4, 8 or 16"),
      makeField("weights.signed", Anywhere, QO_FIELD(node.weights.isSigned),
                maybe, "Store weights as signed integers"),
      makeField("weights.narrow", Anywhere, QO_FIELD(node.weights.isNarrow),
                maybe, "Leave out the lowest integer"),
      makeField("weights.block_size", Anywhere,
                QO_FIELD(node.weights.blockSize), Integer{2, 1 << 20},
                "Input channels in each block"),
      makeField("activations.level", Anywhere, QO_FIELD(node.activations.level),
                level, "tensor"),
      makeField("activations.mode", Anywhere, QO_FIELD(node.activations.mode),
                mode, "symmetric or affine"),
      makeField("activations.bits", Anywhere, QO_FIELD(node.activations.bits),
                BitWidth(), "2, 4, 8 or 16"),
      makeField("activations.signed", Anywhere,
                QO_FIELD(node.activations.isSigned), maybe,
                "Store activations as signed integers"),
      makeField("activations.narrow", Anywhere,
                QO_FIELD(node.activations.isNarrow), maybe,
                "Leave out the lowest integer"),
      makeField("activations.dynamic", Anywhere, QO_FIELD(node.isDynamic),
                Flag(), "Take the scales of matmuls' inputs at run time"),
      makeField("weight_only", Anywhere, QO_FIELD(node.weightOnly), Flag(),
                "Leave activations in float"),
      makeField(
          "acc_precision", Anywhere, QO_FIELD(node.accPrecision),
          Choice<QuantScheme::AccPrecision>{QuantScheme::kAccPrecisionNames},
          "full or half"),
      makeField("min_weight_sqnr", Anywhere, QO_FIELD(node.minWeightSqnr),
                Number{0, 200},
                "The least dB that 16-bit sums may leave weights"),
      makeField(
          "propagation", Anywhere, QO_FIELD(node.propagation),
          Choice<QuantScheme::Propagation>{QuantScheme::kPropagationNames},
          "propagate, or inhibit to return floats"),
      makeField("cross_layer", Anywhere, QO_FIELD(node.crossLayer), Flag(),
                "Equalize channels and share scales across layers"),
      makeField("act_scale_min", Anywhere, QO_FIELD(node.activations.scaleMin),
                floor, "The least scale of an activation"),
      makeField("weight_scale_min", Anywhere, QO_FIELD(node.weights.scaleMin),
                floor, "The least scale of weights"),
      makeField("act16_scale_min", Anywhere,
                QO_FIELD(node.activations.scaleMin16), OptionalOf{floor},
                "The least scale of a 16-bit activation"),
      makeField("weight16_scale_min", Anywhere,
                QO_FIELD(node.weights.scaleMin16), OptionalOf{floor},
                "The least scale of 16-bit weights"),
      makeField("output_int32", NodeOnly, QO_FIELD(node.outputInt32), Flag(),
                ""),
      makeField("float", NodeOnly, QO_FIELD(node.staysFloat), Flag(), ""),
      makeField("sensitive", NodeOnly, QO_FIELD(node.isSensitive), Flag(), ""),
      makeField("backend", NodeOnly, QO_FIELD(node.backend), Text(), ""),
  };
}

static std::vector<ConfigKey> makeCalibrationKeys() {
  static constexpr StringRef kOutputs[] = {"Layer", "Ch", "Sigmoid"};
  static constexpr StringRef kModes[] = {"Max", "MaxPercentile", "Histogram"};
  static constexpr StringRef kSearches[] = {"Percentile", "MSE", "KL"};
  static constexpr StringRef kFamilies[] = {"Gaussian", "Laplace", "Auto"};
  return {
      makeField("output", Anywhere, QO_FIELD(node.output),
                OptionalOf{Choice<NodeConfig::Output>{kOutputs}},
                "Quantize the results: Layer, Ch or Sigmoid"),
      makeField("mode", Anywhere, QO_FIELD(node.calibration.mode),
                OptionalOf{Choice<CalibrationConfig::Mode>{kModes}},
                "Max, MaxPercentile or Histogram"),
      makeField("max_percentile.percentile", Anywhere,
                QO_FIELD(node.calibration.maxPercentile), Percentile(),
                "A fraction or a percentage"),
      makeField("histogram.search_type", Anywhere,
                QO_FIELD(node.calibration.histogram.searchType),
                Choice<CalibrationConfig::Search>{kSearches},
                "Percentile, MSE or KL"),
      makeField("histogram.percentile", Anywhere,
                QO_FIELD(node.calibration.histogram.percentile), Percentile(),
                "A fraction or a percentage"),
      makeField("histogram.num_bins", Anywhere,
                QO_FIELD(node.calibration.histogram.numBins),
                Integer{2, 1 << 20},
                "Thresholds lie on the edges of this many bins"),
      makeField("histogram.num_search", Anywhere,
                QO_FIELD(node.calibration.histogram.numSearch),
                Integer{1, 1 << 20}, "Thresholds to try on each side"),
      makeField("fast_dist.apply", Anywhere,
                QO_FIELD(node.calibration.fastDist.apply), Flag(),
                "Clip by a fitted distribution"),
      makeField("fast_dist.distribution", Anywhere,
                QO_FIELD(node.calibration.fastDist.distribution),
                Choice<CalibrationConfig::Family>{kFamilies},
                "Gaussian, Laplace or Auto"),
      makeField("fast_dist.num_samples", ModelOnly, QO_FIELD(fastDistSamples),
                Integer{1, 1 << 30}, "Samples to fit to"),
      makeField("calibrator", Anywhere, QO_FIELD(node.calibration.calibrator),
                Text(), "A registered calibrator, in place of 'mode'"),
      makeField("min_clip_ratio", Anywhere,
                QO_FIELD(node.calibration.minClipRatio), Number{0, 1},
                "Keep at least this share of each extreme"),
  };
}

static std::vector<ConfigKey> makeAccuracyKeys() {
  static constexpr StringRef kEfforts[] = {"fast", "high"};
  return {
      makeField(
          "check", Samples, QO_FIELD(check), CheckMode(),
          "Warn of outputs far from float: true, false, or error to fail"),
      makeField("repair", Samples, QO_FIELD(repairs), OptionalOf<Flag>(),
                "Give more bits to the few layers that spoil the outputs"),
      makeField("effort", ModelOnly, QO_FIELD(effort),
                Choice<QuantConfig::Effort>{kEfforts},
                "fast, or high to fit weights to the samples"),
      makeField(
          "pack_weights", ModelOnly, QO_FIELD(packsWeights), Flag(),
          "In ONNX, store two 4-bit weights in a byte, even if that is slower"),
      makeField("saturation_guard", Anywhere, QO_FIELD(node.guardsSaturation),
                Flag(), "Stay right on x86 CPUs without VNNI"),
      makeField("refine.weight_scales", Anywhere,
                QO_FIELD(node.refine.weightScales), Flag(),
                "Search for the weight scales of least error"),
      makeField("refine.rounding", Anywhere, QO_FIELD(node.refine.rounding),
                Flag(), "Make the rounding errors of a filter cancel"),
      makeField("refine.bias", Anywhere, QO_FIELD(node.refine.bias), Flag(),
                "Move the mean error into the bias"),
      makeField("refine.flat_tails", Anywhere, QO_FIELD(node.refine.flatTails),
                Flag(), "Clip where the activation function is flat"),
      makeField("goal.sqnr", ModelOnly, QO_FIELD(goal.sqnr),
                OptionalOf{Number{0, 200}},
                "Mix bit widths to reach this many dB"),
      makeField("goal.top1_drop", ModelOnly, QO_FIELD(goal.topOneDrop),
                OptionalOf{Number{0, 100}},
                "Mix bit widths to lose at most this many points"),
      makeField("goal.size", ModelOnly, QO_FIELD(goal.size),
                OptionalOf{Number{0, 1e9}},
                "Mix bit widths to fit this many megabytes"),
      makeField("goal.speed", ModelOnly, QO_FIELD(goal.speed), Flag(),
                "Run only the layers that gain time on integers"),
      makeField("wide_share", ModelOnly, QO_FIELD(wideShare), Number{0, 1},
                "The share of 4-bit blocks that may get 8 bits"),
      makeField("goal.labels", Samples, QO_FIELD(goal.labels), Path(),
                "The class of each sample"),
      makeField(
          "goal.save_path", Samples, QO_FIELD(goal.savePath), Path(),
          "Write the configuration of the mix or the repair to this file"),
      makeField("summary", Samples, QO_FIELD(showsSummary), Flag(),
                "Report sizes and work; the default on a terminal"),
  };
}

static std::vector<ConfigKey> makeIntegerKeys() {
  return {
      makeField("rounding", ModelOnly, QO_FIELD(rounding),
                OptionalOf{Choice<Rounding>{kRoundingNames}},
                "single, double, or shift for power-of-two scales"),
      makeField("keep_signature", ModelOnly, QO_FIELD(keepsSignature), Flag(),
                "Let the integer form take and return floats"),
      makeField("leaky_relu_uses_udf", Anywhere,
                QO_FIELD(node.leakyReluUsesTable), Flag(),
                "Make LeakyRelu a table, not integer arithmetic"),
      makeField("max_tables", ModelOnly, QO_FIELD(tables.maxTables),
                OptionalOf{Integer{1, 1 << 20}},
                "Share lookup tables, down to this many"),
      makeField("table_tolerance", ModelOnly, QO_FIELD(tables.tolerance),
                OptionalOf{Number{0, 200}},
                "Share lookup tables while no layer loses more dB"),
      makeField("clustering_methods", ModelOnly, QO_FIELD(tables.methods),
                ListOf{Choice<ClusteringMethod>{kClusteringMethodNames}},
                "How to tell which tables are alike; the best is kept"),
  };
}

static constexpr int64_t kVersion = 3;

static Error checkVersion(QuantConfig &, const Setting &setting) {
  int64_t version = 0;
  QO_TRY(read(Integer{1, INT32_MAX}, setting, version));
  if (version > kVersion)
    return makeError(
        "the configuration is in a newer format; upgrade quant-opt");
  return Error::success();
}

static std::vector<ConfigKey> makeModelKeys() {
  static constexpr StringRef kChannelOrders[] = {"RGB", "BGR"};
  static constexpr StringRef kAxisOrders[] = {"Auto", "NCHW", "NHWC"};
  Number positive{1e-12, 1e12};
  return {
      {"version", ModelOnly, "The version of the configuration format",
       checkVersion, [](const QuantConfig &) { return kVersion; }, nullptr,
       describe(Integer{1, kVersion})},
      {"config", Action, "A JSON or YAML file of these keys"},
      {"dump_config", Action, "Write the resolved configuration to this file"},
      makeField("preset", ModelOnly, QO_FIELD(preset), Text(),
                "classification, detection, transformer, llm_int8 or llm_int4"),
      makeField("target", ModelOnly, QO_FIELD(target), TargetName(),
                "onnxruntime, openvino, tensorrt, qnn, tosa, ethos-u55, "
                "ethos-u85, or a file"),
      makeField("cpu", ModelOnly, QO_FIELD(cpu), CpuClass(),
                "The CPU that speed is expected for: vnni, avx2, or host"),
      makeField("strict", ModelOnly, QO_FIELD(isStrict), Flag(),
                "Fail on a node that the target cannot run"),
      makeField("measure_error", ModelOnly, QO_FIELD(measuresError), Flag(),
                "Run each node as it is quantized, and report its error"),
      makeField("memory_budget", ModelOnly, QO_FIELD(memoryBudget),
                Integer{1, 1 << 30}, "Megabytes for running node by node"),
      makeField("entry", Action, QO_FIELD(entry), Text(),
                "The function to quantize, if the module has several"),
      makeField("inputs", ModelOnly, QO_FIELD(inputs), ListOf<Text>(),
                "Cut the model, and make these tensors its inputs"),
      makeField("outputs", ModelOnly, QO_FIELD(outputs), ListOf<Text>(),
                "Cut the model, and make these tensors its outputs"),
      makeField("opset", ModelOnly, QO_FIELD(opset),
                OptionalOf{Integer{13, 29}}, "The opset of an ONNX output"),
      makeField("input_shapes", ModelOnly, QO_FIELD(inputShapes),
                ListOf<Text>(),
                "Fix dynamic extents: 1x3x224x224, or NAME:SHAPE,..."),
      makeField("float_node_list", ModelOnly, QO_FIELD(floatNodes),
                ListOf<Text>(), "Names, globs or op kinds to keep in float"),
      makeField("max_calib_data_size", ModelOnly, QO_FIELD(maxCalibDataSize),
                OptionalOf{Integer{1, int64_t(1) << 40}},
                "The most samples to use"),
      makeField(
          "data", Samples, QO_FIELD(data), Path(),
          "Samples: a .npz or .npy file, a folder, a list of paths, or random"),
      makeField("threads", Samples, QO_FIELD(threads), Integer{0, 1024},
                "Samples to run at once; 0 uses every core"),
      makeField("shard", Samples, QO_FIELD(shard), ShardOf(),
                "i/n: run every n-th sample, from the i-th"),
      makeField("statistics.save_path", Samples, QO_FIELD(savePath), Path(),
                "Write the statistics to this file"),
      makeField("statistics.load_path", Samples, QO_FIELD(loadPaths),
                ListOf<Path>(), "Merge these files in place of calibrating"),
      makeField("statistics.keep_samples", Samples, QO_FIELD(keepsSamples),
                Flag(), "Store the check's few samples with the statistics"),
      makeField("statistics.percentiles", Action, QO_FIELD(percentiles),
                ListOf<Percentile>(), "Percentiles to pick from"),
      makeField("statistics.percentile_index", Action,
                QO_FIELD(percentileIndex), Integer{0, 1 << 20},
                "Which of them to use"),
      makeField("state.links", Samples, QO_FIELD(state.links), ListOf<Text>(),
                "The outputs that feed inputs: OUTPUT:INPUT,..."),
      makeField("state.encoder", Samples, QO_FIELD(state.encoder), Path(),
                "The encoder that goes with this decoder"),
      makeField("state.start_tokens", Samples, QO_FIELD(state.startTokens),
                ListOf{Integer{0, INT32_MAX}},
                "The tokens that this decoder starts with"),
      makeField("state.steps", Samples, QO_FIELD(state.steps),
                OptionalOf{Integer{1, 1 << 16}},
                "The tokens to write for each prompt"),
      makeField("image.resize", Samples, QO_FIELD(image.resize), Size(),
                "The short side, or HEIGHTxWIDTH"),
      makeField("image.crop", Samples, QO_FIELD(image.crop), Size(),
                "The part in the middle to keep"),
      makeField("image.divisor", Samples, QO_FIELD(image.divisor), positive,
                "Divide pixels by this, before 'mean' and 'std'"),
      makeField("image.mean", Samples, QO_FIELD(image.mean),
                ListOf{Number{-1e12, 1e12}}, "Subtracted from each channel"),
      makeField("image.std", Samples, QO_FIELD(image.std), ListOf{positive},
                "Divides each channel"),
      makeField("image.channels", Samples, QO_FIELD(image.channels),
                Choice<ImageOptions::ChannelOrder>{kChannelOrders},
                "RGB or BGR"),
      makeField("image.layout", Samples, QO_FIELD(image.layout),
                Choice<ImageOptions::AxisOrder>{kAxisOrders},
                "Auto, NCHW or NHWC"),
  };
}

ArrayRef<ConfigKey> quantopt::getConfigKeys() {
  static const std::vector<ConfigKey> keys = [] {
    std::vector<ConfigKey> all;
    for (auto make : {makeModelKeys, makeShorthands, makeSchemeKeys,
                      makeCalibrationKeys, makeAccuracyKeys, makeIntegerKeys})
      llvm::append_range(all, make());
    return all;
  }();
  return keys;
}

Expected<const ConfigKey *> quantopt::findConfigKey(const Setting &setting) {
  SmallVector<StringRef> names{kCustomConfigsKey, kLayerOverridesKey};
  SmallVector<StringRef> sameEnding;
  for (const ConfigKey &key : getConfigKeys()) {
    if (key.name == setting.key)
      return &key;
    names.push_back(key.name);
    if (key.name.ends_with("." + setting.key) ||
        key.name.starts_with(setting.key + "."))
      sameEnding.push_back(key.name);
  }
  return makeError("{0}: unknown key '{1}'{2}", setting.origin, setting.key,
                   sameEnding.empty()
                       ? suggestNearest(setting.key, names)
                       : suggestNearest(setting.key, sameEnding, 3));
}

std::vector<std::pair<StringRef, StringRef>> quantopt::getOptionKeys() {
  std::vector<std::pair<StringRef, StringRef>> keys;
  for (const ConfigKey &key : getConfigKeys())
    if (key.scope != NodeOnly)
      keys.emplace_back(key.name, key.help);
  return keys;
}

std::string quantopt::normalizeKey(StringRef key) {
  static constexpr std::pair<StringRef, StringRef> kAliases[] = {
      {"activations.acc_precision", "acc_precision"},
      {"activations.propagation", "propagation"},
      {"fast_dist", "fast_dist.apply"},
      {"max_percentile", "max_percentile.percentile"},
      {"statistics.shard", "shard"},
      {"weights.acc_precision", "acc_precision"},
      {"weights.propagation", "propagation"},
  };
  std::string snake = llvm::convertToSnakeFromCamelCase(key);
  llvm::replace(snake, '-', '_');
  StringRef name = snake;
  name.consume_front("calibration.");
  for (auto [alias, canonical] : kAliases)
    if (name == alias)
      return canonical.str();
  return name.str();
}
