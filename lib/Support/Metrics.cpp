//===- Metrics.cpp - How close two results are ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Metrics.h"

#include <cmath>

using namespace quantopt;

Closeness Closeness::measure(const Tensor &actual, const Tensor &reference) {
  Closeness sums;
  auto add = [&](auto theirs, auto ours) {
    for (auto [expected, given] : llvm::zip_equal(theirs, ours)) {
      double x = expected;
      double y = given;
      sums += {x * x, y * y, x * y, (x - y) * (x - y)};
    }
  };
  // A language model's scores are too many to copy.
  if (actual.getDesc() == reference.getDesc() &&
      actual.getElementType() == ElementType::F32 &&
      actual.getDesc().layout == Layout::RowMajor)
    add(reference.getValues<float>(), actual.getValues<float>());
  else
    add(reference.toVector<double>(), actual.toVector<double>());
  return sums;
}

Closeness &Closeness::operator+=(const Closeness &other) {
  reference += other.reference;
  actual += other.actual;
  product += other.product;
  error += other.error;
  return *this;
}

double Closeness::getSqnr() const {
  return error == 0 ? std::numeric_limits<double>::infinity()
                    : 10 * std::log10(reference / error);
}

double Closeness::getCosine() const {
  if (error == 0)
    return 1;
  return product == 0 ? 0 : product / std::sqrt(reference * actual);
}

std::vector<int64_t> quantopt::findTopClasses(const Tensor &scores) {
  std::vector<double> values = scores.toVector<double>();
  std::vector<int64_t> classes;
  if (values.empty())
    return classes;
  size_t width =
      values.size() / (scores.getRank() < 2 ? 1 : scores.getShape()[0]);
  for (ArrayRef<double> rest = values; !rest.empty();
       rest = rest.drop_front(width))
    classes.push_back(llvm::max_element(rest.take_front(width)) - rest.begin());
  return classes;
}
