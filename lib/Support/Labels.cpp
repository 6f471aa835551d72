//===- Labels.cpp - The true class of each sample -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Labels.h"

#include "SamplePaths.h"
#include "quantopt/Support/ArrayFile.h"
#include "quantopt/Support/Files.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Path.h"

#include <cmath>

using namespace quantopt;

/// `numpy.savetxt` writes 3 as 3.000e+00.
static bool isClass(double number) {
  return number >= 0 && number <= INT32_MAX && number == std::floor(number);
}

static StringRef getStem(StringRef path) {
  return llvm::sys::path::stem(path, llvm::sys::path::Style::windows);
}

Error Labels::readArray(StringRef path) {
  QO_ASSIGN(std::vector<NamedTensor> arrays, readArrays(path));
  if (arrays.size() != 1)
    return makeError("{0}: holds {1} arrays; save the labels alone", path,
                     arrays.size());
  if (!llvm::all_of(arrays.front().tensor.toVector<double>(), isClass))
    return makeError("{0}: holds numbers that are no class indices; save an "
                     "integer from 0 for each sample",
                     path);
  classes = arrays.front().tensor.toVector<int64_t>();
  return Error::success();
}

/// If a header row names the column of the classes and others follow, cuts each
/// row down to a name and a class.
static void pickColumns(llvm::MutableArrayRef<TextLine> lines) {
  auto isLabel = [](StringRef cell) {
    return llvm::is_contained({"label", "class", "target"},
                              cell.trim(kCellFiller).lower());
  };
  for (char delimiter : {',', ';', '\t'}) {
    std::optional<size_t> column;
    for (TextLine &line : lines) {
      SmallVector<StringRef> cells(llvm::split(line.text, delimiter));
      if (column && *column < cells.size() && cells.size() > 1)
        line.text = (cells[*column == 0 ? 1 : 0] + "," + cells[*column]).str();
      else if (const auto *found = llvm::find_if(cells, isLabel);
               cells.end() - found > 1)
        column = found - cells.begin();
    }
  }
}

/// Without a header, a row's one number beside its one file name is the class,
/// wherever they stand.
static void pickCells(TextLine &line) {
  SmallVector<StringRef> cells, numbers, files;
  llvm::SplitString(line.text, cells, "\t,;");
  for (StringRef cell : cells) {
    double number = 0;
    if (!cell.trim(kCellFiller).getAsDouble(number))
      numbers.push_back(cell);
    else if (llvm::sys::path::has_extension(cell))
      files.push_back(cell);
  }
  if (numbers.size() == 1 && files.size() == 1 &&
      numbers.front().data() != cells.back().data())
    line.text = (files.front() + "," + numbers.front()).str();
}

Error Labels::readText(StringRef path) {
  QO_ASSIGN(std::vector<TextLine> lines, readLines(path));
  pickColumns(lines);
  llvm::for_each(lines, pickCells);
  for (const TextLine &line : lines) {
    StringRef text = StringRef(line.text).trim(kCellFiller);
    if (text.empty())
      continue;
    size_t start = text.find_last_of(" \t,;\"") + 1;
    double label = 0;
    bool isNumber = !text.drop_front(start).trim('\'').getAsDouble(label);
    // A title or a header row.
    if (!isNumber && classes.empty() && &line != &lines.back())
      continue;
    if (!isNumber || !isClass(label))
      return makeError("{0}:{1}: expected a class index from 0 at the end of "
                       "the line, not '{2}'",
                       path, line.number, text.drop_front(start));
    classes.push_back(static_cast<int64_t>(label));
    stems.push_back(getStem(text.take_front(start).trim(kCellFiller)).str());
  }
  return Error::success();
}

Expected<Labels> Labels::load(StringRef path) {
  Labels labels;
  QO_TRY(isArrayFile(path) ? labels.readArray(path) : labels.readText(path));
  return labels;
}

Expected<std::vector<int64_t>>
Labels::arrange(ArrayRef<std::string> sampleNames) const {
  // Unset where lines disagree.
  llvm::StringMap<std::optional<int64_t>> byStem;
  for (auto [stem, label] : llvm::zip(stems, classes))
    if (auto &known = byStem.try_emplace(stem, label).first->second;
        known != label)
      known.reset();
  auto isNamed = [&](StringRef name) { return byStem.contains(getStem(name)); };
  if (llvm::none_of(sampleNames, isNamed))
    return classes;

  std::vector<int64_t> arranged;
  for (const std::string &name : sampleNames) {
    std::optional<int64_t> label = byStem.lookup(getStem(name));
    if (!label)
      return makeError("has {0} for '{1}'; give each file name one line",
                       isNamed(name) ? "several labels" : "no label", name);
    arranged.push_back(*label);
  }
  return arranged;
}

Error quantopt::checkCountsFromZero(ArrayRef<int64_t> labels,
                                    ArrayRef<int64_t> predictions) {
  auto countMatches = [&](int64_t shift) {
    return llvm::count_if(llvm::zip(labels, predictions), [&](auto pair) {
      return std::get<0>(pair) - shift == std::get<1>(pair);
    });
  };
  // A few may match by chance, and some models have a class 0 for background.
  for (int64_t shift : {1, -1})
    if (countMatches(shift) > 2 * countMatches(0) + std::ssize(labels) / 4)
      return makeError(
          "the float model gets {0} of the {1} labels right, but {2} if they "
          "counted from {3}; {4} each label",
          countMatches(0), labels.size(), countMatches(shift),
          shift > 0 ? "0, not from 1" : "1, as the model does",
          shift > 0 ? "take 1 off" : "add 1 to");
  return Error::success();
}
