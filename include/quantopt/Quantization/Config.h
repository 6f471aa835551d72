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

/// One key and its value, as a user wrote them.
struct Setting {
  /// In snake_case, with dots between the levels.
  std::string key;
  SmallVector<std::string, 1> values;
  bool isList = false;
  /// "file:line" or the like, for messages.
  std::string origin;
  /// The file that paths are relative to; empty for the working directory.
  std::string file;
};

/// Settings for the nodes that a name, a glob or an op kind selects.
struct Override {
  std::string origin;
  std::vector<Setting> settings;
};
using Overrides = std::map<std::string, Override>;

/// What one source of configuration says: a preset, a file, or pass options.
struct ConfigLevel {
  std::vector<Setting> settings;
  Overrides customConfigs;
  Overrides layerOverrides;
};

/// A scheme whose sign and range follow its mode unless they are given.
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

  /// Follows from the target, which may have no unsigned type.
  bool prefersSigned = false;

  double getScaleMin(unsigned width) const {
    return width == 16 ? scaleMin16.value_or(scaleMin / 256) : scaleMin;
  }
  bool operator==(const SchemeSpec &) const = default;
};

/// All that can differ from node to node.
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
  /// Like `staysFloat`, but its weights may still take channel factors.
  bool isSensitive = false;
  /// Follows from the rounding.
  bool hasPowerOfTwoScales = false;
  /// Matmuls take the scales of their inputs at run time.
  bool isDynamic = false;

  /// Whether its tensors are stored as floats, and so need no ranges.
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

/// What mixed precision has to reach.
struct Goal {
  std::optional<double> sqnr, topOneDrop, size;
  std::string labels, savePath;
  /// Whether only the layers that gain time run on integers. Unset, the planner
  /// decides by the samples, the target and the scheme.
  std::optional<bool> speed;

  bool isForAccuracy() const { return sqnr || topOneDrop; }
  /// Whether bit widths are to be searched for.
  bool isSet() const { return isForAccuracy() || size; }
};

/// The origin of the settings that a module records.
inline constexpr StringRef kRecordedOrigin = "net.config";

/// The value of `data` that asks for random samples.
inline constexpr StringRef kRandomData = "random";

struct QuantConfig {
  enum class Effort : uint8_t { Fast, High };
  enum class Check : uint8_t { Off, Warn, Fail };
  std::string target = "onnxruntime";
  /// The class of CPU whose costs count, as the target names it.
  std::string cpu = "vnni";
  /// Whether it was named as `host`, which no file records.
  bool isForHost = false;
  std::string preset;
  /// The function to quantize; empty for the one that `findNetwork` finds.
  std::string entry;
  /// The tensors to cut the model at.
  std::vector<std::string> inputs, outputs;
  std::vector<std::string> inputShapes;
  std::optional<int64_t> opset;
  std::optional<int64_t> maxCalibDataSize;
  int64_t fastDistSamples = 16;
  Effort effort = Effort::Fast;
  Goal goal;
  Check check = Check::Warn;
  /// Each is "KIND" or "OUTPUT:KIND".
  std::vector<std::string> checkKinds;
  /// "auto", "true", "false", or the path of the runtime's library.
  std::string checkRuntime = "auto";
  /// Unset, it is on unless the scheme is coarse.
  std::optional<bool> repairs;
  /// The share of the weights in 4-bit blocks that may get 8 bits.
  double wideShare = 0;
  /// How many tokens a decoder writes for itself.
  std::optional<int64_t> ownText;
  bool packsWeights = false;
  bool showsSummary = false;
  bool listsFloatNodes = false;
  bool isStrict = false;
  std::optional<Rounding> rounding;
  ClusteringOptions tables;
  /// Whether the ports keep their float types. Unset, the file's format
  /// decides.
  std::optional<bool> keepsSignature;
  bool hasChannelsLast = false;
  bool measuresError = false;
  /// In MiB.
  int64_t memoryBudget = 1024;

  /// For each node that overrides nothing.
  NodeConfig node;
  std::vector<std::string> floatNodes;
  Overrides customConfigs;
  Overrides layerOverrides;

  // These say how to come by the statistics, and a quantized model omits them.
  // Paths are kept as they were typed, after the folder of the file that they
  // were typed in.
  std::string data;
  ImageOptions image;
  StateOptions state;
  int64_t threads = 0;
  Shard shard;
  std::string savePath;
  std::vector<std::string> loadPaths;
  /// Whether stored statistics hold the elements of the witnesses.
  bool keepsSamples = false;
  bool observesLayersOnly = false;
  std::vector<double> percentiles;
  int64_t percentileIndex = 0;

  /// Where each key was last set.
  llvm::StringMap<std::string> origins;
  /// The key that each field was last set through, such as a shorthand.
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

  /// The same, as a look ahead: it skips pipes, and leaves faults for later.
  void peekOptions(ArrayRef<Setting> options);

  /// Reads back through `parseConfig` and `apply`.
  llvm::json::Value toJson(bool withSampleKeys) const;
};

/// Whether the user has chosen a scheme that gives up accuracy on purpose.
bool isCoarse(const QuantConfig &config);

/// A file that a key names.
struct KeyFile {
  StringRef key;
  /// What it holds, as the ledger of files calls that.
  StringRef kind;
  std::string *path;
  bool isOutput = false;
};

/// The files that `config` names, with the inputs first.
SmallVector<KeyFile> listFiles(QuantConfig &config);

/// Enters those files in the ledger, with the ones that `options` name besides.
/// It fails if one that a user has just named cannot be read or written.
Error claimFiles(QuantConfig config, ArrayRef<Setting> options = {});

/// Writes a configuration file, whose paths lead from its own folder to the
/// same files.
Error writeConfig(QuantConfig config, StringRef path);

/// Parses JSON or YAML. `file` names it in messages, and anchors its paths.
Expected<ConfigLevel> parseConfig(StringRef text, StringRef file);

/// Applies the settings of one override.
Error applyOverride(const Override &entry, NodeConfig &node);

/// Fails on a combination that means nothing, such as blocked weights with
/// quantized activations. `locate` tells where the key at fault was set.
Error checkNodeConfig(const NodeConfig &node,
                      llvm::function_ref<std::string(StringRef key)> locate);

/// The keys in which `node` differs from `base`, and the way back.
llvm::json::Value getDifference(const NodeConfig &node, const NodeConfig &base);
Expected<NodeConfig> addDifference(const NodeConfig &base,
                                   const llvm::json::Value &difference);

/// Keys of the configuration, with their values spelled as in pass options.
using ConfigOptions = std::map<std::string, std::string>;

/// Reads "key=value key=value".
Expected<ConfigOptions> parseOptions(StringRef text);

/// Fails on a key that is no option.
Expected<std::vector<Setting>> toSettings(const ConfigOptions &options);

/// The name and a line of help for each key that is also a pass option.
std::vector<std::pair<StringRef, StringRef>> getOptionKeys();

/// A JSON Schema for configuration files.
llvm::json::Value getConfigSchema();

/// Returns a `page` of the docs with its tables of keys written anew. Each
/// follows a comment such as `<!-- Generated: config keys, model -->`.
Expected<std::string> fillKeyTables(StringRef page);

/// Converts camelCase and kebab-case, and resolves aliases.
std::string normalizeKey(StringRef key);

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_CONFIG_H
