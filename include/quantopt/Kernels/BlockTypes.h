//===- BlockTypes.h - The number formats of GGUF --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_KERNELS_BLOCKTYPES_H
#define QUANTOPT_KERNELS_BLOCKTYPES_H

#include "quantopt/Support/ElementType.h"
#include "quantopt/Support/Error.h"

#include <array>

namespace quantopt {

/// The formats are in the order of their size. Of two with the same size, the
/// more accurate comes first.
enum class BlockType : uint8_t {
  None,
  Q2K,
  Q3K,
  IQ4XS,
  Q4K,
  IQ4NL,
  Q40,
  Q41,
  Q5K,
  Q50,
  Q51,
  Q6K,
  Q80
};

inline constexpr StringRef kBlockTypeNames[] = {
    "auto", "Q2_K", "Q3_K", "IQ4_XS", "Q4_K", "IQ4_NL", "Q4_0",
    "Q4_1", "Q5_K", "Q5_0", "Q5_1",   "Q6_K", "Q8_0"};

inline StringRef getName(BlockType type) {
  return kBlockTypeNames[static_cast<size_t>(type)];
}

/// Takes a name in any letter case, and returns `None` for an unknown one.
BlockType parseBlockType(StringRef name);

/// The fields of one block, in any format. A block has one or more groups, and
/// a weight is `step * scale * level - lift * min`, with the scale and the min
/// of its group and the level of its number.
struct WeightBlock {
  static constexpr int64_t kMostWeights = 256, kMostGroups = 16;

  Half step, lift;
  /// `BlockFormat::scaleZero` stands for a scale of zero.
  std::array<uint8_t, kMostGroups> scales, mins;
  std::array<uint8_t, kMostWeights> numbers;
};

/// Describes the sizes and the arithmetic of one format.
struct BlockFormat {
  static const BlockFormat &get(BlockType type);

  /// A block has `size` weights in `bytes` bytes, in groups of `groupSize`.
  int64_t size, bytes, groupSize;
  /// A number has `bits` bits, and the number `zero` has the level 0.
  int bits, zero;
  /// A group's scale and min have `scaleBits` bits each, and both count as 1 if
  /// that is 0. The stored scale `scaleZero` stands for 0.
  int scaleBits = 0, scaleZero = 0;
  /// Whether `lift` and the mins exist.
  bool isAffine = false;
  /// The level of each number, if they are not evenly spaced.
  ArrayRef<int8_t> levels;

  /// Writes all `bytes` bytes of a block.
  void (*pack)(const WeightBlock &block, uint8_t *to) = nullptr;
  /// Writes the weights of `count` blocks.
  void (*decode)(const uint8_t *from, int64_t count, float *to) = nullptr;
};

} // namespace quantopt

#endif // QUANTOPT_KERNELS_BLOCKTYPES_H
