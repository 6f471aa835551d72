//===- Table.h - Lists and labels in text files -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_SUPPORT_TABLE_H
#define QUANTOPT_LIB_SUPPORT_TABLE_H

#include "quantopt/Support/Error.h"

#include <optional>
#include <string>
#include <vector>

namespace quantopt {

struct TableRow {
  /// The line of the file on which the row starts, counted from 1.
  size_t line;
  /// The last cell is never empty.
  std::vector<std::string> cells;

  /// Returns "" past the last cell.
  StringRef operator[](size_t column) const {
    return column < cells.size() ? StringRef(cells[column]) : "";
  }
};

struct Table {
  /// The rows include titles and headers, but no comments or empty lines.
  std::vector<TableRow> rows;
  /// The column that names the most samples, if any does.
  std::optional<size_t> nameColumn;
};

/// Reads cells that tabs, semicolons, commas, bars or spaces separate. It takes
/// the separator with which the first `numProbed` rows name the most samples.
Expected<Table> readTable(StringRef path,
                          llvm::function_ref<bool(StringRef cell)> namesSample,
                          size_t numProbed = SIZE_MAX);

std::optional<double> parseNumber(StringRef cell);

} // namespace quantopt

#endif // QUANTOPT_LIB_SUPPORT_TABLE_H
