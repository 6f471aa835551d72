//===- Labels.h - The true class of each sample -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_LABELS_H
#define QUANTOPT_SUPPORT_LABELS_H

#include "quantopt/Support/Samples.h"

#include <string>
#include <vector>

namespace quantopt {

/// Class indices, in the order of the samples. All errors name the file.
class Labels {
public:
  /// Reads an array of integers, or a table with a column of classes. If the
  /// table names the samples' files, its rows are matched by name. The number
  /// of samples must be known.
  static Expected<Labels> load(StringRef path, const SampleSource &samples);

  size_t size() const { return classes.size(); }
  size_t countMatches(ArrayRef<int64_t> predictions) const;

  /// Fails unless there is one label for each prediction, or if the labels fit
  /// far better with the files in another order.
  Error checkOrder(ArrayRef<int64_t> predictions) const;

  /// Works like `checkOrder`, but also fails if the labels are off by one, or
  /// if the float model's predictions are no better than guesses.
  Error checkTellsAccuracy(ArrayRef<int64_t> predictions) const;

private:
  std::string path;
  std::vector<int64_t> classes;
  /// The samples' files. The list is empty if the labels are matched by name.
  std::vector<std::string> unnamedFiles;
};

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_LABELS_H
