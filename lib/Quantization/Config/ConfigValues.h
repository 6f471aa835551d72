//===- ConfigValues.h - Reading and writing one key's value ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_CONFIG_CONFIGVALUES_H
#define QUANTOPT_LIB_QUANTIZATION_CONFIG_CONFIGVALUES_H

#include "quantopt/Quantization/Config.h"
#include "llvm/Support/JSON.h"

// A codec has `Expected<T> parse(StringRef)` and `json::Value print(T)`.
// `OptionalOf` and `ListOf` build on one, and `read` applies any to a setting.

namespace quantopt::codec {

struct Flag {
  Expected<bool> parse(StringRef text) const;
  llvm::json::Value print(bool value) const { return value; }
};

/// Reads a flag, or "error".
struct CheckMode {
  Expected<QuantConfig::Check> parse(StringRef text) const;
  llvm::json::Value print(QuantConfig::Check value) const;
};

struct Integer {
  int64_t min, max;
  Expected<int64_t> parse(StringRef text) const;
  llvm::json::Value print(int64_t value) const { return value; }
};

struct Number {
  double min, max;
  Expected<double> parse(StringRef text) const;
  llvm::json::Value print(double value) const { return value; }
};

struct BitWidth : Integer {
  Expected<int64_t> parse(StringRef text) const;
};

/// Reads a fraction or a percentage, and keeps it as a fraction.
struct Percentile : Number {
  Expected<double> parse(StringRef text) const;
};

struct Text {
  Expected<std::string> parse(StringRef text) const { return text.str(); }
  llvm::json::Value print(const std::string &value) const;
};

/// A relative path starts from the folder of the file that gives it.
struct Path : Text {};

/// Reads the name of a built-in target, or the path of a target file.
struct TargetName : Text {};

/// Reads "host" as the class of this machine, so that the recorded
/// configuration gives the same result on any machine.
struct CpuClass : Text {
  Expected<std::string> parse(StringRef text) const;
};

inline constexpr StringRef kCpuClasses[] = {"vnni", "avx2", "host", "arm"};

struct TypeName {
  Expected<QuantType> parse(StringRef text) const;
};

struct ShardOf {
  Expected<Shard> parse(StringRef text) const;
  llvm::json::Value print(Shard shard) const;
};

/// Reads one extent, or a height and a width.
struct Size {
  Expected<Shape> parse(StringRef text) const;
  llvm::json::Value print(const Shape &size) const;
};

/// Takes a name, in any letter case, or its index.
Expected<size_t> parseChoice(StringRef text, ArrayRef<StringRef> names);

template <typename Enum>
struct Choice {
  ArrayRef<StringRef> names;
  Expected<Enum> parse(StringRef text) const {
    QO_ASSIGN(size_t index, parseChoice(text, names));
    return static_cast<Enum>(index);
  }
  llvm::json::Value print(Enum value) const {
    return names[static_cast<size_t>(value)];
  }
};

template <typename Inner>
struct OptionalOf {
  Inner inner;
  template <typename T>
  llvm::json::Value print(const std::optional<T> &value) const {
    return value ? inner.print(*value) : nullptr;
  }
};

template <typename Inner>
struct ListOf {
  Inner inner;
  template <typename T>
  llvm::json::Value print(const std::vector<T> &values) const {
    llvm::json::Array array;
    for (const T &value : values)
      array.push_back(inner.print(value));
    return array;
  }
};

// These return the JSON Schema of the usual spellings of each codec's values.
llvm::json::Object describe(const Flag &codec);
llvm::json::Object describe(const CheckMode &codec);
llvm::json::Object describe(const Integer &codec);
llvm::json::Object describe(const Number &codec);
llvm::json::Object describe(const BitWidth &codec);
llvm::json::Object describe(const Percentile &codec);
llvm::json::Object describe(const Text &codec);
llvm::json::Object describe(const CpuClass &codec);
llvm::json::Object describe(const TypeName &codec);
llvm::json::Object describe(const ShardOf &codec);
llvm::json::Object describe(const Size &codec);
llvm::json::Object describeChoice(ArrayRef<StringRef> names);

template <typename Enum>
llvm::json::Object describe(const Choice<Enum> &codec) {
  return describeChoice(codec.names);
}

template <typename Inner>
llvm::json::Object describe(const OptionalOf<Inner> &codec) {
  return llvm::json::Object{
      {"anyOf",
       llvm::json::Array{
           describe(codec.inner),
           llvm::json::Object{{"enum", llvm::json::Array{"auto", nullptr}}}}}};
}

template <typename Inner>
llvm::json::Object describe(const ListOf<Inner> &codec) {
  return llvm::json::Object{
      {"anyOf", llvm::json::Array{
                    describe(codec.inner),
                    llvm::json::Object{{"type", "array"},
                                       {"items", describe(codec.inner)}}}}};
}

/// Returns the one value of a setting. With `joinsExtents`, a list is joined
/// into a shape such as "3x4".
Expected<std::string> getScalar(const Setting &setting, bool joinsExtents);
/// Returns the entries of a list, or of a scalar with commas between them.
SmallVector<StringRef> getEntries(const Setting &setting);
/// Works as `getEntries` does, but does not split at a comma within the path of
/// a file that exists.
SmallVector<StringRef> getPaths(const Setting &setting);

std::string resolvePath(const Setting &setting, StringRef path);

template <typename Codec, typename T>
Error readText(const Codec &codec, const Setting &setting, StringRef text,
               T &field) {
  QO_ASSIGN(field, codec.parse(text));
  if constexpr (std::is_same_v<Codec, Path>)
    field = resolvePath(setting, field);
  if constexpr (std::is_same_v<Codec, TargetName>)
    field = Target::isFile(field) ? resolvePath(setting, field) : field;
  return Error::success();
}

template <typename Codec, typename T>
Error read(const Codec &codec, const Setting &setting, T &field) {
  QO_ASSIGN(std::string text, getScalar(setting, std::is_same_v<Codec, Size>));
  return readText(codec, setting, text, field);
}

template <typename Inner, typename T>
Error read(const OptionalOf<Inner> &codec, const Setting &setting,
           std::optional<T> &field) {
  QO_ASSIGN(std::string text, getScalar(setting, false));
  field.reset();
  if (text.empty() || StringRef(text).equals_insensitive("auto"))
    return Error::success();
  return readText(codec.inner, setting, text, field.emplace());
}

template <typename Inner, typename T>
Error read(const ListOf<Inner> &codec, const Setting &setting,
           std::vector<T> &field) {
  field.clear();
  for (StringRef entry :
       std::is_same_v<Inner, Path> ? getPaths(setting) : getEntries(setting))
    QO_TRY(readText(codec.inner, setting, entry, field.emplace_back()));
  return Error::success();
}

} // namespace quantopt::codec

#endif // QUANTOPT_LIB_QUANTIZATION_CONFIG_CONFIGVALUES_H
