//===- Rescale.cpp - Integer scaling and table lookup ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/Rescale.h"

#include "RescaleBytes.h"
#include "quantopt/Support/QuantParams.h"

#include <cmath>

using namespace quantopt;

FixedPoint FixedPoint::approximate(double ratio, unsigned bits) {
  int exponent = 0;
  std::frexp(ratio, &exponent);
  int shift =
      std::clamp(static_cast<int>(bits) - 1 - exponent, kMinShift, kMaxShift);
  double limit = std::ldexp(1, static_cast<int>(bits) - 1);
  if (std::round(std::ldexp(ratio, shift)) >= limit && shift > kMinShift)
    --shift;
  return {static_cast<int32_t>(
              std::min(std::round(std::ldexp(ratio, shift)), limit - 1)),
          shift};
}

/// Calls `fn(in, out)` with the elements of two integer tensors.
template <size_t MaxInputBytes, typename Fn>
static void withIntegers(const Tensor &input, const Tensor &output, Fn fn) {
  dispatch(input.getElementType(), [&]<typename In>(In) {
    dispatch(output.getElementType(), [&]<typename Out>(Out) {
      if constexpr (std::is_integral_v<In> && sizeof(In) <= MaxInputBytes &&
                    std::is_integral_v<Out> && sizeof(Out) <= 4 &&
                    !std::is_same_v<In, bool> && !std::is_same_v<Out, bool>)
        fn(input.getData<In>(), output.getData<Out>());
    });
  });
}

void quantopt::applyRescale(const Tensor &input, const RescaleParams &params,
                            const Tensor &output) {
  if (tryRescaleBytes(input, params, output))
    return;
  withIntegers<8>(input, output, [&]<typename Out>(auto *in, Out *out) {
    Granularity{params.axis}.forEachRun(
        input.getDesc(), [&](const Granularity::Run &run) {
          const FixedPoint *ratios = &params.ratios[run.group];
          for (int64_t i = 0; i < run.length; ++i) {
            int64_t scaled = ratios[i * run.groupStride].apply(
                static_cast<int64_t>(in[run.offset + i]) -
                    params.inputZeroPoint,
                params.roundsTwice);
            out[run.offset + i] = static_cast<Out>(std::clamp(
                scaled + params.outputZeroPoint, params.min, params.max));
          }
        });
  });
}

void quantopt::applyTable(const Tensor &input, ArrayRef<int32_t> entries,
                          const Tensor &output) {
  int64_t count = input.getNumElements();
  withIntegers<2>(
      input, output, [&]<typename In, typename Out>(In *in, Out *out) {
        for (int64_t i = 0; i < count; ++i) {
          int32_t index = in[i] - std::numeric_limits<In>::min();
          if constexpr (sizeof(In) == 1)
            out[i] = static_cast<Out>(entries[index]);
          else if constexpr (sizeof(Out) == 4)
            out[i] = interpolateTable(entries.data(), index);
          else
            out[i] = static_cast<Out>(
                roundInterpolated(interpolateTable(entries.data(), index)));
        }
      });
}
