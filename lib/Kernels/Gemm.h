//===- Gemm.h - Matrix products on packed weights ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_KERNELS_GEMM_H
#define QUANTOPT_LIB_KERNELS_GEMM_H

#include "quantopt/Kernels/Elementwise.h"
#include "llvm/Support/MathExtras.h"

namespace quantopt {

struct FloatArithmetic {
  using Operand = float;
  /// The elements of the right-hand matrix.
  using Weight = float;
  using Sum = float;
  /// How many successive rows of the right-hand matrix a panel interleaves.
  static constexpr size_t kInterleave = 1;
};

/// This arithmetic needs a CPU that `multipliesBytes`, and has no depthwise
/// form.
struct ByteArithmetic {
  using Operand = uint8_t;
  using Weight = int8_t;
  using Sum = int32_t;
  static constexpr size_t kInterleave = 4;
};

/// Whether the CPU has AVX-512 with VNNI.
bool multipliesBytes();

/// oneDNN's 8-bit kernels saturate on CPUs without VNNI, and products of 16-bit
/// operands never do.
struct NarrowArithmetic {
  using Operand = int16_t;
  using Weight = int16_t;
  using Sum = int32_t;
  static constexpr size_t kInterleave = 2;
};

/// Whether the CPU multiplies pairs of 16-bit integers faster than floats.
bool multipliesPairsFaster();

/// This arithmetic serves integers that `NarrowArithmetic` cannot hold. Doubles
/// hold them exactly up to 2^53, and multiply faster than 64-bit integers.
struct WideArithmetic {
  using Operand = double;
  using Weight = double;
  using Sum = double;
  static constexpr size_t kInterleave = 1;
};

/// Returns the width of a panel in bytes, which is two vectors of this CPU.
size_t getPanelBytes();

/// A right-hand matrix, stored as panels of columns.
template <typename Arithmetic>
struct PanelLayout {
  /// The depth is a multiple of `kInterleave`.
  size_t depth = 0;
  size_t columns = 0;
  size_t width = getPanelBytes() / sizeof(typename Arithmetic::Sum);

  size_t size() const { return depth * llvm::alignTo(columns, width); }

  size_t locateColumn(size_t column) const {
    return column / width * width * depth +
           column % width * Arithmetic::kInterleave;
  }
  size_t locateRow(size_t k) const {
    return (k - k % Arithmetic::kInterleave) * width +
           k % Arithmetic::kInterleave;
  }
};

/// Adjacent elements of a left-hand row. Their number is a multiple of
/// `kInterleave`.
struct Segment {
  int64_t offset, length;
};

/// Row `r` of the left-hand matrix is the `segments` from `lhs + rows[r]`, one
/// after the other. So a convolution needs no copy of its windows.
template <typename Arithmetic>
struct Product {
  using Sum = typename Arithmetic::Sum;

  const typename Arithmetic::Operand *lhs;
  ArrayRef<int64_t> rows;
  ArrayRef<Segment> segments;
  const typename Arithmetic::Weight *rhs;
  size_t columns;
  /// The bias may be null.
  const Sum *bias;
  Sum *result;
  size_t resultStride;
  /// Only float sums are clamped.
  Clamp clamp;
};

// Each sum adds its products in order, however many rows there are.

/// `rhs` has a `PanelLayout`.
void multiply(const Product<FloatArithmetic> &product);
void multiply(const Product<ByteArithmetic> &product);
void multiply(const Product<NarrowArithmetic> &product);
void multiply(const Product<WideArithmetic> &product);

/// Multiplies each column on its own: `rhs` has a row for each segment.
void multiplyDepthwise(const Product<FloatArithmetic> &product);
void multiplyDepthwise(const Product<NarrowArithmetic> &product);
void multiplyDepthwise(const Product<WideArithmetic> &product);

} // namespace quantopt

#endif // QUANTOPT_LIB_KERNELS_GEMM_H
