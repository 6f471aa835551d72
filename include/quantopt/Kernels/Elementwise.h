//===- Elementwise.h - Loops over single elements -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_KERNELS_ELEMENTWISE_H
#define QUANTOPT_KERNELS_ELEMENTWISE_H

#include "quantopt/Support/Tensor.h"

namespace quantopt {

/// The bounds that a result is clamped to: a fused ReLU, ReLU6 or clip.
struct Clamp {
  float min = -std::numeric_limits<float>::infinity();
  float max = std::numeric_limits<float>::infinity();

  bool isIdentity() const { return *this == Clamp(); }
  bool isRelu() const { return *this == Clamp{.min = 0}; }
  bool operator==(const Clamp &) const = default;
};

enum class BinaryKind : uint8_t {
  Add,
  Sub,
  Mul,
  Div,
  Min,
  Max,
  Pow,
  PRelu,
  Mod,
  Rem
};

/// Combines two broadcast tensors of any layouts. All three have the same
/// type: f32, f64, i64, or i32 for Add, Sub, Mul, Min and Max. `clamp` applies
/// to f32 alone. Integer division truncates, and fails on a zero divisor.
Error applyBinary(BinaryKind kind, const Tensor &lhs, const Tensor &rhs,
                  const Tensor &result, Clamp clamp = {});

double applyBinary(BinaryKind kind, double lhs, double rhs);

// Vectorised functions of `count` floats. `in` and `out` may be the same.
void applyClamp(const float *in, float *out, size_t count, Clamp clamp);
void applyExp(const float *in, float *out, size_t count);
void applySigmoid(const float *in, float *out, size_t count);
void applySilu(const float *in, float *out, size_t count);
void applySoftmax(const float *in, float *out, size_t count);
void applyTanh(const float *in, float *out, size_t count);
void applyGelu(const float *in, float *out, size_t count, bool usesTanh);
void applyHardSigmoid(const float *in, float *out, size_t count, float alpha,
                      float beta);
void applyHardSwish(const float *in, float *out, size_t count);
void applyLeakyRelu(const float *in, float *out, size_t count, float alpha);

} // namespace quantopt

#endif // QUANTOPT_KERNELS_ELEMENTWISE_H
