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

/// What a network expects of one input.
struct InputSpec {
  std::string name;
  ElementType elementType = ElementType::F32;
  /// May hold `kDynamic`.
  Shape shape;
  /// The integers stand for reals, so floats are bound too, as f32.
  bool takesFloats = false;
  /// A sample may lack it, and then holds a null tensor.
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
  /// Called by one thread at a time, mostly with increasing indices. Slow work
  /// belongs in the loader. Null past the end of a stream.
  virtual Loader fetch(size_t index) = 0;

  /// Whether the samples are slices of a batch, so that results belong side by
  /// side along their own first axis rather than along a new one.
  virtual bool isSlicedBatch() const { return false; }

  /// Tells a stream, before it is read, how many samples are wanted at most and
  /// how they are needed again.
  virtual void announce(size_t limit, Rereads rereads) {}

  /// How many of the first samples can be fetched once more.
  virtual size_t getNumRereadable() const { return size(); }

  /// Whether `ImageOptions` have a part in making the samples.
  virtual bool readsImages() const { return false; }

  /// Whether a model is run to make the samples.
  virtual bool runsModel() const { return false; }
};

using SampleSourcePtr = std::shared_ptr<SampleSource>;

/// Makes the samples for a network with these inputs.
using SampleProvider =
    std::function<Expected<SampleSourcePtr>(ArrayRef<InputSpec> inputs)>;

/// Samples that are in memory already. Without `names`, they are numbered.
SampleSourcePtr makeMemorySamples(std::vector<Sample> samples,
                                  std::vector<std::string> names = {});

/// Seeded noise: standard normal floats, and zeros and ones for other types.
SampleSourcePtr makeRandomSamples(ArrayRef<InputSpec> inputs, size_t count);

/// Every `step`-th sample of `source` from `first`, up to the index `end`.
SampleSourcePtr sliceSamples(SampleSourcePtr source, size_t first, size_t end,
                             size_t step);

/// The first samples of `source`, up to `count`.
inline SampleSourcePtr takeSamples(SampleSourcePtr source, size_t count) {
  return sliceSamples(std::move(source), 0, count, 1);
}

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_SAMPLES_H
