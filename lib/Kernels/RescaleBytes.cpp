//===- RescaleBytes.cpp - The rescales of 8-bit networks ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "RescaleBytes.h"
#include "LongRuns.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "RescaleBytes.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

// Highway has no wide multiplication of signed lanes, so the compiler
// vectorises these loops, once for each target.
HWY_BEFORE_NAMESPACE();
namespace quantopt::HWY_NAMESPACE {

/// Holds the precomputed constants of `FixedPoint::apply` for each ratio.
struct Ratios {
  std::vector<int32_t> multipliers;
  std::vector<int64_t> shifts, halves, nudges;
};

template <bool Varies, typename In, typename Out>
HWY_NOINLINE static void
rescaleRun(const In *HWY_RESTRICT in, Out *HWY_RESTRICT out, int64_t count,
           const Ratios &ratios, int64_t group, const RescaleParams &params) {
  const int32_t *multipliers = &ratios.multipliers[group];
  const int64_t *shifts = &ratios.shifts[group];
  const int64_t *halves = &ratios.halves[group];
  const int64_t *nudges = &ratios.nudges[group];
  auto inputZero = static_cast<int32_t>(params.inputZeroPoint);
  int64_t outputZero = params.outputZeroPoint;
  int64_t min = params.min;
  int64_t max = params.max;
  for (int64_t i = 0; i < count; ++i) {
    int64_t at = Varies ? i : 0;
    int64_t value = in[i] - inputZero;
    int64_t sign = value >> 63;
    int64_t sum =
        value * multipliers[at] + halves[at] + ((nudges[at] ^ sign) - sign);
    int64_t scaled = (sum >> shifts[at]) + outputZero;
    scaled = scaled < min ? min : scaled;
    out[i] = static_cast<Out>(scaled > max ? max : scaled);
  }
}

template <typename In, typename Out>
static void rescaleAs(const Tensor &input, const RescaleParams &params,
                      const Tensor &output) {
  Ratios ratios;
  for (auto [multiplier, shift] : params.ratios) {
    ratios.multipliers.push_back(multiplier);
    ratios.shifts.push_back(shift);
    ratios.halves.push_back(int64_t(1) << (shift - 1));
    ratios.nudges.push_back(params.roundsTwice && shift > 31 ? 1 << 30 : 0);
  }
  LongRuns runs({params.axis}, input.getDesc());
  if (runs.spanPixels())
    ratios = {runs.repeat(ratios.multipliers), runs.repeat(ratios.shifts),
              runs.repeat(ratios.halves), runs.repeat(ratios.nudges)};
  runs.forEach([&](const Granularity::Run &run) {
    (run.groupStride
         ? rescaleRun<true, In, Out>
         : rescaleRun<false, In, Out>)(input.getData<In>() + run.offset,
                                       output.getData<Out>() + run.offset,
                                       run.length, ratios, run.group, params);
  });
}

static bool rescaleTensor(const Tensor &input, const RescaleParams &params,
                          const Tensor &output) {
  using enum ElementType;
  auto runFrom = [&]<typename In>(In) {
    ElementType to = output.getElementType();
    auto *run = to == I8    ? rescaleAs<In, int8_t>
                : to == I16 ? rescaleAs<In, int16_t>
                : to == I32 ? rescaleAs<In, int32_t>
                            : nullptr;
    if (run)
      run(input, params, output);
    return run != nullptr;
  };
  ElementType from = input.getElementType();
  return from == I8 ? runFrom(int8_t())
         : from == I16
             ? runFrom(int16_t())
             : from == I32 && params.inputZeroPoint == 0 && runFrom(int32_t());
}

} // namespace quantopt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quantopt {
HWY_EXPORT(rescaleTensor);

bool tryRescaleBytes(const Tensor &input, const RescaleParams &params,
                     const Tensor &output) {
  return HWY_DYNAMIC_DISPATCH(rescaleTensor)(input, params, output);
}
} // namespace quantopt
#endif
