//===- Labels.cpp - The true class of each sample -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Labels.h"

#include "LabelTable.h"
#include "SamplePaths.h"
#include "quantopt/Support/ArrayFile.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <cmath>
#include <map>

using namespace quantopt;

static Expected<std::vector<int64_t>> readLabelArray(StringRef path) {
  QO_ASSIGN(std::vector<NamedTensor> arrays, readArrays(path));
  if (arrays.size() != 1)
    return makeError("{0}: holds {1} arrays; save the labels alone", path,
                     arrays.size());
  if (!llvm::all_of(arrays.front().tensor.toVector<double>(), isClassIndex))
    return makeError("{0}: holds numbers that are no class indices; save an "
                     "integer from 0 for each sample",
                     path);
  return arrays.front().tensor.toVector<int64_t>();
}

Expected<Labels> Labels::load(StringRef path, const SampleSource &samples) {
  Labels labels;
  labels.path = path;
  if (samples.size() != 0 && llvm::sys::fs::exists(samples.getName(0)))
    for (size_t index : llvm::seq(samples.size()))
      labels.unnamedFiles.push_back(samples.getName(index));
  if (isArrayFile(path)) {
    QO_ASSIGN(labels.classes, readLabelArray(path));
    return labels;
  }
  QO_ASSIGN(TableLabels table, readLabelTable(path, labels.unnamedFiles));
  labels.classes = std::move(table.classes);
  if (table.goByName)
    labels.unnamedFiles.clear();
  return labels;
}

size_t Labels::countMatches(ArrayRef<int64_t> predictions) const {
  return llvm::count_if(llvm::zip_equal(classes, predictions), [](auto pair) {
    return std::get<0>(pair) == std::get<1>(pair);
  });
}

/// Whether `matches` exceeds `usual` by more than chance would explain.
static bool isFarMore(size_t matches, size_t usual, size_t total) {
  return matches > 2 * usual + total / 4;
}

Error Labels::checkOrder(ArrayRef<int64_t> predictions) const {
  if (predictions.size() != size() || classes.empty())
    return makeError(
        "{0}: holds {1} labels, but there are {2} predictions; {3}", path,
        size(), predictions.size(),
        size() == predictions.size() + 1 && classes.front() == 0
            ? "if the first 0 is a header, as pandas writes one, remove it"
            : "give one for each");
  // Fewer labels than this may fit any order by chance.
  constexpr size_t kLeastLabels = 10;
  if (unnamedFiles.size() != size() || size() < kLeastLabels)
    return Error::success();

  // This is the order of Python's `sorted`, and of torchvision's ImageFolder.
  namespace paths = llvm::sys::path;
  auto order = llvm::to_vector(llvm::seq(size()));
  llvm::sort(order, [&](size_t a, size_t b) {
    return std::lexicographical_compare(
        paths::begin(unnamedFiles[a]), paths::end(unnamedFiles[a]),
        paths::begin(unnamedFiles[b]), paths::end(unnamedFiles[b]));
  });
  size_t right = countMatches(predictions);
  size_t rightIfSorted = countMatches(llvm::map_to_vector(
      order, [&](size_t index) { return predictions[index]; }));
  if (isFarMore(rightIfSorted, right, size()))
    return makeError(
        "{0}: {1} of the {2} labels are right, but {3} with the files in "
        "alphabetical order, where 10 comes before 2; put the name of its file "
        "before each label",
        path, right, size(), rightIfSorted);
  return Error::success();
}

/// Whether `right` matches are about as many as shuffled labels would have.
static bool isChance(size_t right, ArrayRef<int64_t> labels,
                     ArrayRef<int64_t> predictions) {
  auto total = static_cast<double>(labels.size());
  double share = static_cast<double>(right) / total;
  // If all labels are equal, a shuffle tells nothing, so half must be right.
  if (llvm::all_equal(labels))
    return share < 0.5;

  std::map<int64_t, std::pair<double, double>> shares;
  for (auto [label, prediction] : llvm::zip_equal(labels, predictions)) {
    shares[label].first += 1 / total;
    shares[prediction].second += 1 / total;
  }
  double chance = 0;
  double skew = 0;
  for (auto [ofLabels, ofPredictions] : llvm::make_second_range(shares)) {
    chance += ofLabels * ofPredictions;
    skew += ofLabels * ofPredictions * (ofLabels + ofPredictions);
  }
  // Cohen's kappa is 0 for guesses and 1 for a perfect model. In between, the
  // matches must stand out from those of a shuffle.
  constexpr double kUseless = 0.05;
  constexpr double kClear = 0.5;
  double kappa = (share - chance) / (1 - chance);
  double deviation =
      std::sqrt(std::max(chance + chance * chance - skew, 0.0) / total);
  return kappa < kUseless ||
         (kappa < kClear && share <= chance + 3 * deviation + 1 / total);
}

Error Labels::checkTellsAccuracy(ArrayRef<int64_t> predictions) const {
  QO_TRY(checkOrder(predictions));
  size_t right = countMatches(predictions);
  // Some models have a class 0 for the background.
  for (int64_t shift : {1, -1}) {
    size_t rightIfShifted = countMatches(llvm::map_to_vector(
        predictions, [&](int64_t each) { return each + shift; }));
    if (isFarMore(rightIfShifted, right, size()))
      return makeError(
          "{0}: the float model gets {1} of the {2} labels right, but {3} if "
          "they counted from {4}; {5} each label",
          path, right, size(), rightIfShifted,
          shift > 0 ? "0, not from 1" : "1, as the model does",
          shift > 0 ? "take 1 off" : "add 1 to");
  }
  if (isChance(right, classes, predictions))
    return makeError(
        "{0}: the float model gets {1} of the {2} labels right, which guessing "
        "would too, so any mix meets 'goal.top1_drop'; check the order of the "
        "labels, the numbers of the classes, and how the samples are prepared",
        path, right, size());
  return Error::success();
}
