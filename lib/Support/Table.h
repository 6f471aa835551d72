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
  /// Where it starts in the file, from 1.
  size_t line;
  /// The last one is not empty.
  std::vector<std::string> cells;

  /// Empty past the last cell.
  StringRef operator[](size_t column) const {
    return column < cells.size() ? StringRef(cells[column]) : "";
  }
};

struct Table {
  /// Titles and headers are among them, but no comments or empty rows.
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
