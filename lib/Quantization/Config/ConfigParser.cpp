//===- ConfigParser.cpp - From JSON or YAML to settings -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Config/ConfigKeys.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Limits.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/YAMLParser.h"

using namespace quantopt;
namespace yaml = llvm::yaml;

namespace {

/// Flattens nested maps into dotted keys. JSON is read as the YAML that it is.
class ConfigParser {
public:
  ConfigParser(StringRef file, bool takesAnyKey)
      : file(file), takesAnyKey(takesAnyKey) {
    sources.setDiagHandler(
        [](const llvm::SMDiagnostic &diagnostic, void *context) {
          auto *self = static_cast<ConfigParser *>(context);
          if (self->syntaxError.empty())
            self->syntaxError =
                llvm::formatv("{0}:{1}: invalid JSON or YAML: {2}", self->file,
                              diagnostic.getLineNo(), diagnostic.getMessage());
        },
        this);
  }

  Expected<ConfigLevel> parse(StringRef text) {
    yaml::Stream stream(text, sources);
    Error error = parseDocuments(stream);
    // The parser is lazy, so broken syntax may first show as something else.
    if (!syntaxError.empty()) {
      consumeError(std::move(error));
      return llvm::createStringError(syntaxError);
    }
    QO_TRY(std::move(error));
    return std::move(level);
  }

private:
  Error parseDocuments(yaml::Stream &stream) {
    for (yaml::Document &document : stream) {
      yaml::Node *root = document.getRoot();
      if (!root || llvm::isa<yaml::NullNode>(root))
        continue;
      auto *map = llvm::dyn_cast<yaml::MappingNode>(root);
      if (!map)
        return makeError("{0}: expected keys and values", locate(root));
      QO_TRY(takesAnyKey ? flatten(*map, "")
                         : parseMap(*map, "", level.settings));
    }
    return Error::success();
  }

  std::string locate(yaml::Node *node) const {
    llvm::SMLoc start = node->getSourceRange().Start;
    unsigned buffer = sources.FindBufferContainingLoc(start);
    if (buffer == 0)
      return file.str();
    // `FindLineNumber` finds the column too, which is slow in one long line.
    unsigned line =
        sources.getBufferInfo(buffer).getLineNumber(start.getPointer());
    return (file + ":" + llvm::Twine(line)).str();
  }

  /// Null reads as the empty text.
  static std::optional<std::string> getScalar(yaml::Node *node) {
    if (!node || llvm::isa<yaml::NullNode>(node))
      return "";
    auto *scalar = llvm::dyn_cast<yaml::ScalarNode>(node);
    if (!scalar)
      return std::nullopt;
    if (llvm::is_contained({"null", "Null", "None", "~"},
                           scalar->getRawValue().trim()))
      return "";
    llvm::SmallString<64> storage;
    return scalar->getValue(storage).str();
  }

  template <typename Visit>
  Error forEachEntry(yaml::MappingNode &map, Visit visit) {
    for (yaml::KeyValueNode &entry : map) {
      yaml::Node *key = entry.getKey();
      std::string origin = key ? locate(key) : file.str();
      std::optional<std::string> name = getScalar(key);
      if (!name || name->empty())
        return makeError("{0}: expected a key", origin);
      QO_TRY(visit(*name, origin, entry.getValue()));
    }
    return Error::success();
  }

  Error parseOverrides(yaml::Node *node, const Setting &section,
                       Overrides &overrides) {
    if (getScalar(node) == "")
      return Error::success();
    auto *map = llvm::dyn_cast<yaml::MappingNode>(node);
    if (!map)
      return makeError("{0}: '{1}' must map node names to keys", section.origin,
                       section.key);
    return forEachEntry(*map, [&](const std::string &pattern,
                                  const std::string &origin,
                                  yaml::Node *value) {
      auto *fields = llvm::dyn_cast_or_null<yaml::MappingNode>(value);
      if (!fields)
        return makeError("{0}: expected keys and values for '{1}'", origin,
                         pattern);
      overrides[pattern].origin = origin;
      return parseMap(*fields, "", overrides[pattern].settings);
    });
  }

  Error parseValues(yaml::Node *node, Setting &setting) {
    auto append = [&](yaml::Node *element, StringRef prefix) -> Error {
      std::optional<std::string> text = getScalar(element);
      if (!text)
        return makeError("{0}: '{1}' takes plain values", setting.origin,
                         setting.key);
      setting.values.push_back(prefix.str() + *text);
      return Error::success();
    };
    setting.isList =
        llvm::isa_and_nonnull<yaml::SequenceNode, yaml::MappingNode>(node);
    if (!setting.isList)
      return append(node, "");
    if (auto *byName = llvm::dyn_cast<yaml::MappingNode>(node))
      return forEachEntry(
          *byName, [&](const std::string &name, StringRef, yaml::Node *value) {
            return append(value, name + ":");
          });
    for (yaml::Node &element : *llvm::cast<yaml::SequenceNode>(node))
      QO_TRY(append(&element, ""));
    return Error::success();
  }

  Error flatten(yaml::MappingNode &map, const std::string &prefix) {
    return forEachEntry(
        map,
        [&](const std::string &name, const std::string &origin,
            yaml::Node *value) -> Error {
          Setting setting{.key =
                              prefix + llvm::convertToSnakeFromCamelCase(name),
                          .origin = origin};
          auto *nested = llvm::dyn_cast_or_null<yaml::MappingNode>(value);
          if (nested && llvm::count(prefix, '/') < 2) {
            size_t before = level.settings.size();
            QO_TRY(flatten(*nested, setting.key + "/"));
            if (level.settings.size() != before)
              return Error::success();
            // An empty map reads as null.
            value = nullptr;
          }
          QO_TRY(parseValues(value, setting));
          level.settings.push_back(std::move(setting));
          return Error::success();
        });
  }

  Error parseMap(yaml::MappingNode &map, const std::string &prefix,
                 std::vector<Setting> &settings) {
    return forEachEntry(
        map,
        [&](const std::string &name, const std::string &origin,
            yaml::Node *value) -> Error {
          Setting setting{.key = normalizeKey(prefix + name),
                          .origin = origin,
                          .file = file.str()};
          bool isTopLevel = &settings == &level.settings;
          // The key `$schema` is for editors, so its value is skipped.
          if (isTopLevel && setting.key == "$schema")
            return parseValues(value, setting);
          if (isTopLevel && setting.key == kCustomConfigsKey)
            return parseOverrides(value, setting, level.customConfigs);
          if (isTopLevel && setting.key == kLayerOverridesKey)
            return parseOverrides(value, setting, level.layerOverrides);

          // No key has more than three parts, which also bounds the recursion.
          auto *nested = llvm::dyn_cast_or_null<yaml::MappingNode>(value);
          if (nested && setting.key != "input_shapes" &&
              llvm::count(prefix, '.') < 2)
            return parseMap(*nested, prefix + name + ".", settings);
          QO_TRY(findConfigKey(setting).takeError());
          QO_TRY(parseValues(value, setting));
          settings.push_back(std::move(setting));
          return Error::success();
        });
  }

  StringRef file;
  bool takesAnyKey;
  llvm::SourceMgr sources;
  std::string syntaxError;
  ConfigLevel level;
};

} // namespace

/// Spells the `//` comments that editors allow in JSON as YAML does.
static void respellComments(std::string &text) {
  char quote = 0;
  for (size_t index = 0; index < text.size(); ++index) {
    bool startsLine = index == 0 || text[index - 1] == '\n';
    StringRef rest = StringRef(text).substr(index);
    if (startsLine)
      quote = 0;
    // An apostrophe within a word opens nothing.
    if (quote == '"' && rest.starts_with("\\"))
      ++index;
    else if (quote && rest.front() == quote)
      quote = 0;
    else if (!quote && (rest.front() == '"' ||
                        (rest.front() == '\'' &&
                         (startsLine || !llvm::isAlnum(text[index - 1])))))
      quote = rest.front();
    if (!quote && rest.starts_with("//") &&
        (startsLine || llvm::isSpace(text[index - 1])) &&
        !StringRef(text).take_front(index).rtrim().ends_with(":"))
      text[index] = '#';
  }
}

static Expected<ConfigLevel> parseText(StringRef text, StringRef file,
                                       bool takesAnyKey) {
  QO_ASSIGN(std::string decoded, inContext(file, decodeText(text)));
  respellComments(decoded);
  QO_TRY(inContext(file, checkBracketDepth(decoded, "#")));
  return ConfigParser(file, takesAnyKey).parse(decoded);
}

Expected<ConfigLevel> quantopt::parseConfig(StringRef text, StringRef file) {
  return parseText(text, file, /*takesAnyKey=*/false);
}

Expected<std::vector<Setting>> quantopt::parseSettings(StringRef text,
                                                       StringRef file) {
  QO_ASSIGN(ConfigLevel level, parseText(text, file, /*takesAnyKey=*/true));
  return std::move(level.settings);
}
