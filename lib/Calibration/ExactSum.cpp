//===- ExactSum.cpp - Sums that ignore order ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/ExactSum.h"

#include <cmath>

using namespace quantopt;

static constexpr int kUnitExponent = -149;

void ExactSum::add(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  uint32_t exponent = bits >> 23 & 0xFF;
  uint64_t mantissa = (bits & 0x7FFFFF) | (exponent ? 1 << 23 : 0);
  uint32_t shift = exponent ? exponent - 1 : 0;

  // The term is negated without a branch, as signs follow no pattern.
  auto sign = static_cast<uint64_t>(static_cast<int32_t>(bits) >> 31);
  __int128_t carry =
      static_cast<__int128_t>(static_cast<int64_t>((mantissa ^ sign) - sign))
      << shift % 64;
  for (size_t i = shift / 64; i < limbs.size(); ++i) {
    carry += limbs[i];
    limbs[i] = static_cast<uint64_t>(carry);
    carry >>= 64;
  }
}

void ExactSum::merge(const ExactSum &other) {
  __uint128_t carry = 0;
  for (size_t i = 0; i < limbs.size(); ++i) {
    carry += __uint128_t(limbs[i]) + other.limbs[i];
    limbs[i] = static_cast<uint64_t>(carry);
    carry >>= 64;
  }
}

void ExactSum::negate() {
  bool carry = true;
  for (uint64_t &limb : limbs) {
    limb = ~limb + (carry ? 1 : 0);
    carry = carry && limb == 0;
  }
}

double ExactSum::get() const {
  bool isNegative = limbs.back() >> 63;
  ExactSum magnitude = *this;
  if (isNegative)
    magnitude.negate();
  double value = 0;
  int exponent = kUnitExponent;
  for (uint64_t limb : magnitude.limbs) {
    value += std::ldexp(static_cast<double>(limb), exponent);
    exponent += 64;
  }
  return isNegative ? -value : value;
}

void ExactSum::write(ByteWriter &writer) const {
  for (uint64_t limb : limbs)
    writer.write(limb);
}

ExactSum ExactSum::read(ByteReader &reader) {
  ExactSum sum;
  for (uint64_t &limb : sum.limbs)
    limb = reader.read();
  return sum;
}
