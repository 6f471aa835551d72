//===- ConfigValues.cpp - Reading and writing one key's value -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Config/ConfigValues.h"

#include "quantopt/Support/Files.h"
#include "quantopt/Support/Json.h"
#include "quantopt/Support/Names.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

#include <cmath>

using namespace quantopt;
using namespace quantopt::codec;

Expected<bool> Flag::parse(StringRef text) const {
  std::string lower = text.lower();
  if (llvm::is_contained({"true", "yes", "on", "1"}, lower))
    return true;
  if (llvm::is_contained({"false", "no", "off", "0"}, lower))
    return false;
  return makeError("must be true or false, not '{0}'", text);
}

Expected<QuantConfig::Check> CheckMode::parse(StringRef text) const {
  if (text.equals_insensitive("error"))
    return QuantConfig::Check::Fail;
  if (std::optional<bool> isOn = llvm::expectedToOptional(Flag().parse(text)))
    return *isOn ? QuantConfig::Check::Warn : QuantConfig::Check::Off;
  return makeError("must be true, false or error, not '{0}'", text);
}

llvm::json::Value CheckMode::print(QuantConfig::Check value) const {
  if (value == QuantConfig::Check::Fail)
    return "error";
  return value == QuantConfig::Check::Warn;
}

Expected<double> Number::parse(StringRef text) const {
  double value = 0;
  if (text.getAsDouble(value) || std::isnan(value) || value < min ||
      value > max)
    return makeError("must be a number from {0} to {1}, not '{2}'",
                     formatNumber(min), formatNumber(max), text);
  return value;
}

Expected<int64_t> Integer::parse(StringRef text) const {
  double value = 0;
  if (text.getAsDouble(value) || value != std::floor(value) ||
      value < static_cast<double>(min) || value > static_cast<double>(max))
    return makeError("must be an integer from {0} to {1}, not '{2}'", min, max,
                     text);
  return static_cast<int64_t>(value);
}

Expected<int64_t> BitWidth::parse(StringRef text) const {
  double bits = 0;
  if (text.getAsDouble(bits) ||
      !llvm::is_contained({2.0, 4.0, 8.0, 16.0}, bits))
    return makeError("must be 2, 4, 8 or 16, not '{0}'", text);
  return static_cast<int64_t>(bits);
}

Expected<double> Percentile::parse(StringRef text) const {
  double value = 0;
  // Shifting the text keeps 99.99 and 0.9999 the very same number.
  if (!text.getAsDouble(value) && value > 1 &&
      StringRef((text + "e-2").str()).getAsDouble(value))
    value = text.getAsDouble(value) ? 0 : value / 100;
  if (std::isnan(value) || value <= 0.5 || value > 1)
    return makeError(
        "must be a fraction above 0.5 and up to 1, or a percentage "
        "above 50 and up to 100, not '{0}'",
        text);
  return value;
}

llvm::json::Value Text::print(const std::string &value) const {
  if (value.empty())
    return nullptr;
  return toValidUtf8(value);
}

Expected<QuantType> TypeName::parse(StringRef text) const {
  if (std::optional<QuantType> type = QuantType::parse(text))
    return *type;
  return makeError("must be int or uint, then 2, 4, 8 or 16, then perhaps "
                   "_narrow, not '{0}'",
                   text);
}

Expected<Shard> ShardOf::parse(StringRef text) const {
  auto [index, count] = text.split('/');
  Shard shard;
  if (index.getAsInteger(10, shard.index) ||
      count.getAsInteger(10, shard.count) || shard.count == 0 ||
      shard.index > shard.count)
    return makeError("must be i/n with i from 0 to n, not '{0}'", text);
  // Shards may be counted from 0 or from 1, so shard n/n is shard 0/n.
  shard.index %= shard.count;
  return shard;
}

llvm::json::Value ShardOf::print(Shard shard) const {
  return llvm::formatv("{0}/{1}", shard.index, shard.count).str();
}

Expected<Shape> Size::parse(StringRef text) const {
  constexpr int64_t kMaxSide = 1 << 14;
  if (text.empty())
    return Shape();
  std::optional<Shape> size = parseShape(text);
  if (!size || size->empty() || size->size() > 2 ||
      *llvm::min_element(*size) < 1 || *llvm::max_element(*size) > kMaxSide)
    return makeError(
        "must be a length, or HEIGHTxWIDTH, from 1 to {0}, not '{1}'", kMaxSide,
        text);
  return *size;
}

llvm::json::Value Size::print(const Shape &size) const {
  return Text().print(size.empty() ? "" : formatShape(size));
}

Expected<size_t> codec::parseChoice(StringRef text, ArrayRef<StringRef> names) {
  auto simplify = [](StringRef name) {
    std::string plain = name.lower();
    llvm::erase_if(plain, [](char c) { return c == '_' || c == '-'; });
    return plain;
  };
  for (auto [index, name] : llvm::enumerate(names))
    if (simplify(name) == simplify(text) || text == std::to_string(index))
      return index;
  return makeError("must be one of {0}, or its index, not '{1}'",
                   formatNames(names, names.size()), text);
}

Expected<std::string> codec::getScalar(const Setting &setting,
                                       bool joinsExtents) {
  if (setting.isList && !joinsExtents)
    return makeError("takes one value, not a list");
  return llvm::join(setting.values, "x");
}

SmallVector<StringRef> codec::getEntries(const Setting &setting) {
  SmallVector<StringRef> entries(setting.values.begin(), setting.values.end());
  if (!setting.isList) {
    StringRef text = entries.pop_back_val();
    if (text.starts_with("[") && text.ends_with("]"))
      text = text.drop_front().drop_back();
    text.split(entries, ',', /*MaxSplit=*/-1, /*KeepEmpty=*/false);
    for (StringRef &entry : entries)
      entry = entry.trim();
  }
  return entries;
}

SmallVector<StringRef> codec::getPaths(const Setting &setting) {
  SmallVector<StringRef> entries = getEntries(setting);
  if (setting.isList)
    return entries;
  auto exists = [&](StringRef path) {
    return llvm::sys::fs::exists(resolvePath(setting, path)) &&
           !llvm::sys::fs::is_directory(resolvePath(setting, path));
  };
  SmallVector<StringRef> paths;
  for (const StringRef *first = entries.begin(); first != entries.end();) {
    auto upTo = [&](StringRef last) {
      return StringRef(first->begin(), last.end() - first->begin());
    };
    const StringRef *last =
        std::find_if(first, std::as_const(entries).end(),
                     [&](StringRef each) { return exists(upTo(each)); });
    if (last == entries.end())
      last = first;
    paths.push_back(upTo(*last));
    first = last + 1;
  }
  return paths;
}

std::string codec::resolvePath(const Setting &setting, StringRef path) {
  std::string joined = joinBeside(setting.file, path);
  bool isKeyword = setting.key == "data" && path == kRandomData &&
                   !llvm::sys::fs::exists(joined);
  return path.empty() || isKeyword ? path.str() : joined;
}

bool Target::isFile(StringRef target) {
  return hasExtension(target, ".yaml") || hasExtension(target, ".yml") ||
         hasExtension(target, ".json");
}

/// A configuration may give a class by its position, so new ones come last.
Expected<std::string> codec::CpuClass::parse(StringRef text) const {
  QO_ASSIGN(size_t index, parseChoice(text, kCpuClasses));
  if (kCpuClasses[index] != "host")
    return kCpuClasses[index].str();
  if (llvm::Triple(llvm::sys::getProcessTriple()).isAArch64())
    return "arm";
  llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
  return features.lookup("avx512vnni") || features.lookup("avxvnni") ? "vnni"
                                                                     : "avx2";
}

llvm::json::Object codec::describe(const CpuClass &) {
  return describeChoice(kCpuClasses);
}
