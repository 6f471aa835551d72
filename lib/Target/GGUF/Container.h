//===- Container.h - The metadata and the tensors of a GGUF file ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_GGUF_CONTAINER_H
#define QUANTOPT_LIB_TARGET_GGUF_CONTAINER_H

#include "quantopt/Kernels/Encoding.h"
#include "llvm/Support/MemoryBuffer.h"

#include <map>

namespace quantopt::gguf {

/// One value of the metadata. It keeps its bytes, so that it is written back as
/// it came.
struct Field {
  std::string key;
  uint32_t type;
  std::string bytes;

  static Field ofInteger(StringRef key, uint32_t value);

  /// Each of these is empty for a value of another type. A flag is a number.
  std::optional<double> getNumber() const;
  std::optional<StringRef> getText() const;
  std::vector<double> getNumbers() const;
  std::vector<StringRef> getTexts() const;
};

struct StoredTensor {
  std::string name;
  /// The last axis runs fastest, so a matrix has a row for each output.
  Shape shape;
  /// If this is `None`, the pieces hold floats. Otherwise they hold bytes.
  BlockType type = BlockType::None;
  /// The elements are those of all pieces in turn. A file gives one piece.
  SmallVector<Tensor, 1> pieces;
};

class Container {
public:
  /// The tensors point into `file`, and keep it alive.
  static Expected<Container> parse(std::shared_ptr<llvm::MemoryBuffer> file);
  void write(llvm::raw_ostream &os) const;

  /// Each returns null if there is no such entry.
  const Field *findField(StringRef key) const;
  const StoredTensor *findTensor(StringRef name) const;

  /// Replaces any field with that key.
  void setField(Field field);
  Error addTensor(StoredTensor tensor);
  ArrayRef<StoredTensor> getTensors() const { return tensors; }

  std::vector<Field> fields;

private:
  Expected<uint64_t> getAlignment() const;

  std::vector<StoredTensor> tensors;
  std::map<std::string, size_t, std::less<>> tensorOf;
};

/// Returns the value of `general.file_type` for a file that has mostly `type`.
uint32_t getFileType(BlockType type);

} // namespace quantopt::gguf

#endif // QUANTOPT_LIB_TARGET_GGUF_CONTAINER_H
