//===- Metrics.cpp - How close two results are ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Metrics.h"

#include "quantopt/Support/ArrayFile.h"
#include "quantopt/Support/Files.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Path.h"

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

Expected<Labels> Labels::load(StringRef path) {
  Labels labels;
  if (hasExtension(path, ".npy") || hasExtension(path, ".npz")) {
    QO_ASSIGN(std::vector<NamedTensor> arrays, readArrays(path));
    if (arrays.size() != 1)
      return makeError("{0}: holds {1} arrays; save the labels alone", path,
                       arrays.size());
    labels.classes = arrays.front().tensor.toVector<int64_t>();
    return labels;
  }

  QO_ASSIGN(std::vector<TextLine> lines, readLines(path));
  for (const TextLine &line : lines) {
    StringRef text = line.text;
    size_t start = text.find_last_of(" \t,;") + 1;
    int64_t label = 0;
    if (text.drop_front(start).trim('"').getAsInteger(10, label)) {
      // A header row.
      if (&line == &lines.front())
        continue;
      return makeError("{0}:{1}: expected a class index at the end of the line",
                       path, line.number);
    }
    labels.classes.push_back(label);
    labels.stems.push_back(
        llvm::sys::path::stem(text.take_front(start).trim(" \t,;\"")).str());
  }
  return labels;
}

Expected<std::vector<int64_t>>
Labels::arrange(ArrayRef<std::string> sampleNames) const {
  llvm::StringMap<int64_t> byStem;
  for (auto [stem, label] : llvm::zip(stems, classes))
    byStem[stem] = label;
  auto isNamed = [&](StringRef name) {
    return byStem.contains(llvm::sys::path::stem(name));
  };
  if (llvm::none_of(sampleNames, isNamed))
    return classes;

  std::vector<int64_t> arranged;
  for (const std::string &name : sampleNames) {
    if (!isNamed(name))
      return makeError("has no label for '{0}'", name);
    arranged.push_back(byStem[llvm::sys::path::stem(name)]);
  }
  return arranged;
}
