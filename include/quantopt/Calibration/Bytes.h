//===- Bytes.h - The encoding of stored statistics ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CALIBRATION_BYTES_H
#define QUANTOPT_CALIBRATION_BYTES_H

#include "llvm/ADT/StringRef.h"

#include "llvm/ADT/ArrayRef.h"
#include <bit>
#include <cstdint>
#include <limits>
#include <string>

namespace quantopt {

/// Writes integers as LEB128, and everything else in terms of them.
class ByteWriter {
public:
  void write(uint64_t value) {
    for (; value >= 0x80; value >>= 7)
      bytes.push_back(static_cast<char>(value | 0x80));
    bytes.push_back(static_cast<char>(value));
  }
  void writeFloat(float value) { write(std::bit_cast<uint32_t>(value)); }
  void writeString(llvm::StringRef text) {
    write(text.size());
    bytes += text;
  }

  /// Writes `counts`, and follows each zero by the number of further zeros.
  template <typename Count>
  void writeSparse(llvm::ArrayRef<Count> counts) {
    for (const Count *next = counts.begin(); next != counts.end();) {
      write(*next);
      if (*next++ != 0)
        continue;
      const Count *start = next;
      next = std::find_if(start, counts.end(),
                          [](Count count) { return count != 0; });
      write(next - start);
    }
  }

  std::string bytes;
};

/// Reads what `ByteWriter` wrote. After a failure it returns zeros, so callers
/// check `isValid` once, at the end.
class ByteReader {
public:
  explicit ByteReader(llvm::StringRef bytes) : bytes(bytes) {}

  uint64_t read() {
    uint64_t value = 0;
    for (unsigned shift = 0; valid && shift < 64 && !bytes.empty();
         shift += 7) {
      auto byte = static_cast<uint8_t>(bytes.front());
      bytes = bytes.drop_front();
      value |= uint64_t(byte & 0x7F) << shift;
      if (byte < 0x80)
        return value;
    }
    valid = false;
    return 0;
  }
  /// Fails on a value above `max`.
  uint64_t read(uint64_t max) {
    uint64_t value = read();
    return require(value <= max) ? value : 0;
  }
  /// Reads a number of items, and fails unless a byte remains for each item.
  size_t readCount() {
    uint64_t count = read();
    return require(count <= bytes.size()) ? count : 0;
  }
  float readFloat() {
    return std::bit_cast<float>(static_cast<uint32_t>(read(UINT32_MAX)));
  }
  llvm::StringRef readString() { return readBytes(readCount()); }

  llvm::StringRef readBytes(size_t size) {
    if (!require(size <= bytes.size()))
      return "";
    llvm::StringRef text = bytes.take_front(size);
    bytes = bytes.drop_front(size);
    return text;
  }

  /// Reads what `writeSparse` wrote into `counts`, which must hold zeros.
  template <typename Count>
  void readSparse(llvm::MutableArrayRef<Count> counts) {
    for (size_t i = 0; i < counts.size() && valid; ++i) {
      counts[i] = read(std::numeric_limits<Count>::max());
      if (counts[i] == 0)
        i += read(counts.size() - 1 - i);
    }
  }

  bool require(bool condition) { return valid = valid && condition; }
  bool isValid() const { return valid; }
  bool isAtEnd() const { return bytes.empty(); }

private:
  llvm::StringRef bytes;
  bool valid = true;
};

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_BYTES_H
