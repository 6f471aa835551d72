//===- ConfigKeys.cpp - The table of configuration keys -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Config/ConfigKeys.h"

#include "Config/KeyBuilders.h"
#include "quantopt/Support/Names.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace quantopt;

std::string ConfigKey::getPlainHelp() const {
  std::string plain;
  for (StringRef rest = help; !rest.empty(); rest = rest.drop_front()) {
    if (rest.starts_with("]("))
      rest = rest.drop_until([](char c) { return c == ')'; });
    else if (rest.front() != '`' && rest.front() != '[')
      plain += rest.front();
  }
  return plain;
}

ArrayRef<ConfigKey> quantopt::getConfigKeys() {
  static const std::vector<ConfigKey> keys = [] {
    std::vector<ConfigKey> all;
    auto add = [&](StringRef table, std::vector<ConfigKey> rows) {
      for (ConfigKey &key : rows)
        all.emplace_back(std::move(key)).table = table;
    };
    add("model", makeModelKeys());
    add("scheme", makeSchemeKeys());
    add("accuracy", makeAccuracyKeys());
    add("ranges", makeRangeKeys());
    add("integer form", makeIntegerKeys());
    add("samples", makeSampleKeys());
    add("images", makeImageKeys());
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
  // A pass option does not copy its help, so the texts must be static.
  static const auto summaries =
      llvm::map_to_vector(getConfigKeys(), [](const ConfigKey &key) {
        return StringRef(key.getPlainHelp()).split(". ").first.rtrim('.').str();
      });
  std::vector<std::pair<StringRef, StringRef>> keys;
  for (auto [key, summary] : llvm::zip_equal(getConfigKeys(), summaries))
    if (key.scope != ConfigKey::Scope::NodeOnly)
      keys.emplace_back(key.name, summary);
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
