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

/// One thread at a time calls these functions, but not always the same thread.
struct SampleCallbacks {
  /// Returns the arrays of the next sample, which must own their memory, or
  /// `std::nullopt` at the end.
  std::function<Expected<std::optional<std::vector<NamedTensor>>>()> next;
  /// Restarts the stream. If this is null, samples that are needed twice are
  /// kept in a temporary file.
  std::function<Error()> rewind;
};

/// Makes samples from callbacks. Only the samples that are running stay in
/// memory, and the first few for a report.
SampleProvider streamSamples(SampleCallbacks callbacks);

/// Reads a stream to its end, so that its size is known.
Error countSamples(SampleSource &samples);

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_SAMPLESTREAM_H
