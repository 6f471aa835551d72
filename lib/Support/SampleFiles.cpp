//===- SampleFiles.cpp - Samples in files and folders ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/SampleFiles.h"

#include "ImageRecipes.h"
#include "MediaSamples.h"
#include "SamplePaths.h"
#include "quantopt/Support/ArrayFile.h"
#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Names.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"

using namespace quantopt;

static SmallVector<StringRef> getKeys(ArrayRef<ArrayReader> readers) {
  return llvm::map_to_vector(readers, [](const ArrayReader &reader) {
    return StringRef(reader.getName());
  });
}

/// Pairs each input for which the file has an array with that array's reader.
static Expected<std::vector<std::pair<InputSpec, ArrayReader>>>
openInputs(StringRef path, ArrayRef<InputSpec> inputs) {
  QO_ASSIGN(std::vector<ArrayReader> readers, openArrays(path));
  QO_ASSIGN(std::vector<size_t> indices,
            inContext(path, matchInputs(getKeys(readers), inputs)));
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

/// Warns, once for each name, of arrays that no input takes, since they may be
/// meant for an optional input. A file that cannot be read fails later.
static void warnOfIdleArrays(ArrayRef<std::string> paths,
                             ArrayRef<InputSpec> inputs,
                             const SampleFileOptions &options) {
  if (!options.warn)
    return;
  llvm::StringSet<> told;
  for (const std::string &path : paths) {
    if (isImage(path) || hasExtension(path, ".npy"))
      continue;
    auto readers = llvm::expectedToOptional(openArrays(path));
    if (!readers)
      continue;
    SmallVector<StringRef> keys = getKeys(*readers);
    auto indices = llvm::expectedToOptional(matchInputs(keys, inputs));
    if (!indices)
      continue;
    SmallVector<StringRef> idle, absent;
    for (auto [index, key] : llvm::enumerate(keys))
      if (!llvm::is_contained(*indices, index) && told.insert(key).second)
        idle.push_back(key);
    for (auto [input, index] : llvm::zip_equal(inputs, *indices))
      if (index == kAbsentInput)
        absent.push_back(input.name);
    if (idle.empty())
      continue;
    options.warn(llvm::formatv(
        "{0}: no input takes the array{1} {2}{3}", path,
        idle.size() == 1 ? "" : "s", formatNames(idle),
        absent.empty() ? ""
                       : ", and there is none for " + formatNames(absent, 3) +
                             ", which the tool fills in; key the arrays by "
                             "input name"));
  }
}

static std::string describeDefaultRecipe(ArrayRef<InputSpec> inputs) {
  bool takesBytes = llvm::any_of(inputs, [](const InputSpec &input) {
    return input.elementType == ElementType::U8 && !input.takesFloats;
  });
  return llvm::formatv(
      "no 'image' key is set, so it is assumed that the model takes whole "
      "photos, stretched to its size, with RGB or grey values from 0 to {0}; "
      "set the 'image' keys, or put the model's 'preprocessor_config.json' or "
      "timm's 'config.json' beside it",
      takesBytes ? "255" : "1 and no mean or std");
}

/// Returns the recipe of the `image` keys if any is set, and otherwise the
/// recipe that the model was published with.
static Expected<PublishedRecipe>
chooseRecipe(ArrayRef<InputSpec> inputs, const SampleFileOptions &options) {
  if (options.hasImageKeys)
    return PublishedRecipe{{options.image}};
  for (const std::string &model : options.models) {
    QO_ASSIGN(std::optional<PublishedRecipe> found, findImageRecipe(model));
    if (!found)
      continue;
    if (options.remark)
      options.remark("the photos are prepared as '" + found->path + "' says");
    if (options.warn && !found->ignoredKeys.empty())
      options.warn(llvm::formatv(
          "{0}: {1} cannot be followed, so the photos may differ from those "
          "that the model expects; prepare them yourself, and give arrays",
          found->path,
          formatNames(llvm::to_vector_of<StringRef>(found->ignoredKeys))));
    return *found;
  }
  if (options.warn)
    options.warn(describeDefaultRecipe(inputs));
  return PublishedRecipe{{options.image}};
}

namespace {

/// Reads one sample from each path.
class FileSamples final : public SampleSource {
public:
  FileSamples(std::vector<std::string> paths, ArrayRef<InputSpec> inputs,
              TensorProtoReader readTensorProto, PublishedRecipe image = {})
      : paths(std::move(paths)), inputs(inputs),
        readTensorProto(std::move(readTensorProto)), image(std::move(image)) {}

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

  /// Reads only the arrays that inputs take. The other arrays may hold
  /// anything, such as file names.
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
    std::string place = image.path.empty()
                            ? path.str()
                            : path.str() + ", as '" + image.path + "' says";
    QO_ASSIGN(Tensor tensor, inContext(place, preprocessImage(pixels, needed[0],
                                                              image.recipe)));
    return std::vector<NamedTensor>{{needed[0].name, tensor}};
  }

  Expected<std::vector<NamedTensor>> readTestData(StringRef folder) const {
    if (!readTensorProto)
      return makeError("{0}: this program has no reader for ONNX tensors",
                       folder);
    std::vector<NamedTensor> arrays;
    for (const InputSpec &input : inputs) {
      QO_ASSIGN(NamedTensor array,
                readTensorProto(getTestInputPath(folder, arrays.size())));
      // Many of these files have no usable name, and are matched by position.
      if (llvm::none_of(inputs,
                        [&](auto &in) { return in.name == array.name; }))
        array.name = input.name;
      arrays.push_back(std::move(array));
    }
    return arrays;
  }

  std::vector<std::string> paths;
  std::vector<InputSpec> inputs;
  TensorProtoReader readTensorProto;
  PublishedRecipe image;
};

/// Reads the samples that are stacked along the first axis of a file's arrays.
class StackedSamples final : public SampleSource {
public:
  StackedSamples(StringRef path, ArrayRef<InputSpec> inputs)
      : path(path), inputs(inputs) {}

  /// Adds the array of the next input.
  Error addArray(const InputSpec &input, ArrayReader reader) {
    ShapeRef shape = reader.getDesc().shape;
    // A scalar input, such as a sample rate, is shared by all samples.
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
  /// All samples share these scalar inputs.
  std::vector<NamedTensor> scalars;
  size_t count = 0;
  bool isSliced = true;
};

} // namespace

static Expected<SampleSourcePtr>
openArrayFile(StringRef path, ArrayRef<InputSpec> inputs,
              const SampleFileOptions &options) {
  QO_ASSIGN(auto readers, openInputs(path, inputs));
  warnOfIdleArrays(path.str(), inputs, options);

  bool fitsWhole = true;
  bool lacksAxis = false;
  for (auto &[input, reader] : readers) {
    ShapeRef shape = reader.getDesc().shape;
    fitsWhole &= areCompatible(shape, input.shape);
    lacksAxis |= shape.size() + 1 == input.shape.size() &&
                 areCompatible(shape, ShapeRef(input.shape).drop_front());
  }
  auto whole = std::make_shared<FileSamples>(std::vector{path.str()}, inputs,
                                             options.readTensorProto);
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
    QO_ASSIGN(bool isList, takesTokens(inputs) ? isPathList(path) : true);
    if (!isList)
      return openText(path, inputs, options);
    QO_ASSIGN(paths, readPathList(path));
  } else if (!isImage(path) && !isSound(path) && !isTestData(path)) {
    if (!llvm::sys::fs::is_directory(path))
      return openArrayFile(path, inputs, options);
    QO_ASSIGN(paths, findSamples(path));
  }
  for (const std::string &each : paths) {
    QO_TRY(claimFile(each, "the samples"));
    for (size_t index = 0; index < inputs.size() && isTestData(each); ++index)
      QO_TRY(claimFile(getTestInputPath(each, index), "the samples"));
  }
  if (llvm::any_of(paths, isSound))
    return openSounds(path, paths, inputs, options);
  warnOfIdleArrays(paths, inputs, options);
  PublishedRecipe image;
  if (llvm::any_of(paths, isImage)) {
    QO_ASSIGN(image, chooseRecipe(inputs, options));
  }
  return std::make_shared<FileSamples>(
      std::move(paths), inputs, options.readTensorProto, std::move(image));
}
