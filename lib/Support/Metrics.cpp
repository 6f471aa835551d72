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
  for (auto [x, y] :
       llvm::zip_equal(reference.toVector<double>(), actual.toVector<double>()))
    sums += {x * x, y * y, x * y, (x - y) * (x - y)};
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
