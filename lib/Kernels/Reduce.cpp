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

static constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Folds `input` into the f64 tensor `totals`.
template <typename T, typename Fn>
static void accumulate(const Tensor &input, const Tensor &totals,
                       double initial, Fn combine) {
  llvm::fill(totals.getValues<double>(), initial);
  StridedLoop loop(input.getShape(),
                   {input.getDesc().getStrides(),
                    totals.getDesc().getBroadcastStrides(input.getRank())});
  int64_t length = loop.getRowLength();
  int64_t stride = loop.getRowStride(1);
  loop.forEachRow([&](ShapeRef offsets) {
    const T *in = input.getData<T>() + offsets[0];
    double *total = totals.getData<double>() + offsets[1];
    int64_t i = 0;
    // Several partial totals keep each element from waiting for the previous
    // one.
    if (constexpr int64_t kLanes = 8; stride == 0 && length >= 2 * kLanes) {
      std::array<double, kLanes> lanes;
      lanes.fill(initial);
      for (; i + kLanes <= length; i += kLanes)
        for (int64_t lane = 0; lane < kLanes; ++lane)
          lanes[lane] = combine(lanes[lane], double(in[i + lane]));
      *total = std::accumulate(lanes.begin(), lanes.end(), *total, combine);
    }
    for (; i < length; ++i)
      total[i * stride] = combine(total[i * stride], double(in[i]));
  });
}

template <typename T>
static void accumulate(Reduction kind, const Tensor &input,
                       const Tensor &totals) {
  switch (kind) {
  case Reduction::Sum:
  case Reduction::Mean:
    return accumulate<T>(input, totals, 0, std::plus<>());
  case Reduction::Prod:
    return accumulate<T>(input, totals, 1, std::multiplies<>());
  case Reduction::Min:
    return accumulate<T>(input, totals, kInfinity, std::ranges::min);
  case Reduction::Max:
    return accumulate<T>(input, totals, -kInfinity, std::ranges::max);
  }
}

void quantopt::applyReduce(Reduction kind, const Tensor &input,
                           const Tensor &output) {
  Tensor totals(output.getDesc().with(ElementType::F64));
  if (input.getElementType() == ElementType::F32)
    accumulate<float>(kind, input, totals);
  else if (input.getElementType() == ElementType::I8)
    accumulate<int8_t>(kind, input, totals);
  else if (input.getElementType() == ElementType::I32)
    accumulate<int32_t>(kind, input, totals);
  else
    accumulate<double>(kind, input, totals);
  if (kind == Reduction::Mean) {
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
