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

  virtual ~SampleSource() = default;

  virtual size_t size() const = 0;
  /// Names a sample in messages.
  virtual std::string getName(size_t index) const = 0;
  /// Called by one thread at a time, mostly with increasing indices. Slow work
  /// belongs in the loader.
  virtual Loader fetch(size_t index) = 0;

  /// Whether the samples are slices of a batch, so that results belong side by
  /// side along their own first axis rather than along a new one.
  virtual bool isSlicedBatch() const { return false; }
};

using SampleSourcePtr = std::shared_ptr<SampleSource>;

/// Samples that are in memory already.
SampleSourcePtr makeMemorySamples(std::vector<Sample> samples);

/// Seeded noise: standard normal floats, and zeros and ones for other types.
SampleSourcePtr makeRandomSamples(ArrayRef<InputSpec> inputs, size_t count);

/// The samples of `source` that have these indices.
SampleSourcePtr selectSamples(SampleSourcePtr source,
                              std::vector<size_t> indices);

/// The first samples of `source`, up to `count`.
SampleSourcePtr takeSamples(const SampleSourcePtr &source, size_t count);

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_SAMPLES_H
