//===- Signal.cpp - Spectra and noise -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/Signal.h"
#include <bit>
#include <complex>
#include <numbers>
#include <random>

using namespace quantopt;
using Complex = std::complex<double>;
using std::numbers::pi;

/// Computes the forward FFT of a length that is a power of two. `roots` holds
/// the first half of the roots of unity.
static void transform(std::vector<Complex> &values, ArrayRef<Complex> roots) {
  size_t size = values.size();
  for (size_t index = 1, mirrored = 0; index < size; ++index) {
    mirrored ^= size - (size >> (std::countr_zero(index) + 1));
    if (index < mirrored)
      std::swap(values[index], values[mirrored]);
  }
  for (size_t half = 1; half < size; half *= 2)
    for (size_t start = 0; start < size; start += 2 * half)
      for (size_t k = 0; k < half; ++k) {
        Complex turned =
            values[start + half + k] * roots[k * (size / 2 / half)];
        values[start + half + k] = values[start + k] - turned;
        values[start + k] += turned;
      }
}

// Bluestein's method: between two chirps, a transform of any length is a
// convolution, which transforms of a power of two can do.
void quantopt::applyFourier(const Tensor &input, bool isInverse,
                            const Tensor &output) {
  size_t length = input.getShape().end()[-2];
  size_t size = std::bit_ceil(2 * length);
  std::vector<Complex> roots, chirp, filter(size), row(size);
  for (size_t k = 0; k < size / 2; ++k)
    roots.push_back(std::polar(1.0, -2 * pi * double(k) / double(size)));
  for (size_t k = 0; k < length; ++k) {
    double turns = double(k * k % (2 * length)) / double(length);
    chirp.push_back(std::polar(1.0, (isInverse ? pi : -pi) * turns));
    filter[k] = filter[(size - k) % size] = std::conj(chirp[k]);
  }
  transform(filter, roots);

  double divisor = double(size) * double(isInverse ? length : 1);
  for (size_t first = 0; first < size_t(input.getNumElements()) / 2;
       first += length) {
    const Complex *in = input.getData<Complex>() + first;
    llvm::fill(row, 0);
    for (size_t k = 0; k < length; ++k)
      row[k] = in[k] * chirp[k];
    transform(row, roots);
    for (auto [value, factor] : llvm::zip_equal(row, filter))
      value *= factor;
    // A second forward transform is the inverse, read backwards.
    transform(row, roots);
    bool isReal =
        std::all_of(in, in + length, [](Complex x) { return x.imag() == 0; });
    for (size_t k = 0; k < length; ++k) {
      Complex value = row[(size - k) % size] * chirp[k] / divisor;
      // Round-off must not decide the sign of a phase that is exactly 0 or pi.
      output.getData<Complex>()[first + k] =
          isReal && 2 * k % length == 0 ? value.real() : value;
    }
  }
}

void quantopt::fillWithNoise(uint64_t seed, bool isNormal,
                             const Tensor &output) {
  // The standard fixes the engine's numbers, but not those of distributions.
  std::mt19937_64 engine(seed);
  auto draw = [&] { return double(engine() >> 40) * 0x1p-24; };
  for (float &value : output.getValues<float>()) {
    double uniform = draw();
    value = static_cast<float>(isNormal ? std::sqrt(-2 * std::log1p(-uniform)) *
                                              std::cos(2 * pi * draw())
                                        : uniform);
  }
}
