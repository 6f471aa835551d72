//===- Measure.cpp - What all measures share ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Judge/Measure.h"

#include "llvm/ADT/STLExtras.h"

using namespace quantopt;

double quantopt::toScore(double decibels, double good, double poor) {
  if (decibels >= good)
    return kGoodScore + decibels - good;
  if (decibels <= poor)
    return kPoorScore + decibels - poor;
  return std::lerp(kPoorScore, kGoodScore, (decibels - poor) / (good - poor));
}

double quantopt::lossToScore(double loss, double good, double poor) {
  auto toDecibels = [](double each) { return -20 * std::log10(each); };
  return toScore(toDecibels(std::max(loss, 0.0)), toDecibels(good),
                 toDecibels(poor));
}

Tally Tally::sum(ArrayRef<Tally> tallies) {
  Tally total;
  for (const Tally &tally : tallies)
    for (double Tally::*field :
         {&Tally::count, &Tally::error, &Tally::power, &Tally::decisions,
          &Tally::changed, &Tally::divergence, &Tally::distance})
      total.*field += tally.*field;
  return total;
}

double quantopt::estimateDoubt(ArrayRef<Tally> tallies) {
  Tally total = Tally::sum(tallies);
  if (tallies.size() < 2 || total.error == 0)
    return 1;
  double squares = 0;
  for (const Tally &tally : tallies)
    squares +=
        std::pow(tally.error / total.error - tally.count / total.count, 2);
  auto count = static_cast<double>(tallies.size());
  return 1 + std::sqrt(squares * count / (count - 1));
}

std::vector<float> quantopt::thinOut(const Tensor &tensor, int64_t limit) {
  std::vector<float> values;
  int64_t count = tensor.getNumElements();
  for (int64_t at = 0, step = count / limit | 1; at < count; at += step)
    values.push_back(tensor.getData<float>()[at]);
  return values;
}

float quantopt::getThinnedWeight(const Tensor &tensor, int64_t limit) {
  return 1 / std::sqrt(static_cast<float>(tensor.getNumElements() / limit | 1));
}

Tally quantopt::compareElements(ArrayRef<float> actual,
                                ArrayRef<float> expected) {
  // A part with no finite element has still been compared.
  Tally tally{.count = std::max<double>(1, static_cast<double>(actual.size()))};
  for (auto [ours, theirs] : llvm::zip_equal(actual, expected)) {
    double exact = theirs;
    if (!std::isfinite(exact))
      continue;
    tally.power += exact * exact;
    tally.error += (exact - ours) * (exact - ours);
  }
  return tally;
}
