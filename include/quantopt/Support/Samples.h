//===- Samples.h - Inputs to run a network on -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_SAMPLES_H
#define QUANTOPT_SUPPORT_SAMPLES_H

#include "quantopt/Support/Tensor.h"

#include <functional>

namespace quantopt {

/// Describes what a network expects of one input.
struct InputSpec {
  std::string name;
  ElementType elementType = ElementType::F32;
  /// The shape may hold `kDynamic`.
  Shape shape;
  /// Whether the input is quantized, so that a sample may also give it as f32.
  bool takesFloats = false;
  /// Whether a sample may lack this input, and hold a null tensor in its place.
  bool isOptional = false;
};

/// One tensor for each input of a network, in order.
using Sample = std::vector<Tensor>;

/// Matches `arrays` to `inputs` by name and converts them where that loses
/// nothing a user meant: a missing batch axis, or another width of number.
Expected<Sample> bindSample(ArrayRef<NamedTensor> arrays,
                            ArrayRef<InputSpec> inputs);

/// A sequence of samples that is read a few at a time.
class SampleSource {
public:
  /// Finishes reading one sample. Loaders run in parallel.
  using Loader = std::function<Expected<Sample>()>;

  /// The size of a stream that has not ended yet.
  static constexpr size_t kUnknownSize = SIZE_MAX;

  enum class Rereads : uint8_t { None, AnyOrder, SameOrder };

  virtual ~SampleSource() = default;

  virtual size_t size() const = 0;
  /// Names a sample in messages.
  virtual std::string getName(size_t index) const = 0;
  /// Returns the loader of a sample, or null past the end of a stream. One
  /// thread at a time calls this, mostly with increasing indices, so slow work
  /// belongs in the loader.
  virtual Loader fetch(size_t index) = 0;

  /// Whether the samples are slices of a batch, so that results belong side by
  /// side along their own first axis rather than along a new one.
  virtual bool isSlicedBatch() const { return false; }

  /// Tells a stream, before it is read, how many samples are wanted at most and
  /// how they are needed again.
  virtual void announce(size_t limit, Rereads rereads) {}

  /// Returns how many of the first samples can be fetched again.
  virtual size_t getNumRereadable() const { return size(); }

  /// Whether `ImageOptions` affect the samples.
  virtual bool readsImages() const { return false; }

  /// Whether a model is run to make the samples.
  virtual bool runsModel() const { return false; }
};

using SampleSourcePtr = std::shared_ptr<SampleSource>;

/// Makes the samples for a network with these inputs.
using SampleProvider =
    std::function<Expected<SampleSourcePtr>(ArrayRef<InputSpec> inputs)>;

/// Wraps samples that are in memory. Without `names`, they are numbered.
SampleSourcePtr makeMemorySamples(std::vector<Sample> samples,
                                  std::vector<std::string> names = {});

/// Makes seeded noise: standard normal floats, or 0 and 1 for other types.
SampleSourcePtr makeRandomSamples(ArrayRef<InputSpec> inputs, size_t count);

/// Returns every `step`-th sample of `source` from `first` up to `end`.
SampleSourcePtr sliceSamples(SampleSourcePtr source, size_t first, size_t end,
                             size_t step);

/// Returns the first samples of `source`, up to `count`.
inline SampleSourcePtr takeSamples(SampleSourcePtr source, size_t count) {
  return sliceSamples(std::move(source), 0, count, 1);
}

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_SAMPLES_H
