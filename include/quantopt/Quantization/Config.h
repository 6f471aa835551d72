//===- Config.h - The resolved configuration ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_QUANTIZATION_CONFIG_H
#define QUANTOPT_QUANTIZATION_CONFIG_H

#include "quantopt/Calibration/QuantScheme.h"
#include "quantopt/Calibration/StatisticsFile.h"
#include "quantopt/Calibration/TableClustering.h"
#include "quantopt/Quantization/Target.h"
#include "quantopt/Support/Image.h"
#include "quantopt/Support/SampleFiles.h"

// Config/*Keys.cpp explain each field, under its key.

namespace quantopt {

/// Holds one key and its value, as a user wrote them.
struct Setting {
  /// The key is in snake_case, with dots between the levels.
  std::string key;
  SmallVector<std::string, 1> values;
  bool isList = false;
  /// Messages cite this place, such as "file:line".
  std::string origin;
  /// Paths are relative to this file, or to the working directory if it is
  /// empty.
  std::string file;
};

/// Holds the settings for the nodes that a name, a glob or an op kind selects.
struct Override {
  std::string origin;
  std::vector<Setting> settings;
};
using Overrides = std::map<std::string, Override>;

/// Holds what one source of configuration says. A source is a preset, a file,
/// or the pass options.
struct ConfigLevel {
  std::vector<Setting> settings;
  Overrides customConfigs;
  Overrides layerOverrides;
};

/// Describes a scheme whose sign and range follow its mode unless they are
/// given.
struct SchemeSpec {
  QuantScheme::Level level;
  QuantScheme::Mode mode;
  int64_t bits = 8;
  std::optional<bool> isSigned;
  std::optional<bool> isNarrow;
  int64_t blockSize = QuantScheme().blockSize;
  double scaleMin = CalibrationConfig().scaleMin;
  std::optional<double> scaleMin16;
  BlockType format = BlockType::None;

  /// This is set if the target has no unsigned type for activations.
  bool prefersSigned = false;

  double getScaleMin(unsigned width) const {
    return width == 16 ? scaleMin16.value_or(scaleMin / 256) : scaleMin;
  }
  bool operator==(const SchemeSpec &) const = default;
};

/// Holds the settings that can differ from node to node.
struct NodeConfig {
  enum class Output : uint8_t { Layer, Ch, Sigmoid };

  SchemeSpec weights{QuantScheme::Level::Channel, QuantScheme::Mode::Symmetric};
  SchemeSpec activations{QuantScheme::Level::Tensor, QuantScheme::Mode::Affine};
  QuantScheme::AccPrecision accPrecision = QuantScheme::AccPrecision::Full;
  QuantScheme::Propagation propagation = QuantScheme::Propagation::Propagate;
  CalibrationConfig calibration{.mode = std::nullopt};
  std::optional<Output> output;
  double minWeightSqnr = 20;
  bool crossLayer = true;
  bool weightOnly = false;
  bool outputInt32 = false;
  bool staysFloat = false;
  bool leakyReluUsesTable = true;
  bool guardsSaturation = true;
  struct Refinements {
    bool weightScales = true;
    bool rounding = true;
    bool bias = true;
    bool flatTails = true;
    bool operator==(const Refinements &) const = default;
  } refine;
  std::string backend;
  /// A sensitive node stays in float, but equalization may still rescale its
  /// weights.
  bool isSensitive = false;
  /// This is set if the rounding is `shift`.
  bool hasPowerOfTwoScales = false;
  /// Matmuls take the scales of their inputs at run time.
  bool isDynamic = false;

  /// Whether the node's activations stay floats, and so need no ranges.
  bool keepsFloatTensors() const { return weightOnly || isDynamic; }

  /// Whether matmuls have packed blocks, and round their inputs block by block.
  bool hasDynamicBlocks() const {
    return isDynamic && weights.level == QuantScheme::Level::Block;
  }

  QuantScheme getWeightScheme() const;
  QuantScheme getActivationScheme() const;
  QuantParams finishScales(const QuantParams &params) const {
    return hasPowerOfTwoScales ? params.withPowersOfTwo() : params;
  }

  bool operator==(const NodeConfig &) const = default;
};

/// Holds the goals that mixed precision has to reach.
struct Goal {
  std::optional<double> sqnr, topOneDrop, size;
  std::string labels, savePath;
  /// Whether only the layers that gain time run on integers. If this is unset,
  /// the planner decides by the samples, the target and the scheme.
  std::optional<bool> speed;

  bool isForAccuracy() const { return sqnr || topOneDrop; }
  /// Whether bit widths are to be searched for.
  bool isSet() const { return isForAccuracy() || size; }
};

/// The settings that a module records have this origin.
inline constexpr StringRef kRecordedOrigin = "net.config";

/// This value of `data` asks for random samples.
inline constexpr StringRef kRandomData = "random";

struct QuantConfig {
  enum class Effort : uint8_t { Fast, High };
  enum class Check : uint8_t { Off, Warn, Fail };
  std::string target = "onnxruntime";
  /// The planner uses the target's costs for this class of CPU.
  std::string cpu = "vnni";
  /// Whether the user gave `cpu=host`. No file records this.
  bool isForHost = false;
  std::string preset;
  /// This names the function to quantize. If it is empty, `findNetwork`
  /// chooses.
  std::string entry;
  /// The model is cut at these tensors.
  std::vector<std::string> inputs, outputs;
  std::vector<std::string> inputShapes;
  std::optional<int64_t> opset;
  std::optional<int64_t> maxCalibDataSize;
  int64_t fastDistSamples = 16;
  Effort effort = Effort::Fast;
  Goal goal;
  Check check = Check::Warn;
  /// Each entry is "KIND" or "OUTPUT:KIND".
  std::vector<std::string> checkKinds;
  /// This is "auto", "true", "false", or the path of the runtime's library.
  std::string checkRuntime = "auto";
  /// If this is unset, the repair is on unless the scheme is coarse.
  std::optional<bool> repairs;
  /// This share of the weights in 4-bit blocks may get 8 bits.
  double wideShare = 0;
  /// A decoder writes this many tokens of its own text.
  std::optional<int64_t> ownText;
  bool packsWeights = false;
  bool showsSummary = false;
  bool listsFloatNodes = false;
  bool isStrict = false;
  std::optional<Rounding> rounding;
  ClusteringOptions tables;
  /// Whether the inputs and outputs keep their float types. If this is unset,
  /// the file's format decides.
  std::optional<bool> keepsSignature;
  bool hasChannelsLast = false;
  bool measuresError = false;
  /// The budget is in MiB.
  int64_t memoryBudget = 1024;

  /// These settings hold for each node that no override selects.
  NodeConfig node;
  std::vector<std::string> floatNodes;
  Overrides customConfigs;
  Overrides layerOverrides;

  // The fields below say how to get the statistics, and a quantized model omits
  // them. A relative path is kept as it was typed, but with the folder of its
  // configuration file in front.
  std::string data;
  ImageOptions image;
  StateOptions state;
  int64_t threads = 0;
  Shard shard;
  std::string savePath;
  std::vector<std::string> loadPaths;
  /// Whether stored statistics hold the samples that the check runs.
  bool keepsSamples = false;
  bool observesLayersOnly = false;
  std::vector<double> percentiles;
  int64_t percentileIndex = 0;

  /// Maps each key to the place where it was last set.
  llvm::StringMap<std::string> origins;
  /// Maps each key to the key through which it was last set, such as a
  /// shorthand.
  llvm::StringMap<std::string> spellings;

  /// Whether `data` asks for random samples. A file of that name comes first.
  bool wantsNoise() const;

  std::string locate(StringRef key) const;
  /// Whether a user has set `key`, rather than a default or an earlier pass.
  bool isExplicit(StringRef key) const;

  /// Puts `level` on top of what is set so far. Fails on an unknown key, a bad
  /// value, or two settings of the level that contradict each other.
  Error apply(const ConfigLevel &level);

  /// Applies the pass options, after the file and the preset that they name.
  Error applyOptions(ArrayRef<Setting> options);

  /// Looks ahead at what `applyOptions` would set. It skips a configuration
  /// that comes through a pipe, and leaves errors for `applyOptions` to report.
  void peekOptions(ArrayRef<Setting> options);

  /// Returns JSON that `parseConfig` and `apply` read back.
  llvm::json::Value toJson(bool withSampleKeys) const;
};

/// Whether the user has chosen a scheme that gives up accuracy on purpose.
bool isCoarse(const QuantConfig &config);

/// Describes a file that a key names.
struct KeyFile {
  StringRef key;
  /// The ledger of files calls the contents by this name, such as "the
  /// samples".
  StringRef kind;
  std::string *path;
  bool isOutput = false;
};

/// Returns the files that `config` names, with the inputs first.
SmallVector<KeyFile> listFiles(QuantConfig &config);

/// Enters the files that `config` and `options` name in the ledger of files.
/// Fails if a file that the user has just named cannot be read or written.
Error claimFiles(QuantConfig config, ArrayRef<Setting> options = {});

/// Writes a configuration file. Relative paths are rewritten so that they lead
/// from its folder to the same files.
Error writeConfig(QuantConfig config, StringRef path);

/// Parses JSON or YAML. `file` names it in messages, and anchors its paths.
Expected<ConfigLevel> parseConfig(StringRef text, StringRef file);

/// Applies the settings of one override.
Error applyOverride(const Override &entry, NodeConfig &node);

/// Fails on a combination that means nothing, such as blocked weights with
/// quantized activations. `locate` tells where the key at fault was set.
Error checkNodeConfig(const NodeConfig &node,
                      llvm::function_ref<std::string(StringRef key)> locate);

/// Returns the keys in which `node` differs from `base`. `addDifference`
/// applies them to `base` again.
llvm::json::Value getDifference(const NodeConfig &node, const NodeConfig &base);
Expected<NodeConfig> addDifference(const NodeConfig &base,
                                   const llvm::json::Value &difference);

/// Maps keys of the configuration to their values, spelled as in pass options.
using ConfigOptions = std::map<std::string, std::string>;

/// Reads "key=value key=value".
Expected<ConfigOptions> parseOptions(StringRef text);

/// Fails on a key that cannot be a pass option.
Expected<std::vector<Setting>> toSettings(const ConfigOptions &options);

/// Returns the name and a line of help for each key that is also a pass option.
std::vector<std::pair<StringRef, StringRef>> getOptionKeys();

/// Returns a JSON Schema for configuration files.
llvm::json::Value getConfigSchema();

/// Returns a `page` of the docs with its tables of keys written anew. Each
/// follows a comment such as `<!-- Generated: config keys, model -->`.
Expected<std::string> fillKeyTables(StringRef page);

/// Converts camelCase and kebab-case, and resolves aliases.
std::string normalizeKey(StringRef key);

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_CONFIG_H
