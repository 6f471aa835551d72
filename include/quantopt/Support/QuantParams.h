//===- QuantParams.h - How integers stand for reals -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_QUANTPARAMS_H
#define QUANTOPT_SUPPORT_QUANTPARAMS_H

#include "quantopt/Support/Tensor.h"
#include "llvm/ADT/STLFunctionalExtras.h"

#include <compare>

namespace quantopt {

/// The integers that a quantized tensor may hold.
struct QuantType {
  unsigned bits = 8;
  bool isSigned = true;
  /// Leaves out the lowest value, which makes a signed range symmetric.
  bool isNarrow = false;

  int64_t getMin() const {
    return (isSigned ? -(int64_t(1) << (bits - 1)) : 0) + (isNarrow ? 1 : 0);
  }
  int64_t getMax() const {
    return (int64_t(1) << (isSigned ? bits - 1 : bits)) - 1;
  }
  /// Returns the type in memory. Widths under 8 bits take one byte each.
  ElementType getStorageType() const;

  /// Returns a name such as "int8", "uint4" or "int8_narrow".
  std::string str() const;
  static std::optional<QuantType> parse(StringRef text);

  auto operator<=>(const QuantType &) const = default;
};

/// Describes which elements of a tensor share one scale and zero point.
struct Granularity {
  /// If there is no axis, the whole tensor is one group.
  std::optional<size_t> axis;
  /// If this is 0, each index along `axis` is a group. Otherwise each block of
  /// this many elements along `axis` is, for every index of the other axes.
  int64_t blockSize = 0;

  /// Returns the shape of the scales of a tensor of `shape`.
  Shape getGroupShape(ShapeRef shape) const;

  /// A run of adjacent elements. Its element `i` belongs to the group
  /// `group + i * groupStride`, where the stride is 0 or 1.
  struct Run {
    int64_t offset;
    int64_t length;
    int64_t group;
    int64_t groupStride;
  };
  /// Covers a tensor with runs. Blocks need a row-major layout.
  void forEachRun(const TensorDesc &desc,
                  llvm::function_ref<void(const Run &)> visit) const;

  bool operator==(const Granularity &) const = default;
};

/// real = scale * (integer - zero point), for each group of a tensor.
struct QuantParams {
  QuantType type;
  std::vector<float> scales;
  std::vector<int32_t> zeroPoints;
  Granularity granularity;

  bool isPerTensor() const { return !granularity.axis; }

  /// Returns a copy whose scales are rounded up to powers of two, so that no
  /// range shrinks.
  QuantParams withPowersOfTwo() const;

  /// Rounds to nearest, ties to even, and saturates. NaN counts as zero.
  int64_t quantize(float real, size_t group = 0) const;
  float dequantize(int64_t stored, size_t group = 0) const {
    return static_cast<float>(stored - zeroPoints[group]) * scales[group];
  }

  bool operator==(const QuantParams &) const = default;
};

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_QUANTPARAMS_H
