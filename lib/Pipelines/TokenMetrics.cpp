//===- TokenMetrics.cpp - How well a language model predicts --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TokenMetrics.h"

#include "quantopt/Kernels/Reduce.h"
#include "llvm/ADT/Sequence.h"

#include <cmath>

using namespace quantopt;

static std::vector<float> getLogProbabilities(const Tensor &scores,
                                              int64_t row) {
  TensorDesc desc{scores.getElementType(), {scores.getShape().back()}};
  Tensor real =
      Tensor::borrow(desc, scores.getData() + row * desc.getByteSize())
          .convertTo(ElementType::F32);
  std::vector<float> logs(desc.shape[0]);
  applySoftmax(real, 0, /*takeLog=*/true,
               Tensor::borrow(real.getDesc(), logs.data()));
  return logs;
}

TokenMetrics TokenMetrics::measure(const Tensor &scores,
                                   const Tensor &reference,
                                   const Tensor &tokens, const Tensor &mask) {
  int64_t batch = scores.getShape()[0];
  int64_t length = scores.getShape()[1];
  std::vector<int64_t> ids =
      tokens && tokens.getShape() == ShapeRef{batch, length}
          ? tokens.toVector<int64_t>()
          : std::vector<int64_t>();
  // The mask covers the cached tokens too, so only its last columns belong to
  // these scores.
  int64_t masked = mask && mask.getRank() == 2 && mask.getShape()[0] == batch
                       ? mask.getShape()[1]
                       : 0;
  std::vector<int64_t> marks = mask && masked >= length
                                   ? mask.toVector<int64_t>()
                                   : std::vector<int64_t>();
  auto isReal = [&](int64_t row) {
    return marks.empty() ||
           marks[(row / length + 1) * masked - length + row % length] != 0;
  };

  TokenMetrics sums;
  for (int64_t row :
       llvm::make_filter_range(llvm::seq(batch * length), isReal)) {
    std::vector<float> ours = getLogProbabilities(scores, row);
    std::vector<float> theirs =
        reference ? getLogProbabilities(reference, row) : ours;
    ++sums.numRows;
    sums.numAgreeing += llvm::max_element(ours) - ours.begin() ==
                        llvm::max_element(theirs) - theirs.begin();
    for (auto [own, other] : llvm::zip_equal(ours, theirs))
      if (own != other && other > -HUGE_VALF)
        sums.divergence += std::exp(other) * (other - own);
    int64_t next = row + 1;
    if (ids.empty() || next % length == 0 || !isReal(next) || ids[next] < 0 ||
        ids[next] >= std::ssize(ours))
      continue;
    ++sums.numPredicted;
    sums.loss -= ours[ids[next]];
    sums.referenceLoss -= theirs[ids[next]];
  }
  return sums;
}

TokenMetrics &TokenMetrics::operator+=(const TokenMetrics &other) {
  numRows += other.numRows;
  numAgreeing += other.numAgreeing;
  numPredicted += other.numPredicted;
  divergence += other.divergence;
  loss += other.loss;
  referenceLoss += other.referenceLoss;
  return *this;
}
