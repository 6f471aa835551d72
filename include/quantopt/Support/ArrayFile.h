//===- ArrayFile.h - NumPy's .npy and .npz files --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_ARRAYFILE_H
#define QUANTOPT_SUPPORT_ARRAYFILE_H

#include "quantopt/Support/Tensor.h"

namespace quantopt {

/// One array of a .npy or .npz file, read whole or a few rows at a time, so
/// that memory does not depend on the size of the file. Not thread-safe.
class ArrayReader {
public:
  /// A source of bytes, which is cheapest to read from start to end.
  class Stream {
  public:
    virtual ~Stream() = default;
    virtual uint64_t getSize() const = 0;
    virtual Error read(uint64_t offset, llvm::MutableArrayRef<char> into) = 0;
  };

  /// Reads the .npy header. `place` names the array in errors.
  static Expected<ArrayReader> open(std::unique_ptr<Stream> stream,
                                    std::string name, std::string place);

  /// Returns the array's key in a .npz file, or "" for a .npy file.
  const std::string &getName() const { return name; }
  const TensorDesc &getDesc() const { return desc; }

  /// Fails if the array is not numeric. Its element type then has no meaning.
  Error checkReadable() const;

  Expected<Tensor> readAll();
  /// Reads `count` indices of the first axis, from `first`.
  Expected<Tensor> readRows(int64_t first, int64_t count);

private:
  Error readHeader();
  Expected<Tensor> readElements(TensorDesc part, uint64_t byteOffset);

  std::shared_ptr<Stream> stream;
  std::string name;
  std::string place;
  TensorDesc desc;
  /// The reason why the array cannot be read. It is reported only on a read.
  std::string refusal;
  uint64_t dataOffset = 0;
  bool isByteSwapped = false;
  bool isColumnMajor = false;
  /// The rows of a column-major array are scattered, so it is read only once.
  Tensor reordered;
};

/// Opens each array of a .npy or .npz file. The content decides the format.
Expected<std::vector<ArrayReader>> openArrays(StringRef path);

/// Reads each array of a .npy or .npz file.
Expected<std::vector<NamedTensor>> readArrays(StringRef path);

/// Returns the .npy header, after which the row-major elements follow.
std::string encodeNpyHeader(const TensorDesc &desc);

Error writeNpy(StringRef path, const Tensor &tensor);
Error writeNpz(StringRef path, ArrayRef<NamedTensor> arrays);

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_ARRAYFILE_H
