//===- SampleFiles.cpp - Samples in files and folders ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/SampleFiles.h"

#include "quantopt/Support/ArrayFile.h"
#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Files.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include <set>

using namespace quantopt;

static bool isImage(StringRef path) {
  return hasExtension(path, ".jpg") || hasExtension(path, ".jpeg") ||
         hasExtension(path, ".png");
}

static bool isArrayFile(StringRef path) {
  return hasExtension(path, ".npz") || hasExtension(path, ".npy");
}

static std::string getTestInputPath(StringRef folder, size_t index) {
  return (folder + "/input_" + llvm::Twine(index) + ".pb").str();
}

static bool isTestData(StringRef path) {
  return llvm::sys::fs::exists(getTestInputPath(path, 0));
}

/// The inputs that the file has an array for, and those arrays.
static Expected<std::vector<std::pair<InputSpec, ArrayReader>>>
openInputs(StringRef path, ArrayRef<InputSpec> inputs) {
  QO_ASSIGN(std::vector<ArrayReader> readers, openArrays(path));
  auto keys = llvm::map_to_vector(readers, [](const ArrayReader &reader) {
    return StringRef(reader.getName());
  });
  QO_ASSIGN(std::vector<size_t> indices,
            inContext(path, matchInputs(keys, inputs)));
  std::vector<std::pair<InputSpec, ArrayReader>> matched;
  for (auto [input, index] : llvm::zip_equal(inputs, indices))
    if (index != kAbsentInput)
      QO_TRY(
          matched.emplace_back(input, readers[index]).second.checkReadable());
  if (matched.empty() && !inputs.empty())
    return makeError(
        "{0}: has no array for input '{1}'; key the arrays by input name", path,
        inputs.front().name);
  return matched;
}

namespace {

/// One sample at each path.
class FileSamples final : public SampleSource {
public:
  FileSamples(std::vector<std::string> paths, ArrayRef<InputSpec> inputs,
              SampleFileOptions options)
      : paths(std::move(paths)), inputs(inputs), options(std::move(options)) {}

  size_t size() const override { return paths.size(); }
  std::string getName(size_t index) const override { return paths[index]; }
  bool readsImages() const override { return llvm::any_of(paths, isImage); }
  Loader fetch(size_t index) override {
    return [this, &path = paths[index]]() -> Expected<Sample> {
      QO_ASSIGN(std::vector<NamedTensor> arrays, read(path));
      return inContext(path, bindSample(arrays, inputs));
    };
  }

private:
  Expected<std::vector<NamedTensor>> read(StringRef path) const {
    if (isImage(path))
      return readImage(path);
    return isTestData(path) ? readTestData(path) : readNeededArrays(path);
  }

  /// The others may hold anything, such as file names.
  Expected<std::vector<NamedTensor>> readNeededArrays(StringRef path) const {
    QO_ASSIGN(auto readers, openInputs(path, inputs));
    std::vector<NamedTensor> arrays;
    for (auto &[input, reader] : readers) {
      QO_ASSIGN(Tensor tensor, reader.readAll());
      arrays.push_back({input.name, tensor});
    }
    return arrays;
  }

  Expected<std::vector<NamedTensor>> readImage(StringRef path) const {
    auto needed = llvm::filter_to_vector(
        inputs, [](const InputSpec &input) { return !input.isOptional; });
    if (needed.empty() && !inputs.empty())
      needed.push_back(inputs.front());
    if (needed.size() != 1)
      return makeError("{0}: an image feeds one input, but the model has {1}; "
                       "give .npz files",
                       path, inputs.size());
    QO_ASSIGN(auto file, readFile(path));
    QO_ASSIGN(Tensor pixels, inContext(path, decodeImage(file->getBuffer())));
    QO_ASSIGN(Tensor tensor, inContext(path, preprocessImage(pixels, needed[0],
                                                             options.image)));
    return std::vector<NamedTensor>{{needed[0].name, tensor}};
  }

  Expected<std::vector<NamedTensor>> readTestData(StringRef folder) const {
    if (!options.readTensorProto)
      return makeError("{0}: this program has no reader for ONNX tensors",
                       folder);
    std::vector<NamedTensor> arrays;
    for (const InputSpec &input : inputs) {
      QO_ASSIGN(NamedTensor array, options.readTensorProto(getTestInputPath(
                                       folder, arrays.size())));
      // Many of these files go by position alone.
      if (llvm::none_of(inputs,
                        [&](auto &in) { return in.name == array.name; }))
        array.name = input.name;
      arrays.push_back(std::move(array));
    }
    return arrays;
  }

  std::vector<std::string> paths;
  std::vector<InputSpec> inputs;
  SampleFileOptions options;
};

/// All samples along the first axis of one file's arrays.
class StackedSamples final : public SampleSource {
public:
  StackedSamples(StringRef path, ArrayRef<InputSpec> inputs)
      : path(path), inputs(inputs) {}

  /// Adds the array of the next input.
  Error addArray(const InputSpec &input, ArrayReader reader) {
    ShapeRef shape = reader.getDesc().shape;
    // Such as a sample rate.
    if (shape.empty() && input.shape.empty()) {
      QO_ASSIGN(Tensor scalar, reader.readAll());
      scalars.push_back({input.name, scalar});
      return Error::success();
    }
    if (shape.empty())
      return makeError("the array for input '{0}' is a scalar, but its first "
                       "axis must count samples",
                       input.name);
    // A model with a fixed batch size takes that many rows at a time.
    bool isBatch = shape.size() == input.shape.size();
    int64_t rows = isBatch ? std::max<int64_t>(input.shape.front(), 1) : 1;
    if (shape.front() % rows != 0)
      return makeError("input '{0}' needs shape {1}, but the array of shape "
                       "{2} does not divide into batches of {3}",
                       input.name, formatShape(input.shape), formatShape(shape),
                       rows);
    size_t numSamples = shape.front() / rows;
    if (!columns.empty() && numSamples != count)
      return makeError("holds {0} samples of input '{1}' but {2} of '{3}'; "
                       "save as many of each",
                       count, columns.front().name, numSamples, input.name);
    count = numSamples;
    isSliced &= isBatch;
    columns.push_back({input.name, std::move(reader), rows, isBatch});
    return Error::success();
  }

  size_t size() const override { return count; }
  std::string getName(size_t index) const override {
    return path + "[" + std::to_string(index) + "]";
  }
  bool isSlicedBatch() const override { return isSliced; }

  Loader fetch(size_t index) override {
    // The readers are sequential, so only the conversion is left for later.
    std::vector<NamedTensor> arrays = scalars;
    for (Column &column : columns) {
      Expected<Tensor> rows = column.reader.readRows(
          static_cast<int64_t>(index) * column.rows, column.rows);
      if (!rows)
        return [message = toString(rows.takeError())]() -> Expected<Sample> {
          return llvm::createStringError(message);
        };
      arrays.push_back(
          {column.name, column.isBatch
                            ? *rows
                            : rows->reshape(rows->getShape().drop_front())});
    }
    return [this, index, arrays = std::move(arrays)] {
      return inContext(getName(index), bindSample(arrays, inputs));
    };
  }

private:
  struct Column {
    std::string name;
    ArrayReader reader;
    int64_t rows;
    /// Whether the axis that counts samples is also the model's first.
    bool isBatch;
  };

  std::string path;
  std::vector<InputSpec> inputs;
  std::vector<Column> columns;
  /// They hold for all samples.
  std::vector<NamedTensor> scalars;
  size_t count = 0;
  bool isSliced = true;
};

} // namespace

static bool isSample(StringRef path) {
  return isArrayFile(path) || isImage(path) || isTestData(path);
}

static bool isOtherImage(StringRef path) {
  return llvm::any_of(std::array{".bmp", ".gif", ".tif", ".tiff", ".webp",
                                 ".heic", ".avif", ".ppm", ".pgm"},
                      std::bind_front(hasExtension, path));
}

/// Adds the files of `folder` and of its subfolders, such as one for each
/// class.
static Error listDeeply(StringRef folder,
                        std::set<llvm::sys::fs::UniqueID> &seen,
                        std::vector<std::string> &files) {
  // A link may lead back up.
  llvm::sys::fs::UniqueID id{};
  if (!llvm::sys::fs::getUniqueID(folder, id) && !seen.insert(id).second)
    return Error::success();
  QO_ASSIGN(std::vector<std::string> paths, listFolder(folder));
  for (std::string &path : paths)
    if (isTestData(path) || !llvm::sys::fs::is_directory(path))
      files.push_back(std::move(path));
    else if (llvm::sys::path::filename(path) != "__MACOSX")
      QO_TRY(listDeeply(path, seen, files));
  return Error::success();
}

static Expected<std::vector<std::string>> findSamples(StringRef folder) {
  std::set<llvm::sys::fs::UniqueID> seen;
  std::vector<std::string> paths;
  QO_TRY(listDeeply(folder, seen, paths));
  auto unread = llvm::filter_to_vector(paths, isOtherImage);
  llvm::erase_if(paths, std::not_fn(isSample));
  // A stray one leaves the samples as they were meant.
  if (10 * unread.size() > paths.size())
    return makeError(
        "'{0}' holds {1} that we can read, and {2} in another format, such "
        "as '{3}'; convert those to JPEG or PNG, or list the samples in a text "
        "file",
        folder,
        paths.size() == 1 ? "1 sample"
                          : std::to_string(paths.size()) + " samples",
        unread.size() == 1 ? "1 image"
                           : std::to_string(unread.size()) + " images",
        unread.front());
  if (paths.empty())
    return makeError(
        "'{0}' holds no samples; put a .npz, .npy, JPEG or PNG file "
        "there for each",
        folder);
  if (!llvm::all_equal(llvm::map_range(paths, isImage)))
    return makeError(
        "'{0}' holds both images and arrays; keep one kind there, or "
        "list the samples in a text file",
        folder);
  return paths;
}

static constexpr StringRef kFiller = " \t\"',;";

/// The runs of whole cells in `line`, the longest first. A path may hold what
/// separates cells.
static SmallVector<StringRef> listRuns(StringRef line) {
  constexpr size_t kMaxCells = 32;
  SmallVector<StringRef> cells, runs;
  llvm::SplitString(line, cells, kFiller);
  cells.truncate(std::min(cells.size(), kMaxCells));
  for (size_t count = cells.size(); count > 0; --count)
    for (size_t first = 0; first + count <= cells.size(); ++first)
      runs.emplace_back(cells[first].data(),
                        cells[first + count - 1].end() - cells[first].begin());
  return runs;
}

/// The path among the cells of a line, which may be quoted, and have Windows'
/// separators.
static std::string findListedPath(StringRef list, StringRef line) {
  std::string portable =
      llvm::sys::path::convert_to_slash(line, llvm::sys::path::Style::windows);
  std::string missing = resolveBeside(list, line.trim(kFiller));
  for (StringRef text : {line, StringRef(portable)})
    for (StringRef run : listRuns(text)) {
      std::string path = resolveBeside(list, run);
      if (!isSample(path))
        continue;
      if (llvm::sys::fs::exists(path))
        return path;
      if (run.find_first_of("\t,;") == StringRef::npos && !isSample(missing))
        missing = path;
    }
  return missing;
}

static Expected<std::vector<std::string>> readPathList(StringRef list) {
  QO_ASSIGN(std::vector<TextLine> lines, readLines(list));
  llvm::erase_if(lines, [](const TextLine &line) {
    return StringRef(line.text).trim(kFiller).empty();
  });
  std::vector<std::string> paths;
  for (const TextLine &line : lines) {
    std::string path = findListedPath(list, line.text);
    bool isHeader = &line == &lines.front() &&
                    line.text.find_first_of("./\\") == std::string::npos;
    if (llvm::sys::fs::exists(path))
      paths.push_back(path);
    else if (!isHeader)
      return makeError(
          "{0}:{1}: '{2}' does not exist; paths are relative to the list", list,
          line.number, path);
  }
  if (paths.empty())
    return makeError("'{0}' lists no samples that exist", list);
  return paths;
}

static Expected<SampleSourcePtr>
openArrayFile(StringRef path, ArrayRef<InputSpec> inputs,
              const SampleFileOptions &options) {
  QO_ASSIGN(auto readers, openInputs(path, inputs));

  bool fitsWhole = true;
  bool lacksAxis = false;
  for (auto &[input, reader] : readers) {
    ShapeRef shape = reader.getDesc().shape;
    fitsWhole &= areCompatible(shape, input.shape);
    lacksAxis |= shape.size() + 1 == input.shape.size() &&
                 areCompatible(shape, ShapeRef(input.shape).drop_front());
  }
  auto whole =
      std::make_shared<FileSamples>(std::vector{path.str()}, inputs, options);
  if (lacksAxis || (fitsWhole && (options.preferWholeFile ||
                                  llvm::all_of(readers, [](auto &each) {
                                    return each.first.shape.empty();
                                  }))))
    return whole;

  auto stacked = std::make_shared<StackedSamples>(path, inputs);
  for (auto &[input, reader] : readers) {
    Error error = stacked->addArray(input, reader);
    if (error && fitsWhole) {
      consumeError(std::move(error));
      return whole;
    }
    QO_TRY(inContext(path, std::move(error)));
  }
  if (stacked->size() == 0)
    return makeError("'{0}' holds no samples: its first axis is empty", path);
  return stacked;
}

Expected<SampleSourcePtr>
quantopt::openSamples(StringRef path, ArrayRef<InputSpec> inputs,
                      const SampleFileOptions &options) {
  QO_TRY(claimFile(path, "the samples"));
  std::vector<std::string> paths{path.str()};
  if (llvm::any_of(std::array{".txt", ".lst", ".csv", ".tsv"},
                   std::bind_front(hasExtension, path))) {
    QO_ASSIGN(paths, readPathList(path));
  } else if (!isImage(path) && !isTestData(path)) {
    if (!llvm::sys::fs::is_directory(path))
      return openArrayFile(path, inputs, options);
    QO_ASSIGN(paths, findSamples(path));
  }
  for (const std::string &each : paths) {
    QO_TRY(claimFile(each, "the samples"));
    for (size_t index = 0; index < inputs.size() && isTestData(each); ++index)
      QO_TRY(claimFile(getTestInputPath(each, index), "the samples"));
  }
  return std::make_shared<FileSamples>(std::move(paths), inputs, options);
}
