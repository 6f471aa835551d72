//===- SampleStream.h - Samples from a callback -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_SAMPLESTREAM_H
#define QUANTOPT_SUPPORT_SAMPLESTREAM_H

#include "quantopt/Support/Samples.h"

#include <optional>

namespace quantopt {

/// One thread at a time calls these, but not always the same.
struct SampleCallbacks {
  /// The arrays of the next sample, which must own their memory. Unset at the
  /// end.
  std::function<Expected<std::optional<std::vector<NamedTensor>>>()> next;
  /// Starts again. Without it, samples that are needed twice go to a temporary
  /// file.
  std::function<Error()> rewind;
};

/// Holds only the samples that are running, and the first few for a report.
SampleProvider streamSamples(SampleCallbacks callbacks);

/// Reads a stream to its end, so that its size is known.
Error countSamples(SampleSource &samples);

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_SAMPLESTREAM_H
