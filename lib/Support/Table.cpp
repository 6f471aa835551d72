//===- Table.cpp - Lists and labels in text files -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Table.h"

#include "quantopt/Support/Files.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

#include <csv.h>
#include <map>

using namespace quantopt;

std::optional<double> quantopt::parseNumber(StringRef cell) {
  // A whole number may have a decimal comma, but ",000" means thousands.
  if (!cell.consume_back(",0"))
    cell.consume_back(",00");
  double number = 0;
  // A word such as "infinity" may be the name of a class.
  if (llvm::none_of(cell, llvm::isDigit) || cell.getAsDouble(number))
    return std::nullopt;
  return number;
}

static StringRef dropComment(StringRef line) {
  if (line.ltrim().starts_with("#"))
    return "";
  StringRef before = line.split(" # ").first;
  return before.count('"') % 2 == 0 ? before : line;
}

namespace {

/// Gathers the rows that libcsv finds with one separator.
class RowParser {
public:
  explicit RowParser(char separator) : separator(separator) {
    csv_init(&parser, CSV_REPALL_NL);
    csv_set_delim(&parser, separator);
  }
  RowParser(const RowParser &) = delete;
  ~RowParser() { csv_free(&parser); }

  /// Parses line by line, since libcsv knows neither comments nor line numbers.
  void parse(StringRef text) {
    size_t number = 0;
    for (StringRef line : llvm::split(text, '\n')) {
      ++number;
      bool startsRow = !std::exchange(isInRow, true);
      if (startsRow)
        row.line = number;
      std::string bytes =
          (startsRow ? dropComment(line) : line).rtrim('\r').str() + '\n';
      if (csv_parse(&parser, bytes.data(), bytes.size(), addCell, endRow,
                    this) != bytes.size())
        throw std::bad_alloc();
    }
  }

  /// Returns the line of a quote that is never closed.
  std::optional<size_t> findOpenQuote() const {
    return isInRow ? std::optional(row.line) : std::nullopt;
  }

  /// Returns how many rows have the most common number of cells, and that
  /// number. Both are zero if that number is 1.
  std::pair<size_t, size_t> measureRegularity() const {
    std::pair<size_t, size_t> usual;
    for (auto [width, count] : widths)
      usual = std::max(usual, {count, width});
    return usual.second > 1 ? usual : std::pair<size_t, size_t>();
  }

  std::vector<TableRow> takeRows() { return std::move(rows); }

private:
  static void addCell(void *bytes, size_t size, void *context) {
    auto *self = static_cast<RowParser *>(context);
    StringRef cell = StringRef(static_cast<char *>(bytes), size).trim();
    if (cell.size() > 1 && cell.starts_with("'") && cell.ends_with("'"))
      cell = cell.drop_front().drop_back();
    // Several spaces only align the columns.
    if (!cell.empty() || self->separator != ' ')
      self->row.cells.push_back(cell.str());
  }

  static void endRow(int, void *context) {
    auto *self = static_cast<RowParser *>(context);
    std::vector<std::string> cells = std::exchange(self->row.cells, {});
    size_t width = cells.size();
    while (!cells.empty() && cells.back().empty())
      cells.pop_back();
    self->isInRow = false;
    if (cells.empty())
      return;
    ++self->widths[width];
    self->rows.push_back({self->row.line, std::move(cells)});
  }

  char separator;
  csv_parser parser{};
  TableRow row{};
  bool isInRow = false;
  std::vector<TableRow> rows;
  /// The number of rows with each number of cells.
  std::map<size_t, size_t> widths;
};

} // namespace

/// Lists in the style of Caffe put the class after a path, which may hold
/// spaces and has no quotes.
static void splitOffClass(TableRow &row,
                          llvm::function_ref<bool(StringRef)> namesSample) {
  constexpr StringRef kGaps = " \t,;";
  StringRef text = row[0];
  size_t gap = text.find_last_of(kGaps);
  if (row.cells.size() == 1 && gap != StringRef::npos && !parseNumber(text) &&
      parseNumber(text.substr(gap + 1)) && !namesSample(text))
    row.cells = {text.take_front(gap).rtrim(kGaps).str(),
                 text.substr(gap + 1).str()};
}

/// Sets `table.nameColumn`, and returns how many samples that column names.
static size_t findNameColumn(Table &table,
                             llvm::function_ref<bool(StringRef)> namesSample,
                             size_t numProbed) {
  std::map<size_t, llvm::StringSet<>> names;
  for (const TableRow &row : ArrayRef(table.rows).take_front(numProbed))
    for (auto [column, cell] : llvm::enumerate(row.cells))
      if (!cell.empty() && namesSample(cell))
        names[column].insert(cell);
  size_t most = 0;
  for (const auto &[column, found] : names)
    if (found.size() > most) {
      most = found.size();
      table.nameColumn = column;
    }
  return most;
}

Expected<Table>
quantopt::readTable(StringRef path,
                    llvm::function_ref<bool(StringRef)> namesSample,
                    size_t numProbed) {
  QO_ASSIGN(auto file, readFile(path));
  QO_ASSIGN(std::string text, inContext(path, decodeText(file->getBuffer())));

  Table best;
  std::optional<size_t> openQuote;
  std::optional<std::tuple<size_t, std::pair<size_t, size_t>, bool>> bestFit;
  for (char separator : {'\t', ';', ',', '|', ' '}) {
    RowParser parser(separator);
    parser.parse(text);
    Table table{parser.takeRows()};
    for (TableRow &row : table.rows)
      splitOffClass(row, namesSample);
    // Names and titles hold spaces too, so regular spaces prove nothing.
    std::tuple fit(findNameColumn(table, namesSample, numProbed),
                   separator == ' ' ? std::pair<size_t, size_t>()
                                    : parser.measureRegularity(),
                   !parser.findOpenQuote());
    if (fit > bestFit) {
      bestFit = fit;
      best = std::move(table);
      openQuote = parser.findOpenQuote();
    }
  }
  if (openQuote)
    return makeError("{0}:{1}: a quote is never closed; close or remove it",
                     path, *openQuote);
  return best;
}
