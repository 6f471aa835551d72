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
  /// Whether the classes were matched to files by name, and not by row order.
  bool goByName = false;
};

/// Reads the classes from a table. `files` holds the paths of the samples, and
/// is empty if the samples are not files.
Expected<TableLabels> readLabelTable(StringRef path,
                                     ArrayRef<std::string> files);

/// Accepts whole floats too, since `numpy.savetxt` writes 3 as 3.000e+00.
bool isClassIndex(double number);

} // namespace quantopt

#endif // QUANTOPT_LIB_SUPPORT_LABELTABLE_H
