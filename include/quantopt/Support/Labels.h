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
  /// Reads an array of integers, or a table with a column of classes. Its rows
  /// go by the samples' file names if it has those. The number of samples must
  /// be known.
  static Expected<Labels> load(StringRef path, const SampleSource &samples);

  size_t size() const { return classes.size(); }
  size_t countMatches(ArrayRef<int64_t> predictions) const;

  /// Fails unless there is one label for each prediction, or if the labels fit
  /// far better with the files in another order.
  Error checkOrder(ArrayRef<int64_t> predictions) const;

  /// Fails also if the float model's predictions are no better than guesses.
  Error checkTellsAccuracy(ArrayRef<int64_t> predictions) const;

private:
  std::string path;
  std::vector<int64_t> classes;
  /// The files of the samples, if the labels go by their position.
  std::vector<std::string> unnamedFiles;
};

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_LABELS_H
