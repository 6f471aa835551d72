//===- KeyTables.cpp - The tables of keys in the docs ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Config/ConfigKeys.h"
#include "Targets/TargetKeys.h"
#include "quantopt/Support/Json.h"
#include "llvm/ADT/StringExtras.h"

using namespace quantopt;

static std::string formatRow(ArrayRef<std::string> cells) {
  std::string row = "|";
  for (const std::string &cell : cells)
    row += cell.empty() ? " |" : " " + cell + " |";
  return row + "\n";
}

static std::string quote(StringRef text) { return ("`" + text + "`").str(); }

static std::string formatDefault(const ConfigKey &key) {
  if (!key.defaultText.empty() || !key.get)
    return key.defaultText.str();
  llvm::json::Value value = key.get(QuantConfig());
  if (std::optional<StringRef> text = value.getAsString())
    return text->empty() ? "" : quote(*text);
  return value == nullptr || value.getAsArray() ? "" : formatJson(value);
}

static std::string formatConfigTable(StringRef table) {
  std::string rows;
  for (const ConfigKey &key : getConfigKeys()) {
    if (key.table != table)
      continue;
    const char *perNode = key.scope == ConfigKey::Scope::NodeOnly ? "only"
                          : key.isPerNode()                       ? "yes"
                                                                  : "";
    rows += formatRow({quote(key.name), formatDefault(key), perNode,
                       key.isRecorded() ? "yes" : "", key.help.str()});
  }
  if (table == "model")
    rows +=
        formatRow({quote(kCustomConfigsKey) + ", " + quote(kLayerOverridesKey),
                   "", "", "yes", kOverridesHelp.str()});
  if (rows.empty())
    return "";
  return "| Key | Default | Per node | Recorded | Meaning "
         "|\n|---|---|---|---|---|\n" +
         rows;
}

static std::string formatTargetTable(StringRef table) {
  std::string rows;
  for (const TargetKey &key : listTargetKeys(table))
    rows += formatRow({quote(llvm::join(llvm::split(key.name, '/'), ".")),
                       key.defaultText.str(), key.help.str()});
  return rows.empty() ? ""
                      : "| Key | Default | Meaning |\n|---|---|---|\n" + rows;
}

Expected<std::string> quantopt::fillKeyTables(StringRef page) {
  std::string filled;
  while (!page.empty()) {
    auto [line, rest] = page.split('\n');
    page = rest;
    filled += line.str() + "\n";
    StringRef name = line;
    if (!name.consume_front("<!-- Generated: ") || !name.consume_back(" -->"))
      continue;
    std::string table;
    if (name.consume_front("config keys, "))
      table = formatConfigTable(name);
    else if (name.consume_front("target keys, "))
      table = formatTargetTable(name);
    if (table.empty())
      return makeError("'{0}' names no table of keys; correct or remove it",
                       line);
    filled += "\n" + table;
    page.consume_front("\n");
    while (page.starts_with("|"))
      page = page.split('\n').second;
  }
  return filled;
}
