//===- Samples.cpp - Inputs to run a network on ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Samples.h"

#include <cmath>
#include <numbers>
#include <random>

using namespace quantopt;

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
    // The total stride of the usual image networks divides this extent.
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
