//===- Config.cpp - Resolving levels of configuration ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Quantization/Config.h"

#include "Config/ConfigKeys.h"
#include "Config/ConfigValues.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Json.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FileSystem.h"

using namespace quantopt;
namespace json = llvm::json;
using Scope = ConfigKey::Scope;
using Mode = CalibrationConfig::Mode;

std::string QuantConfig::locate(StringRef key) const {
  auto found = origins.find(key);
  return found == origins.end() ? "configuration" : found->second;
}

bool QuantConfig::isExplicit(StringRef key) const {
  return origins.contains(key) &&
         !StringRef(origins.at(key)).starts_with(kRecordedOrigin);
}

namespace {
/// Applies the settings of one level, and remembers which fields they set.
class LevelResolver {
public:
  LevelResolver(QuantConfig &config, bool isPerNode)
      : config(config), isPerNode(isPerNode) {}

  Error apply(const Setting &setting) {
    QO_ASSIGN(const ConfigKey *key, findConfigKey(setting));
    std::string place = setting.origin + ": '" + setting.key + "'";
    if (isPerNode && !key->isPerNode())
      return makeError("{0} applies to the whole model, not to a node", place);
    if (!isPerNode && key->scope == Scope::NodeOnly)
      return makeError("{0} applies to a node; set it under '{1}'", place,
                       kCustomConfigsKey);
    if (key->set)
      return setField(*key, setting, setting);
    if (!key->expand)
      return makeError("{0} can only be a pass option", place);
    QO_ASSIGN(ConfigKey::Expansion fields,
              inContext(place, key->expand(setting)));
    for (const auto &[field, value] : fields)
      QO_TRY(setField(field, value, setting));
    return Error::success();
  }

  /// Makes a level that tunes a method select it too, so that no key is
  /// ignored.
  Error applyImplications() {
    // `weight_only` and `activations.dynamic` exclude each other, so setting
    // one turns off the other if an earlier level has set that.
    NodeConfig &node = config.node;
    if (has("weight_only") && node.weightOnly && !has("activations.dynamic"))
      node.isDynamic = false;
    if (has("activations.dynamic") && node.isDynamic && !has("weight_only"))
      node.weightOnly = false;

    CalibrationConfig &calibration = node.calibration;
    bool tunesHistogram = hasPrefix("histogram.");
    bool tunesPercentile = hasPrefix("max_percentile.");
    if (has("histogram.percentile") && !has("histogram.search_type"))
      calibration.histogram.searchType = CalibrationConfig::Search::Percentile;
    bool picksPercentile = hasPrefix("statistics.percentile");
    if (picksPercentile)
      QO_TRY(pickPercentile());
    if (!has("mode") && tunesHistogram != tunesPercentile)
      calibration.mode = tunesHistogram ? Mode::Histogram : Mode::MaxPercentile;
    else if (!has("mode") && picksPercentile &&
             calibration.getCalibratorName() != "histogram_percentile")
      calibration.mode = Mode::MaxPercentile;

    bool selectsMode =
        has("mode") || tunesHistogram || tunesPercentile || picksPercentile;
    bool tunesFit = hasPrefix("fast_dist.");
    if (!has("fast_dist.apply") && (selectsMode || tunesFit))
      calibration.fastDist.apply = tunesFit && !has("mode");
    if (!has("calibrator") && (selectsMode || tunesFit))
      calibration.calibrator.clear();
    return Error::success();
  }

private:
  bool has(StringRef field) const { return setBy.contains(field); }
  bool hasPrefix(StringRef prefix) const {
    auto next = setBy.lower_bound(prefix);
    return next != setBy.end() && next->first.starts_with(prefix);
  }

  Error pickPercentile() {
    const Setting &cause = *setBy.lower_bound("statistics.percentile")->second;
    if (config.percentileIndex >= std::ssize(config.percentiles))
      return makeError("{0}: 'statistics.percentile_index' is {1}, but "
                       "'statistics.percentiles' has {2} entries",
                       cause.origin, config.percentileIndex,
                       config.percentiles.size());
    std::string value =
        formatNumber(config.percentiles[config.percentileIndex]);
    QO_TRY(setField("max_percentile.percentile", value, cause));
    return setField("histogram.percentile", value, cause);
  }

  Error setField(StringRef field, const std::string &value,
                 const Setting &cause) {
    Setting setting{field.str(), {value}};
    return setField(*cantFail(findConfigKey(setting)), setting, cause);
  }

  Error setField(const ConfigKey &key, const Setting &value,
                 const Setting &cause) {
    json::Value before = key.get(config);
    QO_TRY(inContext(cause.origin + ": '" + cause.key + "'",
                     key.set(config, value)));
    auto [earlier, isNew] = setBy.try_emplace(key.name, &cause);
    if (!isNew && before != key.get(config))
      return makeError(
          "{0}: '{1}' contradicts '{2}' ({3}): one makes '{4}' {5}, "
          "and the other {6}; remove one of them",
          cause.origin, cause.key, earlier->second->key,
          earlier->second->origin, key.name, key.get(config), before);
    config.origins[key.name] = cause.origin;
    config.spellings[key.name] = cause.key;
    return Error::success();
  }

  QuantConfig &config;
  bool isPerNode;
  std::map<StringRef, const Setting *> setBy;
};

} // namespace

static Error applySettings(ArrayRef<Setting> settings, QuantConfig &config,
                           bool isPerNode, bool withImplications = true) {
  LevelResolver resolver(config, isPerNode);
  for (const Setting &setting : settings)
    QO_TRY(resolver.apply(setting));
  return withImplications ? resolver.applyImplications() : Error::success();
}

Error quantopt::applyOverride(const Override &entry, NodeConfig &node) {
  QuantConfig config{.node = node};
  QO_TRY(applySettings(entry.settings, config, /*isPerNode=*/true));
  node = config.node;
  return Error::success();
}

Error QuantConfig::apply(const ConfigLevel &level) {
  QO_TRY(applySettings(level.settings, *this, /*isPerNode=*/false));
  for (auto [from, into] : {std::pair(&level.customConfigs, &customConfigs),
                            {&level.layerOverrides, &layerOverrides}}) {
    for (const auto &[pattern, entry] : *from) {
      NodeConfig trial = node;
      QO_TRY(applyOverride(entry, trial));
      (*into)[pattern] = entry;
    }
  }
  return Error::success();
}

ArrayRef<Preset> quantopt::getPresets() {
  // docs/Configuration.md gives the reasons.
  static constexpr Preset kPresets[] = {
      {"classification",
       "{mode: Histogram, histogram.search_type: MSE, min_clip_ratio: 0}"},
      {"detection",
       "{mode: Histogram, histogram.search_type: MSE, min_clip_ratio: 0.9}"},
      {"transformer", "{mode: MaxPercentile, max_percentile.percentile: "
                      "99.999, min_clip_ratio: 0}"},
      {"llm_int8", "{activations.dynamic: true, statistics.layers_only: true, "
                   "weights: {level: block, bits: 8, mode: symmetric}}"},
      {"llm_int4", "{activations.dynamic: true, statistics.layers_only: true, "
                   "effort: high, wide_share: 0.2, weights: {level: block, "
                   "bits: 4, mode: affine}}"},
      {"decoder",
       "{activations.dynamic: true, weights: {level: block, bits: 8, mode: "
       "symmetric}}",
       /*isDecoderDefault=*/true},
  };
  return kPresets;
}

static const Preset *findPreset(const QuantConfig &config) {
  const Preset *found = llvm::find_if(getPresets(), [&](const Preset &preset) {
    return preset.name == config.preset;
  });
  return found == getPresets().end() ? nullptr : found;
}

static ConfigLevel parsePreset(const Preset &preset) {
  return cantFail(parseConfig(preset.settings, kPresetOrigin));
}

static const Setting *findSetting(ArrayRef<Setting> settings, StringRef key) {
  const auto *found =
      llvm::find_if(settings, [&](const Setting &s) { return s.key == key; });
  return found == settings.end() ? nullptr : found;
}

bool quantopt::hasDecoderDefaults(const QuantConfig &config) {
  const Preset *preset = findPreset(config);
  return preset && preset->isDecoderDefault;
}

bool quantopt::isInPreset(const QuantConfig &config, StringRef key) {
  const Preset *preset = findPreset(config);
  return preset && findSetting(parsePreset(*preset).settings, key);
}

static Error applyPreset(const Setting &setting, QuantConfig &config) {
  std::string place = setting.origin + ": 'preset'";
  QO_ASSIGN(std::string name,
            inContext(place, codec::getScalar(setting, false)));
  config.preset.clear();
  if (name.empty())
    return Error::success();
  auto names = llvm::map_to_vector(
      getPresets(), [](const Preset &preset) { return preset.name; });
  QO_ASSIGN(size_t index, inContext(place, codec::parseChoice(name, names)));
  config.preset = names[index];
  return config.apply(parsePreset(getPresets()[index]));
}

/// Checks the combinations of keys that only all levels together decide.
static Error checkResolved(const QuantConfig &config) {
  QO_TRY(checkNodeConfig(config.node,
                         [&](StringRef key) { return config.locate(key); }));
  const Goal &goal = config.goal;
  if (config.repairs == true && config.check == QuantConfig::Check::Off)
    return makeError("{0}: 'repair' needs the samples that 'check=false' "
                     "leaves out; drop one of the two",
                     config.locate("repair"));
  if (config.check == QuantConfig::Check::Off &&
      config.checkRuntime != "auto" && config.checkRuntime != "false")
    return makeError("{0}: 'check.runtime' is a part of the check, which "
                     "'check=false' turns off; drop one of the two",
                     config.locate("check.runtime"));
  if (goal.speed == true && config.node.hasDynamicBlocks())
    return makeError(
        "{0}: 'goal.speed' has no costs for blocks; drop one of the two",
        config.locate("goal.speed"));
  if (!config.loadPaths.empty() && config.shard.count > 1)
    return makeError(
        "{0}: 'shard' contradicts 'statistics.load_path', which runs no sample",
        config.locate("shard"));
  if (config.image.divisor == ImageOptions().divisor &&
      llvm::any_of(config.image.mean, [](double mean) { return mean > 1; }))
    return makeError(
        "{0}: 'image.mean' is above 1, but pixels are first divided by 255; "
        "divide 'image.mean' and 'image.std' too, or set 'image.divisor' to 1",
        config.locate("image.mean"));
  return Error::success();
}

static Expected<ConfigLevel> loadConfig(StringRef pathOrText) {
  if (pathOrText.starts_with("{") && pathOrText.rtrim().ends_with("}"))
    return parseConfig(pathOrText, "config");
  QO_ASSIGN(auto buffer, readFile(pathOrText));
  return parseConfig(buffer->getBuffer(), pathOrText);
}

Error QuantConfig::applyOptions(ArrayRef<Setting> options) {
  ConfigLevel file;
  if (const Setting *option = findSetting(options, "config")) {
    QO_ASSIGN(file, loadConfig(option->values.front()));
  }
  ConfigLevel top{{options.begin(), options.end()}};
  const Setting *chosen = findSetting(top.settings, "preset");
  if (!chosen)
    chosen = findSetting(file.settings, "preset");
  if (chosen)
    QO_TRY(applyPreset(*chosen, *this));

  llvm::erase_if(file.settings, [](auto &s) { return s.key == "preset"; });
  llvm::erase_if(top.settings, [](const Setting &setting) {
    return llvm::is_contained({"config", "dump_config", "preset"}, setting.key);
  });
  QO_TRY(apply(file));
  QO_TRY(apply(top));
  return checkResolved(*this);
}

void QuantConfig::peekOptions(ArrayRef<Setting> options) {
  // A pipe can be read only once.
  consumeError(
      applyOptions(llvm::filter_to_vector(options, [](const Setting &setting) {
        StringRef path = setting.values.front();
        return setting.key != "config" ||
               (path != "-" && (!llvm::sys::fs::exists(path) ||
                                llvm::sys::fs::is_regular_file(path)));
      })));
}

/// Puts `value` into nested objects, by the parts of `key`.
static void insertNested(json::Object &root, StringRef key, json::Value value) {
  auto [section, rest] = key.split('.');
  // A section that is also a key, as `check` is, holds that key's value, so the
  // keys within it stay flat.
  if (rest.empty() || llvm::any_of(getConfigKeys(), [&](const ConfigKey &each) {
        return each.name == section;
      })) {
    root[key] = std::move(value);
    return;
  }
  json::Value &nested = root.try_emplace(section, json::Object()).first->second;
  (*nested.getAsObject())[rest] = std::move(value);
}

static json::Value toJson(const Overrides &overrides) {
  json::Object patterns;
  for (const auto &[pattern, entry] : overrides) {
    json::Object fields;
    for (const Setting &setting : entry.settings) {
      // Keys for nodes all take one value. Numbers and flags shed their quotes.
      const std::string &text = setting.values.front();
      fields[setting.key] = llvm::expectedToOptional(json::parse(text))
                                .value_or(codec::Text().print(text));
    }
    patterns[pattern] = std::move(fields);
  }
  return patterns;
}

json::Value QuantConfig::toJson(bool withSampleKeys) const {
  json::Object root;
  const QuantConfig defaults;
  for (const ConfigKey &key : getConfigKeys()) {
    bool isKept = (key.isRecorded() && key.scope != Scope::NodeOnly) ||
                  (key.scope == Scope::Transient && withSampleKeys &&
                   key.get(*this) != key.get(defaults));
    // A key for photos is kept even at its default, because setting it keeps
    // the files beside the model from deciding how photos are prepared.
    isKept |=
        withSampleKeys && key.has(Need::Photos) && origins.contains(key.name);
    if (isKept && key.get && key.get(*this) != nullptr)
      insertNested(root, key.name, key.get(*this));
  }
  // `method` is what people know, but it implies per-channel weights.
  if (node.weights.level == QuantScheme::Level::Channel) {
    bool isAffine = node.activations.mode == QuantScheme::Mode::Affine;
    root.erase("cross_layer");
    root["method"] =
        kMethodNames[(isAffine ? 2 : 0) + (node.crossLayer ? 1 : 0)];
  }
  if (!customConfigs.empty())
    root[kCustomConfigsKey] = ::toJson(customConfigs);
  if (!layerOverrides.empty())
    root[kLayerOverridesKey] = ::toJson(layerOverrides);
  return root;
}

json::Value quantopt::getDifference(const NodeConfig &node,
                                    const NodeConfig &base) {
  const QuantConfig after{.node = node};
  const QuantConfig before{.node = base};
  json::Object fields;
  for (const ConfigKey &key : getConfigKeys())
    if (key.isPerNode() && key.get && key.get(after) != key.get(before))
      fields[key.name] = key.get(after);
  return fields;
}

Expected<NodeConfig> quantopt::addDifference(const NodeConfig &base,
                                             const json::Value &difference) {
  QO_ASSIGN(ConfigLevel level,
            parseConfig(formatJson(difference), kRecordedOrigin));
  QuantConfig config{.node = base};
  QO_TRY(applySettings(level.settings, config, /*isPerNode=*/true,
                       /*withImplications=*/false));
  QO_TRY(checkNodeConfig(config.node,
                         [&](StringRef key) { return config.locate(key); }));
  return config.node;
}
