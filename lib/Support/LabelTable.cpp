//===- LabelTable.cpp - Finds the classes in a table ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "LabelTable.h"

#include "SamplePaths.h"
#include "Table.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Path.h"

#include <cmath>
#include <set>

using namespace quantopt;

bool quantopt::isClassIndex(double number) {
  return number >= 0 && number <= INT32_MAX && number == std::floor(number);
}

/// Returns the endings of `path` by which a row and a sample may be matched,
/// the most specific first: "cat/1.png", "cat/1", "1.png" and "1".
static SmallVector<std::string> listEndings(StringRef path) {
  // The limit keeps a long cell from taking quadratic time.
  constexpr size_t kMaxParts = 16;
  SmallVector<StringRef> parts;
  llvm::SplitString(path, parts, "/\\");
  llvm::erase(parts, ".");
  if (parts.empty())
    return {};
  StringRef name = parts.back();
  auto [stem, extension] = name.rsplit('.');
  if (!llvm::all_of(extension, llvm::isAlnum))
    stem = name;

  SmallVector<std::string> endings;
  for (ArrayRef<StringRef> rest = ArrayRef(parts).take_back(kMaxParts);
       !rest.empty(); rest = rest.drop_front()) {
    endings.push_back(llvm::join(rest, "/"));
    if (stem != name)
      endings.push_back(
          StringRef(endings.back()).drop_back(name.size() - stem.size()).str());
  }
  // A spreadsheet drops leading zeros, and Windows ignores the letter case.
  uint64_t number = 0;
  std::string loose =
      stem.getAsInteger(10, number) ? stem.lower() : std::to_string(number);
  if (loose != stem)
    endings.push_back(loose);
  return endings;
}

/// Returns 2 for a header that names the class, 1 for one that may, and else 0.
static int rateHeader(StringRef cell) {
  std::string name = cell.lower();
  int rating = 0;
  for (StringRef word : {"label", "class", "target"})
    if (name == word || name == word.str() + "s")
      return 2;
    else if (StringRef(name).contains(word))
      rating = 1;
  return name == "y" ? 1 : rating;
}

namespace {

class LabelFinder {
public:
  LabelFinder(StringRef path, ArrayRef<std::string> files)
      : path(path), files(files) {
    for (const std::string &file : files)
      fileEndings.insert_range(listEndings(file));
  }

  Expected<TableLabels> run() {
    // A class may well be the name of a file, as in "3.png".
    QO_ASSIGN(table, readTable(path, [&](StringRef cell) {
                return !parseNumber(cell) && namesFile(cell);
              }));
    if (table.rows.empty() ||
        (table.rows.size() == 1 &&
         llvm::any_of(table.rows.front().cells,
                      [](StringRef cell) { return rateHeader(cell) == 2; })))
      return makeError("{0}: holds no labels; give each sample a line", path);
    findNumberColumns();
    if (columns.empty())
      return refuse(table.rows.back(), table.rows.back().cells.size() - 1);
    findData();
    if (!table.nameColumn)
      findNumberedNames();
    QO_ASSIGN(classColumn, chooseClassColumn());
    return table.nameColumn ? matchByName() : takeInOrder();
  }

private:
  bool namesFile(StringRef cell) const {
    return !files.empty() &&
           llvm::any_of(listEndings(cell), [&](StringRef ending) {
             return fileEndings.contains(ending);
           });
  }

  Error refuse(const TableRow &row, size_t column) const {
    return makeError("{0}:{1}: expected a class index from 0, not '{2}'; give "
                     "the number that the model has for the class",
                     path, row.line, row[column]);
  }

  Expected<int64_t> readClass(const TableRow &row) const {
    std::optional<double> number = parseNumber(row[classColumn]);
    if (!number || !isClassIndex(*number))
      return refuse(row, classColumn);
    return static_cast<int64_t>(*number);
  }

  /// Finds the columns that hold mostly numbers, from their first number on.
  void findNumberColumns() {
    std::vector<int64_t> surplus;
    std::set<size_t> started;
    for (const TableRow &row : table.rows) {
      surplus.resize(std::max(surplus.size(), row.cells.size()));
      for (auto [column, cell] : llvm::enumerate(row.cells)) {
        if (parseNumber(cell)) {
          started.insert(column);
          ++surplus[column];
        } else if (!cell.empty() && started.contains(column)) {
          --surplus[column];
        }
      }
    }
    for (size_t column : started)
      if (surplus[column] >= 0 && column != table.nameColumn)
        columns.push_back(column);
  }

  /// Detects the header 0, 1, 2, ... that pandas writes for unnamed columns.
  bool numbersTheColumns(const TableRow &row) const {
    return row.cells.size() > columns.size() &&
           llvm::all_of(llvm::enumerate(row.cells), [](auto cell) {
             return cell.value() == std::to_string(cell.index());
           });
  }

  /// Skips the titles and the header.
  void findData() {
    constexpr size_t kMaxTitles = 16;
    ArrayRef<TableRow> rows = table.rows;
    // A title may hold a number too, such as a year.
    ArrayRef<TableRow> rest =
        rows.take_front(kMaxTitles).drop_until([&](const TableRow &row) {
          return llvm::any_of(columns, [&](size_t column) {
            return rateHeader(row[column]) > 0;
          });
        });
    data = rows.drop_front(rest.empty() ? 0 : rest.begin() - rows.begin())
               .drop_until([&](const TableRow &row) {
                 return parseNumber(row[columns.front()]) &&
                        !numbersTheColumns(row);
               });
    if (data.begin() != rows.begin())
      header = *std::prev(data.begin());
  }

  /// Returns the numbers of a column, or none if any number repeats.
  std::set<double> getIfDistinct(size_t column) const {
    std::set<double> numbers;
    for (const TableRow &row : data)
      if (auto number = parseNumber(row[column]);
          number && !numbers.insert(*number).second)
        return {};
    return numbers;
  }

  /// pandas writes its index column without a header, and calls it "Unnamed: 0"
  /// after reading the file back.
  bool isIndexOfPandas(size_t column) const {
    return header.cells.size() > column + 1 &&
           (header[column].starts_with("Unnamed: ") ||
            (column == 0 && header[column].empty()));
  }

  /// Matches rows by a column of ids, if the files are named by those numbers.
  void findNumberedNames() {
    if (columns.size() < 2 || files.empty())
      return;
    for (size_t column : columns) {
      bool mayBeId = rateHeader(header[column]) == 0 &&
                     (column != columns.back() || !header.cells.empty());
      size_t numNamed = llvm::count_if(
          data, [&](const TableRow &row) { return namesFile(row[column]); });
      if (mayBeId && numNamed >= files.size() &&
          !getIfDistinct(column).empty() &&
          (!table.nameColumn || isIndexOfPandas(*table.nameColumn)))
        table.nameColumn = column;
    }
    // Beside pandas' index, a lone column holds the classes whatever they are.
    if (columns.size() == 2 && isIndexOfPandas(columns.front()) &&
        table.nameColumn == columns.back())
      table.nameColumn.reset();
    llvm::erase(columns, table.nameColumn);
  }

  bool identifiesRows(size_t column) const {
    std::set<double> numbers = getIfDistinct(column);
    if (numbers.empty())
      return false;
    bool counts = *numbers.rbegin() - *numbers.begin() + 1 ==
                  static_cast<double>(numbers.size());
    std::string name = header[column].lower();
    if (llvm::is_contained({"id", "idx", "index"}, name) ||
        StringRef(name).ends_with("_id"))
      return true;
    return column == 0 && (counts || !name.empty() || !table.nameColumn);
  }

  bool holdsClasses(size_t column) const {
    return 2 * llvm::count_if(data,
                              [&](const TableRow &row) {
                                return isClassIndex(
                                    parseNumber(row[column]).value_or(-1));
                              }) >
           std::ssize(data);
  }

  /// Drops the columns that fail `test`, unless all do.
  void prefer(llvm::function_ref<bool(size_t column)> test) {
    if (auto kept = llvm::filter_to_vector(columns, test); !kept.empty())
      columns = kept;
  }

  Expected<size_t> chooseClassColumn() {
    llvm::erase_if(columns,
                   [&](size_t column) { return isIndexOfPandas(column); });
    if (columns.empty() || data.empty())
      return refuse(table.rows.back(), table.rows.back().cells.size() - 1);
    for (int rating : {2, 1})
      prefer(
          [&](size_t column) { return rateHeader(header[column]) == rating; });
    // If the classes have names, a width or an id must not stand in for them.
    if (rateHeader(header[columns.front()]) == 0)
      for (auto [column, name] : llvm::enumerate(header.cells))
        if (rateHeader(name) == 2 && column != table.nameColumn &&
            !header[columns.front()].empty())
          return refuse(data.front(), column);
    prefer([&](size_t column) { return holdsClasses(column); });
    prefer([&](size_t column) { return !identifiesRows(column); });
    for (size_t other : llvm::drop_begin(columns))
      if (llvm::any_of(data, [&](const TableRow &row) {
            return row[other] != row[columns.front()];
          }))
        return makeError("{0}: columns {1} and {2} could both hold the "
                         "classes; give only the right one the header 'label'",
                         path, columns.front() + 1, other + 1);
    return columns.front();
  }

  Expected<TableLabels> takeInOrder() const {
    TableLabels labels;
    for (const TableRow &row : data) {
      // Files that were joined repeat their header.
      if (row.cells == header.cells)
        continue;
      if (const auto found = llvm::find_if(row.cells, hasSampleExtension);
          !files.empty() && found != row.cells.end())
        return makeError("{0}:{1}: '{2}' is none of the samples, such as "
                         "'{3}'; name those, or leave the names out to go by "
                         "the order of the lines",
                         path, row.line, *found, files.front());
      QO_ASSIGN(labels.classes.emplace_back(), readClass(row));
    }
    return labels;
  }

  using Rows = SmallVector<const TableRow *, 1>;

  /// Picks the row for `file` among `rows`, whose names all match it.
  Expected<const TableRow *> chooseRow(Rows rows, StringRef file) const {
    namespace paths = llvm::sys::path;
    // The folder may have a column of its own.
    StringRef folder = paths::filename(paths::parent_path(file));
    if (auto own = llvm::filter_to_vector<1>(
            rows,
            [&](const TableRow *row) {
              return llvm::any_of(llvm::enumerate(row->cells), [&](auto cell) {
                return cell.value() == folder && !isIndexOfPandas(cell.index());
              });
            });
        !own.empty())
      rows = own;
    QO_ASSIGN(int64_t first, readClass(*rows.front()));
    for (const TableRow *row : llvm::drop_begin(rows)) {
      QO_ASSIGN(int64_t other, readClass(*row));
      if (other != first)
        return makeError("{0}: has several labels for '{1}', in lines {2} and "
                         "{3}; give each file one line, with its folder",
                         path, file, rows.front()->line, row->line);
    }
    return rows.front();
  }

  Expected<TableLabels> matchByName() const {
    llvm::StringMap<Rows> byEnding;
    for (const TableRow &row : table.rows)
      if ((&row >= data.begin() || parseNumber(row[classColumn])) &&
          row.cells != header.cells)
        for (const std::string &ending : listEndings(row[*table.nameColumn]))
          byEnding[ending].push_back(&row);

    TableLabels labels{.goByName = true};
    // This maps each row to the first file that matched it.
    llvm::DenseMap<const TableRow *, StringRef> takers;
    for (const std::string &file : files) {
      SmallVector<std::string> endings = listEndings(file);
      const auto *ending = llvm::find_if(
          endings, [&](StringRef each) { return byEnding.contains(each); });
      if (ending == endings.end())
        return makeError("{0}: has no label for '{1}'; give each file a line",
                         path, file);
      const Rows &rows = byEnding[*ending];
      QO_ASSIGN(const TableRow *row, chooseRow(rows, file));
      if (StringRef taker = takers.try_emplace(row, file).first->second;
          taker != file && rows.size() == 1)
        return makeError("{0}:{1}: '{2}' fits both '{3}' and '{4}'; give each "
                         "file one line, with its folder",
                         path, row->line, (*row)[*table.nameColumn], taker,
                         file);
      QO_ASSIGN(labels.classes.emplace_back(), readClass(*row));
    }
    return labels;
  }

  StringRef path;
  ArrayRef<std::string> files;
  llvm::StringSet<> fileEndings;
  Table table;
  /// The header row, which has no cells if the table has no header.
  TableRow header{};
  ArrayRef<TableRow> data;
  /// The columns that may still turn out to hold the classes.
  SmallVector<size_t> columns;
  size_t classColumn = 0;
};

} // namespace

Expected<TableLabels> quantopt::readLabelTable(StringRef path,
                                               ArrayRef<std::string> files) {
  return LabelFinder(path, files).run();
}
