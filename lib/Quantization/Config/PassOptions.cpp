//===- PassOptions.cpp - Reads keys that are given as options -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Config/ConfigKeys.h"

using namespace quantopt;

static char getClosing(char opening) {
  if (opening == '{')
    return '}';
  return opening == '"' || opening == '\'' ? opening : 0;
}

/// Removes the first option from `text`, and returns it. It ends at a space
/// outside of quotes and braces.
static StringRef takeOption(StringRef &text) {
  SmallVector<char> open;
  size_t end = 0;
  for (; end < text.size() && (!open.empty() || text[end] != ' '); ++end) {
    if (!open.empty() && text[end] == open.back())
      open.pop_back();
    else if (getClosing(text[end]) && (open.empty() || open.back() == '}'))
      open.push_back(getClosing(text[end]));
  }
  return std::exchange(text, text.drop_front(end)).take_front(end);
}

Expected<ConfigOptions> quantopt::parseOptions(StringRef text) {
  ConfigOptions options;
  while (!(text = text.ltrim()).empty()) {
    StringRef option = takeOption(text);
    auto [name, value] = option.split('=');
    if (!option.contains('='))
      value = "true";
    if (value.size() > 1 && value.back() == getClosing(value.front()))
      value = value.drop_front().drop_back();
    if (options.try_emplace(normalizeKey(name), value).first->second != value)
      return makeError("'{0}' is given twice, with different values", name);
  }
  return options;
}

Expected<std::vector<Setting>>
quantopt::toSettings(const ConfigOptions &options) {
  std::vector<Setting> settings;
  for (const auto &[name, value] : options) {
    Setting setting{
        .key = normalizeKey(name), .values = {value}, .origin = "pass option"};
    if (setting.key == kCustomConfigsKey || setting.key == kLayerOverridesKey)
      return makeError("'{0}' needs a file; pass it as config=FILE", name);
    QO_ASSIGN(const ConfigKey *key, findConfigKey(setting));
    if (key->scope == ConfigKey::Scope::NodeOnly)
      return makeError("'{0}' applies to a node; set it in a file, under '{1}'",
                       name, kCustomConfigsKey);
    // An unset variable of a script would otherwise go unnoticed.
    if (value.empty() &&
        (setting.key == "data" || setting.key == "statistics.load_path"))
      return makeError("'{0}' is empty; give it a path, or leave it out", name);
    settings.push_back(std::move(setting));
  }
  return settings;
}
