//===- Samples.cpp - Inputs to run a network on ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Samples.h"

#include "quantopt/Support/Names.h"
#include "quantopt/Support/SampleFiles.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

using namespace quantopt;

Expected<std::vector<size_t>>
quantopt::matchInputs(ArrayRef<StringRef> keys, ArrayRef<InputSpec> inputs) {
  // With one of each there is no doubt, whatever the array is called.
  auto needed =
      llvm::filter_to_vector(llvm::seq(inputs.size()), [&](size_t index) {
        return !inputs[index].isOptional;
      });
  std::vector<size_t> indices;
  if (keys.size() == 1 && needed.size() <= 1 && !inputs.empty() &&
      llvm::none_of(inputs, [&](const InputSpec &input) {
        return input.name == keys.front();
      })) {
    indices.assign(inputs.size(), kAbsentInput);
    indices[needed.empty() ? 0 : needed.front()] = 0;
    return indices;
  }

  for (const InputSpec &input : inputs) {
    const auto *found = llvm::find(keys, input.name);
    if (found == keys.end() && input.isOptional) {
      indices.push_back(kAbsentInput);
      continue;
    }
    if (found == keys.end() && keys.size() == 1 && keys.front().empty())
      return makeError("holds one array, but the model has {0} inputs; save a "
                       ".npz file keyed by input name",
                       inputs.size());
    if (found == keys.end())
      return makeError("has no array for input '{0}', only {1}; key the arrays "
                       "by input name",
                       input.name, formatNames(keys));
    indices.push_back(found - keys.begin());
  }
  return indices;
}

static bool looksChannelsLast(ShapeRef shape, ShapeRef expected) {
  if (expected.size() != 4 || shape.size() < 3 || shape.size() > 4)
    return false;
  ShapeRef hwc = shape.take_back(3);
  return areCompatible({hwc[2], hwc[0], hwc[1]}, expected.take_back(3));
}

static Expected<Tensor> conformShape(const Tensor &array,
                                     const InputSpec &input) {
  Shape shape(array.getShape());
  if (shape.size() + 1 == input.shape.size())
    shape.insert(shape.begin(), 1);
  else if (shape.size() == input.shape.size() + 1 && shape.front() == 1)
    shape.erase(shape.begin());
  if (areCompatible(shape, input.shape))
    return array.reshape(shape);
  return makeError(
      "input '{0}' needs shape {1}, but the sample has shape {2}; {3}",
      input.name, formatShape(input.shape), formatShape(array.getShape()),
      looksChannelsLast(shape, input.shape)
          ? "it looks like NHWC data, so transpose it to NCHW"
          : "resize or reshape the samples");
}

static int64_t countInfinite(const Tensor &tensor) {
  return dispatch(tensor.getElementType(), [&]<typename T>(T) {
    return llvm::count_if(tensor.getValues<T>(), [](T value) {
      return std::isinf(static_cast<double>(value));
    });
  });
}

static Expected<Tensor> conformType(const Tensor &array,
                                    const InputSpec &input) {
  ElementType from = array.getElementType();
  if (from == input.elementType)
    return array;
  if (isFloat(from) && input.takesFloats)
    return array.convertTo(ElementType::F32);
  if (isFloat(from) != isFloat(input.elementType))
    return makeError("input '{0}' needs {1}, but the sample holds {2}; {3}",
                     input.name, getName(input.elementType), getName(from),
                     isFloat(from) ? "convert the samples"
                                   : "convert the samples, and scale them as "
                                     "the model expects");
  Tensor converted = array.convertTo(input.elementType);
  if (isFloat(from) ? countInfinite(converted) != countInfinite(array)
                    : converted.toVector<double>() != array.toVector<double>())
    return makeError("input '{0}' needs {1}, which cannot hold the sample's "
                     "{2} values",
                     input.name, getName(input.elementType), getName(from));
  return converted;
}

Expected<Sample> quantopt::bindSample(ArrayRef<NamedTensor> arrays,
                                      ArrayRef<InputSpec> inputs) {
  SmallVector<StringRef> keys;
  for (const NamedTensor &array : arrays)
    keys.push_back(array.name);
  QO_ASSIGN(std::vector<size_t> indices, matchInputs(keys, inputs));
  Sample sample;
  for (auto [input, index] : llvm::zip_equal(inputs, indices)) {
    if (index == kAbsentInput) {
      sample.emplace_back();
      continue;
    }
    QO_ASSIGN(Tensor shaped, conformShape(arrays[index].tensor, input));
    QO_ASSIGN(sample.emplace_back(), conformType(shaped, input));
  }
  return sample;
}

namespace {

class MemorySamples final : public SampleSource {
public:
  MemorySamples(std::vector<Sample> samples, std::vector<std::string> names)
      : samples(std::move(samples)), names(std::move(names)) {}

  size_t size() const override { return samples.size(); }
  std::string getName(size_t index) const override {
    return index < names.size() ? names[index]
                                : "sample " + std::to_string(index);
  }
  Loader fetch(size_t index) override {
    return [this, index]() -> Expected<Sample> { return samples[index]; };
  }

private:
  std::vector<Sample> samples;
  std::vector<std::string> names;
};

class RandomSamples final : public SampleSource {
public:
  RandomSamples(ArrayRef<InputSpec> inputs, size_t count)
      : inputs(inputs), count(count) {}

  size_t size() const override { return count; }
  std::string getName(size_t index) const override {
    return "generated sample " + std::to_string(index);
  }
  Loader fetch(size_t index) override {
    return [this, index]() -> Expected<Sample> {
      std::mt19937_64 engine(index);
      Sample sample;
      for (const InputSpec &input : inputs) {
        QO_ASSIGN(sample.emplace_back(), generate(input, engine));
      }
      return sample;
    };
  }

private:
  static Expected<Tensor> generate(const InputSpec &input,
                                   std::mt19937_64 &engine) {
    // Divisible by the total stride of the usual image networks.
    constexpr int64_t kDefaultExtent = 64;
    Shape shape = input.shape;
    for (auto [axis, extent] : llvm::enumerate(shape))
      if (isDynamic(extent))
        extent = axis == 0 ? 1 : kDefaultExtent;
    QO_ASSIGN(Tensor noise, Tensor::allocate({ElementType::F32, shape}));

    // The standard fixes the engine's output, but not its distributions'.
    auto uniform = [&] {
      return static_cast<double>((engine() >> 11) + 1) * 0x1p-53;
    };
    for (float &value : noise.getValues<float>()) {
      double radius = std::sqrt(-2 * std::log(uniform()));
      value = static_cast<float>(radius *
                                 std::cos(2 * std::numbers::pi * uniform()));
      if (!isFloat(input.elementType))
        value = value > 0 ? 1 : 0;
    }
    return noise.convertTo(input.elementType);
  }

  std::vector<InputSpec> inputs;
  size_t count;
};

class SlicedSamples final : public SampleSource {
public:
  SlicedSamples(SampleSourcePtr source, size_t first, size_t end, size_t step)
      : source(std::move(source)), first(first), end(end), step(step) {}

  size_t size() const override {
    return source->size() == kUnknownSize ? kUnknownSize
                                          : countBelow(source->size());
  }
  std::string getName(size_t index) const override {
    return source->getName(first + index * step);
  }
  Loader fetch(size_t index) override {
    return index < countBelow(end) ? source->fetch(first + index * step)
                                   : nullptr;
  }
  bool isSlicedBatch() const override { return source->isSlicedBatch(); }
  size_t getNumRereadable() const override {
    return countBelow(source->getNumRereadable());
  }

private:
  size_t countBelow(size_t limit) const {
    limit = std::min(limit, end);
    return limit > first ? (limit - first - 1) / step + 1 : 0;
  }

  SampleSourcePtr source;
  size_t first, end, step;
};

} // namespace

SampleSourcePtr quantopt::makeMemorySamples(std::vector<Sample> samples,
                                            std::vector<std::string> names) {
  return std::make_shared<MemorySamples>(std::move(samples), std::move(names));
}

SampleSourcePtr quantopt::makeRandomSamples(ArrayRef<InputSpec> inputs,
                                            size_t count) {
  return std::make_shared<RandomSamples>(inputs, count);
}

SampleSourcePtr quantopt::sliceSamples(SampleSourcePtr source, size_t first,
                                       size_t end, size_t step) {
  return std::make_shared<SlicedSamples>(std::move(source), first, end, step);
}
