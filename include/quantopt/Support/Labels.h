//===- Labels.h - The true class of each sample -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_LABELS_H
#define QUANTOPT_SUPPORT_LABELS_H

#include "quantopt/Support/Error.h"

#include <string>
#include <vector>

namespace quantopt {

/// Class indices, in the order of the samples or by their file names.
class Labels {
public:
  /// Reads an array of integers, or a text file with a class on each line,
  /// after an optional file name.
  static Expected<Labels> load(StringRef path);

  /// The labels in the order of `sampleNames`.
  Expected<std::vector<int64_t>>
  arrange(ArrayRef<std::string> sampleNames) const;

private:
  Error readArray(StringRef path);
  Error readText(StringRef path);

  std::vector<int64_t> classes;
  /// Empty, or the file name without extension for each class.
  std::vector<std::string> stems;
};

/// Fails if the labels match the predictions far better once 1 is taken off.
Error checkCountsFromZero(ArrayRef<int64_t> labels,
                          ArrayRef<int64_t> predictions);

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_LABELS_H
