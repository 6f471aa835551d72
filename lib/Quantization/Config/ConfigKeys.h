//===- ConfigKeys.h - The table of configuration keys ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_CONFIG_CONFIGKEYS_H
#define QUANTOPT_LIB_QUANTIZATION_CONFIG_CONFIGKEYS_H

#include "quantopt/Quantization/Config.h"
#include "llvm/Support/JSON.h"

namespace quantopt {

/// Tells what a key needs in order to have an effect. UnusedKeys.cpp tests each
/// need, and warns of the first that is not met. Unless its needs say
/// otherwise, a key also needs a layer that can be quantized.
enum class Need : uint8_t {
  /// The key has an effect even if no layer is left to quantize.
  NoLayer,
  /// The key needs no layer if the target is integer-only, because the lowering
  /// to the integer form reads it.
  LayerOrLowering,

  // One node must meet all the needs of this group that the key has.
  Weights,
  Activations,
  StaticActivations,
  StaticOrBlocks,
  NoDynamicBlocks,
  DynamicBlocks,
  FourBitBlocks,
  NoFormats,
  Costs,
  Blocks,
  AffineKernels,
  WideWeights,
  WideActivations,
  LowBitWeights,
  HalfSums,
  Saturation,
  HistogramMode,
  PercentileMode,
  Distribution,
  LeakyRelu,

  // Calibration must meet the needs of this group.
  OwnText,
  Photos,
  Steps,
  SampleRun,
  Samples,
  CheckOn,
};

/// A key sets a field of `QuantConfig`, or is a shorthand for other keys.
struct ConfigKey {
  enum class Scope : uint8_t {
    /// The key is for the whole model, or for some nodes.
    Anywhere,
    NodeOnly,
    ModelOnly,
    /// The key is for the whole model, which records it only until it is
    /// quantized.
    Transient,
    /// The key acts when it is given, and is never recorded.
    Action,
  };
  using Expansion = SmallVector<std::pair<StringRef, std::string>, 3>;

  StringRef name;
  Scope scope;
  /// This Markdown is the key's entry in docs/reference/Keys.md. `--help` shows
  /// the first sentence, which must fit on a line.
  StringRef help;
  SmallVector<Need, 4> needs;
  std::function<Error(QuantConfig &, const Setting &)> set;
  /// Returns null for an unset value.
  std::function<llvm::json::Value(const QuantConfig &)> get;
  std::function<Expected<Expansion>(const Setting &)> expand;

  /// This is the JSON Schema of the key's values, or null if the key works only
  /// on the command line.
  llvm::json::Value schema = nullptr;

  /// The docs show this in place of what `get` returns for the defaults.
  StringRef defaultText;
  /// This table of docs/reference/Keys.md lists the key.
  StringRef table;

  bool isPerNode() const { return scope <= Scope::NodeOnly; }
  /// Whether a quantized model records the key.
  bool isRecorded() const { return scope <= Scope::ModelOnly; }
  bool has(Need need) const { return llvm::is_contained(needs, need); }
  /// Returns `help` without its links and backticks.
  std::string getPlainHelp() const;

  ConfigKey withDefault(StringRef text) && {
    defaultText = text;
    return std::move(*this);
  }
};

/// Flattens JSON or YAML, whatever its keys. Slashes join the levels.
Expected<std::vector<Setting>> parseSettings(StringRef text, StringRef file);

ArrayRef<ConfigKey> getConfigKeys();

/// The error for an unknown key suggests the nearest valid key.
Expected<const ConfigKey *> findConfigKey(const Setting &setting);

/// The settings that a preset makes have this origin.
inline constexpr StringRef kPresetOrigin = "preset";

/// A preset is a named group of settings. Choosing it has no other effect.
struct Preset {
  StringRef name;
  /// The settings are written as in a configuration file.
  StringRef settings;
  /// Whether a decoder gets this preset if the user has chosen no scheme.
  bool isDecoderDefault = false;
};

ArrayRef<Preset> getPresets();

/// Whether the scheme of `config` is the default for decoders, which no user
/// has asked for.
bool hasDecoderDefaults(const QuantConfig &config);

/// Whether the preset of `config` has a setting for `key`.
bool isInPreset(const QuantConfig &config, StringRef key);

inline constexpr StringRef kMethodNames[] = {
    "WChALayer", "WChAMulti", "WChALayerZeropoint", "WChAMultiZeropoint"};
inline constexpr StringRef kCustomConfigsKey = "custom_quantization_configs";
inline constexpr StringRef kLayerOverridesKey = "layer_overrides";
/// These two keys hold further keys, so the parser reads them itself.
inline constexpr StringRef kOverridesHelp =
    "The overrides. Each maps [patterns](../Configuration.md#selecting-nodes) "
    "to keys, and both "
    "accept every per-node key. They work only in a file.";

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_CONFIG_CONFIGKEYS_H
