//===- Encoding.h - How stored numbers stand for weights ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_KERNELS_ENCODING_H
#define QUANTOPT_KERNELS_ENCODING_H

#include "quantopt/Kernels/BlockTypes.h"
#include "quantopt/Support/QuantParams.h"

#include "llvm/ADT/Hashing.h"

namespace quantopt {

/// The format of weights that a layer on floats reads. A weight is
/// `(number - zero point) * scale`, with the parameters of its block.
struct Encoding {
  enum class Offset : uint8_t { None, ZeroPoint };

  QuantType element;
  Granularity block;
  /// Packed data is a matrix whose rows are cut into blocks of whole bytes.
  /// Other data has the shape of the weights.
  bool isPacked = false;
  ElementType scaleType = ElementType::F32;
  /// With `Offset::None`, the zero point is the middle of the element's range.
  Offset offset = Offset::None;
  /// With one of GGUF's formats, each block holds its own parameters, so the
  /// data is the only part. The other fields then follow from the format.
  BlockType layout = BlockType::None;

  /// Returns the encoding of a matrix with packed blocks along its rows.
  static Encoding getPacked(unsigned bits, int64_t blockSize,
                            bool hasZeroPoints);
  static Encoding getBlocks(BlockType layout);

  /// Fails if the fields contradict each other.
  Error check() const;

  int32_t getDefaultZeroPoint() const {
    return element.isSigned ? 0 : 1 << (element.bits - 1);
  }

  /// Describes the data, the scales and any zero points of weights of `shape`,
  /// which has the axis of the blocks.
  SmallVector<TensorDesc, 3> describeParts(ShapeRef shape) const;
  size_t countBytes(ShapeRef shape) const;

  bool operator==(const Encoding &) const = default;
};

// NOLINTNEXTLINE(readability-identifier-naming): LLVM finds it by this name.
llvm::hash_code hash_value(const Encoding &encoding);

/// Holds weights in their stored form.
struct EncodedTensor {
  Encoding encoding;
  /// This is the shape of the decoded weights.
  Shape shape;
  /// The tensors that `Encoding::describeParts` lists.
  SmallVector<Tensor, 3> parts;

  static EncodedTensor allocate(const Encoding &encoding, ShapeRef shape);

  /// Wraps the integers `stored`, which have been quantized with `params`.
  static EncodedTensor get(Tensor stored, const QuantParams &params);

  /// Returns the scales and zero points of data that is not packed.
  QuantParams getParams() const;

  /// Packs one row, from a number for each element of its whole blocks and a
  /// zero point for each block.
  void packRow(int64_t row, ArrayRef<uint8_t> numbers,
               ArrayRef<uint8_t> zeroPoints) const;

  /// Views some rows of packed data.
  EncodedTensor borrowRows(int64_t first, int64_t count) const;

  /// Writes the weights into an f32 tensor of their shape.
  void decodeInto(const Tensor &real) const;
  Tensor decode() const;
};

} // namespace quantopt

#endif // QUANTOPT_KERNELS_ENCODING_H
