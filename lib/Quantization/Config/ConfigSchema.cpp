//===- ConfigSchema.cpp - The JSON Schema of a configuration --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Config/ConfigKeys.h"
#include "Config/ConfigValues.h"

using namespace quantopt;
using namespace quantopt::codec;
using llvm::json::Array;
using llvm::json::Object;

Object codec::describe(const Flag &) { return Object{{"type", "boolean"}}; }

Object codec::describe(const CheckMode &) {
  return Object{{"enum", Array{true, false, "error"}}};
}

Object codec::describe(const Integer &codec) {
  return Object{
      {"type", "integer"}, {"minimum", codec.min}, {"maximum", codec.max}};
}

Object codec::describe(const Number &codec) {
  return Object{
      {"type", "number"}, {"minimum", codec.min}, {"maximum", codec.max}};
}

Object codec::describe(const BitWidth &) {
  return Object{{"enum", Array{2, 4, 8, 16}}};
}

Object codec::describe(const Percentile &) {
  return Object{
      {"type", "number"}, {"exclusiveMinimum", 0.5}, {"maximum", 100}};
}

Object codec::describe(const Text &) { return Object{{"type", "string"}}; }

Object codec::describe(const TypeName &) {
  return Object{{"type", "string"}, {"pattern", "^u?int(2|4|8|16)(_narrow)?$"}};
}

Object codec::describe(const ShardOf &) {
  return Object{{"type", "string"}, {"pattern", "^[0-9]+/[0-9]+$"}};
}

Object codec::describe(const Size &) {
  return Object{{"type", Array{"integer", "string", "array"}}};
}

Object codec::describeChoice(ArrayRef<StringRef> names) {
  Array values;
  for (auto [index, name] : llvm::enumerate(names)) {
    values.push_back(name);
    if (name != name.lower())
      values.push_back(name.lower());
    values.push_back(index);
  }
  return Object{{"enum", std::move(values)}};
}

static Object makeSection(StringRef type = "") {
  Array types{"object"};
  if (!type.empty())
    types.push_back(type);
  return Object{{"type", std::move(types)},
                {"additionalProperties", false},
                {"properties", Object()}};
}

/// A dotted key may be written whole, or in its section.
static Object
describeKeys(llvm::function_ref<bool(const ConfigKey &)> isAllowed) {
  Object root = makeSection();
  Object &properties = *root.getObject("properties");
  // These two sections are also short for their first key.
  properties["fast_dist"] = makeSection("boolean");
  properties["max_percentile"] = makeSection("number");
  auto keys = llvm::make_filter_range(getConfigKeys(), isAllowed);
  auto refer = [](const ConfigKey &key) {
    return Object{{"$ref", "#/$defs/" + key.name.str()}};
  };
  for (const ConfigKey &key : keys)
    if (auto [section, name] = key.name.split('.'); !name.empty())
      (*properties.try_emplace(section, makeSection())
            .first->second.getAsObject()
            ->getObject("properties"))[name] = refer(key);
  // A key that is also a section, as `check` is, takes its own value or a map.
  for (const ConfigKey &key : keys)
    if (auto [entry, isNew] = properties.try_emplace(key.name, refer(key));
        !isNew)
      entry->second =
          Object{{"anyOf", Array{refer(key), std::move(entry->second)}}};
  return root;
}

llvm::json::Value quantopt::getConfigSchema() {
  Object definitions{
      {"node", describeKeys(std::mem_fn(&ConfigKey::isPerNode))}};
  for (const ConfigKey &key : getConfigKeys()) {
    if (!key.schema.getAsObject())
      continue;
    Object schema = *key.schema.getAsObject();
    if (key.name == "input_shapes")
      schema.getArray("anyOf")->push_back(Object{{"type", "object"}});
    schema["description"] = key.getPlainHelp();
    definitions[key.name] = std::move(schema);
  }

  Object root = describeKeys([](const ConfigKey &key) {
    return key.schema.getAsObject() && key.scope != ConfigKey::Scope::NodeOnly;
  });
  Object &properties = *root.getObject("properties");
  for (StringRef key : {kCustomConfigsKey, kLayerOverridesKey})
    properties[key] =
        Object{{"description",
                "Keys for the nodes that a name, a glob or an op kind selects"},
               {"type", "object"},
               {"additionalProperties", Object{{"$ref", "#/$defs/node"}}}};
  properties["calibration"] = Object{{"$ref", "#"}};
  properties["$schema"] = describe(Text());
  root["$schema"] = "https://json-schema.org/draft/2020-12/schema";
  root["title"] = "quant-opt configuration";
  root["$defs"] = std::move(definitions);
  return root;
}
