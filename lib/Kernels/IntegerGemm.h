//===- IntegerGemm.h - Exact products of integer matrices -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_KERNELS_INTEGERGEMM_H
#define QUANTOPT_LIB_KERNELS_INTEGERGEMM_H

#include <cstddef>
#include <cstdint>

namespace quantopt {

/// The right-hand matrix is packed in panels of this many columns.
inline constexpr size_t kPanelWidth = 32;
/// The left-hand matrix must have a multiple of this many rows.
inline constexpr size_t kRowBlock = 6;

/// 16-bit operands and 32-bit sums. oneDNN's 8-bit kernels saturate on CPUs
/// without VNNI, and these never do.
struct NarrowArithmetic {
  using Operand = int16_t;
  using Sum = int32_t;
  using Result = int32_t;
  /// How many successive rows of the right-hand matrix a panel interleaves.
  static constexpr size_t kInterleave = 2;
};

/// For operands or sums that do not fit. Doubles hold integers exactly up to
/// 2^53, and multiply faster than 64-bit integers.
struct WideArithmetic {
  using Operand = double;
  using Sum = double;
  using Result = int64_t;
  static constexpr size_t kInterleave = 1;
};

/// Multiplies `lhs[rows][depth]` by one panel into `sums[rows][kPanelWidth]`.
void multiplyPanel(const int16_t *lhs, const int16_t *panel, size_t rows,
                   size_t depth, int32_t *sums);
void multiplyPanel(const double *lhs, const double *panel, size_t rows,
                   size_t depth, double *sums);

/// `sums[i]` = the sum over `t < count` of `lhs[t][i] * rhs[t][i]`.
void multiplyRows(const int16_t *const *lhs, const int16_t *const *rhs,
                  size_t count, size_t length, int32_t *sums);
void multiplyRows(const double *const *lhs, const double *const *rhs,
                  size_t count, size_t length, double *sums);

} // namespace quantopt

#endif // QUANTOPT_LIB_KERNELS_INTEGERGEMM_H
