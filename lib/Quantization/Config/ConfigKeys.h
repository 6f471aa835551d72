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

/// A key is a field of `QuantConfig`, or a shorthand for some.
struct ConfigKey {
  enum class Scope : uint8_t {
    /// For the whole model, or for some nodes.
    Anywhere,
    NodeOnly,
    ModelOnly,
    /// For the whole model, and left out of a quantized one.
    Samples,
    /// Acts when it is given, and is never recorded.
    Action,
  };
  using Expansion = SmallVector<std::pair<StringRef, std::string>, 3>;

  StringRef name;
  Scope scope;
  StringRef help;
  std::function<Error(QuantConfig &, const Setting &)> set;
  /// Null for an unset value.
  std::function<llvm::json::Value(const QuantConfig &)> get;
  std::function<Expected<Expansion>(const Setting &)> expand;

  /// The JSON Schema of its values; null for text.
  llvm::json::Value schema = nullptr;

  bool isPerNode() const { return scope <= Scope::NodeOnly; }
};

/// Flattens JSON or YAML, whatever its keys. Slashes join the levels.
Expected<std::vector<Setting>> parseSettings(StringRef text, StringRef file);

ArrayRef<ConfigKey> getConfigKeys();

/// Fails with the nearest valid key.
Expected<const ConfigKey *> findConfigKey(const Setting &setting);

inline constexpr StringRef kMethodNames[] = {
    "WChALayer", "WChAMulti", "WChALayerZeropoint", "WChAMultiZeropoint"};
/// What a decoder gets if the user has chosen no scheme.
inline constexpr StringRef kDecoderPreset = "decoder";
inline constexpr StringRef kPresetNames[] = {"classification", "detection",
                                             "transformer",    "llm_int8",
                                             "llm_int4",       kDecoderPreset};
inline constexpr StringRef kCustomConfigsKey = "custom_quantization_configs";
inline constexpr StringRef kLayerOverridesKey = "layer_overrides";

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_CONFIG_CONFIGKEYS_H
