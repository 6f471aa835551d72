//===- FlatTables.h - Reads FlatBuffers without a schema ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_FLATTABLES_H
#define QUANTOPT_SUPPORT_FLATTABLES_H

#include "quantopt/Support/Shape.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <flatbuffers/flatbuffers.h>

namespace quantopt {

/// Returns the offset in a table's vtable of the field at `index`.
constexpr flatbuffers::voffset_t slot(size_t index) {
  return static_cast<flatbuffers::voffset_t>(4 + 2 * index);
}

/// Holds the bytes of a file, and records whether every read was in bounds.
struct FlatFile {
  /// The file's size limits the number of table reads, since a table has at
  /// least 4 bytes and is read only a few times.
  explicit FlatFile(StringRef bytes)
      : verifier(bytes.bytes_begin(), bytes.size(), 64,
                 static_cast<uint32_t>(bytes.size())) {}

  flatbuffers::Verifier verifier;
  bool isSound = true;

  bool check(bool holds) { return isSound = isSound && holds; }
};

/// Checks each field as it reads it. An absent or damaged field reads as empty.
class TableReader {
public:
  TableReader(const void *start, FlatFile &source) : source(&source) {
    const auto *given = static_cast<const flatbuffers::Table *>(start);
    if (given && source.check(given->VerifyTableStart(source.verifier) &&
                              source.verifier.EndTable()))
      table = given;
  }

  explicit operator bool() const { return table != nullptr; }

  template <typename T>
  T get(flatbuffers::voffset_t field, T absent = 0) const {
    return table && source->check(table->VerifyField<T>(source->verifier, field,
                                                        sizeof(T)))
               ? table->GetField<T>(field, absent)
               : absent;
  }

  template <typename T>
  ArrayRef<T> getVector(flatbuffers::voffset_t field) const {
    const auto *vector = follow<flatbuffers::Vector<T>>(field);
    if (!vector || !source->check(source->verifier.VerifyVector(vector)))
      return {};
    return {reinterpret_cast<const T *>(vector->Data()), vector->size()};
  }

  StringRef getText(flatbuffers::voffset_t field) const {
    return toText(follow<flatbuffers::String>(field));
  }
  TableReader getTable(flatbuffers::voffset_t field) const {
    return {follow<uint8_t>(field), *source};
  }

  SmallVector<TableReader, 0> getTables(flatbuffers::voffset_t field) const {
    return llvm::map_to_vector<0>(getChildren(field), [&](const void *child) {
      return TableReader(child, *source);
    });
  }
  SmallVector<StringRef> getTexts(flatbuffers::voffset_t field) const {
    return llvm::map_to_vector(
        getChildren(field), [&](const void *child) { return toText(child); });
  }

private:
  template <typename T>
  const T *follow(flatbuffers::voffset_t field) const {
    return table && source->check(table->VerifyOffset(source->verifier, field))
               ? table->GetPointer<const T *>(field)
               : nullptr;
  }

  SmallVector<const void *> getChildren(flatbuffers::voffset_t field) const {
    SmallVector<const void *> children;
    for (const uint32_t &offset : getVector<uint32_t>(field)) {
      const auto *at = reinterpret_cast<const uint8_t *>(&offset);
      if (source->check(source->verifier.VerifyOffset(at, 0)))
        children.push_back(at + offset);
    }
    return children;
  }

  StringRef toText(const void *start) const {
    const auto *text = static_cast<const flatbuffers::String *>(start);
    return text && source->check(source->verifier.VerifyString(text))
               ? StringRef(text->c_str(), text->size())
               : "";
  }

  const flatbuffers::Table *table = nullptr;
  FlatFile *source;
};

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_FLATTABLES_H
