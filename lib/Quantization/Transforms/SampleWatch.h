//===- SampleWatch.h - What the samples themselves show -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_SAMPLEWATCH_H
#define QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_SAMPLEWATCH_H

#include "quantopt/Calibration/Witnesses.h"
#include "quantopt/Quantization/QuantizeState.h"
#include <mutex>

namespace quantopt {

/// Hands the samples on to calibration, and takes note of each.
class SampleWatch final : public SampleSource {
public:
  /// `wanted` gets the elements of its witnesses as they pass.
  SampleWatch(SampleSource &source, const QuantizeState &state,
              Witnesses *wanted = nullptr);

  size_t size() const override { return source.size(); }
  std::string getName(size_t index) const override {
    return source.getName(index);
  }
  Loader fetch(size_t index) override;

  /// Names the samples whose values dwarf those of all others.
  void warnOfOutliers();
  Witnesses takeWitnesses() { return std::move(witnesses); }

private:
  void note(const Sample &batch, StringRef name);

  SampleSource &source;
  const QuantizeState &state;
  Witnesses *wanted;
  std::vector<InputSpec> inputs;
  std::once_flag rowTrial;
  /// Whether the network runs on one row of a batch.
  bool takesRows = false;
  std::mutex mutex;
  Witnesses witnesses;
  /// For each input, the largest magnitude in each sample, with its name.
  std::vector<std::vector<std::pair<float, std::string>>> peaks;
};

/// Warns of statistics that cannot give good ranges, or fails if they give
/// none.
Error checkSamples(QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_SAMPLEWATCH_H
