//===- SampleFiles.cpp - Samples in files and folders ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/SampleFiles.h"

#include "SamplePaths.h"
#include "quantopt/Support/ArrayFile.h"
#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Files.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FileSystem.h"

using namespace quantopt;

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
