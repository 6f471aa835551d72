//===- LabelTable.h - Finds the classes in a table --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_SUPPORT_LABELTABLE_H
#define QUANTOPT_LIB_SUPPORT_LABELTABLE_H

#include "quantopt/Support/Error.h"

#include <string>
#include <vector>

namespace quantopt {

struct TableLabels {
  std::vector<int64_t> classes;
  /// Whether they follow the files that the rows name, rather than the rows.
  bool goByName = false;
};

/// `files` are the paths of the samples, and empty if those are no files.
Expected<TableLabels> readLabelTable(StringRef path,
                                     ArrayRef<std::string> files);

/// It takes floats, as `numpy.savetxt` writes 3 as 3.000e+00.
bool isClassIndex(double number);

} // namespace quantopt

#endif // QUANTOPT_LIB_SUPPORT_LABELTABLE_H
