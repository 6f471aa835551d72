//===- Reduce.cpp - Reductions along axes ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/Reduce.h"

#include "quantopt/Kernels/Elementwise.h"
#include "quantopt/Support/StridedLoop.h"

#include <cmath>

#include <numeric>

using namespace quantopt;

/// Folds `input` into `totals`.
template <typename T, typename Total, typename Fn>
static void accumulate(const Tensor &input, const Tensor &totals, Total initial,
                       Fn combine) {
  llvm::fill(totals.getValues<Total>(), initial);
  StridedLoop loop(input.getShape(),
                   {input.getDesc().getStrides(),
                    totals.getDesc().getBroadcastStrides(input.getRank())});
  int64_t length = loop.getRowLength();
  int64_t stride = loop.getRowStride(1);
  loop.forEachRow([&](ShapeRef offsets) {
    const T *in = input.getData<T>() + offsets[0];
    Total *total = totals.getData<Total>() + offsets[1];
    int64_t i = 0;
    // Several partial totals keep each element from waiting for the previous
    // one.
    if (constexpr int64_t kLanes = 8; stride == 0 && length >= 2 * kLanes) {
      std::array<Total, kLanes> lanes;
      lanes.fill(initial);
      for (; i + kLanes <= length; i += kLanes)
        for (int64_t lane = 0; lane < kLanes; ++lane)
          lanes[lane] = combine(lanes[lane], Total(in[i + lane]));
      *total = std::accumulate(lanes.begin(), lanes.end(), *total, combine);
    }
    for (; i < length; ++i)
      total[i * stride] = combine(total[i * stride], Total(in[i]));
  });
}

template <typename T, typename Total = double>
static Tensor accumulate(Reduction kind, const Tensor &input,
                         const TensorDesc &output) {
  using Limits = std::numeric_limits<Total>;
  // Unsigned integers wrap around, where signed ones would be undefined.
  using Wrapping = std::conditional_t<Limits::is_integer, uint64_t, Total>;
  constexpr bool kIsOpen = Limits::has_infinity;
  Tensor totals(output.with(getElementTypeOf<Total>()));
  auto fold = [&](Total initial, auto combine) {
    accumulate<T>(input, totals, initial, combine);
    return totals;
  };
  switch (kind) {
  case Reduction::Sum:
  case Reduction::Mean:
    return fold(0, std::plus<Wrapping>());
  case Reduction::Prod:
    return fold(1, std::multiplies<Wrapping>());
  case Reduction::Min:
    return fold(kIsOpen ? Limits::infinity() : Limits::max(), std::ranges::min);
  case Reduction::Max:
    return fold(kIsOpen ? -Limits::infinity() : Limits::min(),
                std::ranges::max);
  }
  llvm_unreachable("unknown reduction");
}

void quantopt::applyReduce(Reduction kind, const Tensor &input,
                           const Tensor &output) {
  Tensor totals;
  if (input.getElementType() == ElementType::F32)
    totals = accumulate<float>(kind, input, output.getDesc());
  else if (input.getElementType() == ElementType::I8)
    totals = accumulate<int8_t>(kind, input, output.getDesc());
  else if (input.getElementType() == ElementType::I32)
    totals = accumulate<int32_t>(kind, input, output.getDesc());
  else if (input.getElementType() == ElementType::I64)
    totals = accumulate<int64_t, int64_t>(kind, input, output.getDesc());
  else
    totals = accumulate<double>(kind, input, output.getDesc());
  if (kind == Reduction::Mean) {
    totals = totals.convertTo(ElementType::F64);
    double count = static_cast<double>(input.getNumElements()) /
                   static_cast<double>(output.getNumElements());
    for (double &total : totals.getValues<double>())
      total /= count;
  }
  convertElements(totals, output);
}

void quantopt::applySoftmax(const Tensor &input, size_t axis, bool takeLog,
                            const Tensor &output) {
  // Longer rows need sums in f64.
  constexpr int64_t kMaxLength = 4096;
  if (auto [rows, length, inner] = input.getDesc().splitAt(axis);
      inner == 1 && length <= kMaxLength && !takeLog) {
    for (int64_t at = 0; at < rows * length; at += length)
      applySoftmax(input.getData<float>() + at, output.getData<float>() + at,
                   length);
    return;
  }
  TensorDesc reduced = input.getDesc();
  reduced.shape[axis] = 1;
  Tensor max(reduced);
  Tensor sum(reduced);
  auto combine = [&](BinaryKind kind, const Tensor &lhs, const Tensor &rhs) {
    llvm::cantFail(applyBinary(kind, lhs, rhs, output));
  };

  applyReduce(Reduction::Max, input, max);
  combine(BinaryKind::Sub, input, max);
  applyExp(output.getData<float>(), output.getData<float>(),
           output.getNumElements());
  applyReduce(Reduction::Sum, output, sum);
  if (!takeLog)
    return combine(BinaryKind::Div, output, sum);
  for (float &value : sum.getValues<float>())
    value = std::log(value);
  combine(BinaryKind::Sub, input, max);
  combine(BinaryKind::Sub, output, sum);
}
