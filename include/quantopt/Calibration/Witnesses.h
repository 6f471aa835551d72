//===- Witnesses.h - A few samples to check a result on -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CALIBRATION_WITNESSES_H
#define QUANTOPT_CALIBRATION_WITNESSES_H

#include "quantopt/Calibration/Range.h"
#include "quantopt/Support/Samples.h"
#include <map>
#include <optional>

namespace quantopt {

/// Hashes the bytes of a sample's tensors, and ignores their shapes.
uint64_t hashSample(const Sample &sample);

/// Keeps the calibration samples of lowest hash, with the count and the ranges
/// of all samples. The result does not depend on the samples' order, or on how
/// they are split and merged. The elements are the user's data, so only their
/// hashes are stored by default.
class Witnesses {
public:
  static constexpr size_t kMaxCount = 8192, kMaxBytes = 16 << 20;
  /// The first `kFewCount` witnesses may take more room, and one is kept
  /// whatever its size. Unless the elements are stored, only the hashes of
  /// these few are, which is enough to recognize the samples again.
  static constexpr size_t kFewCount = 8, kMaxBytesOfFew = 128 << 20;

  /// Takes in one sample. Without `keep`, only its ranges are remembered.
  static Witnesses of(const Sample &sample, bool keep = true);
  void merge(const Witnesses &other);

  bool isEmpty() const { return kept.empty(); }
  /// Whether there are witnesses, and the elements of each are at hand.
  bool hasSamples() const;
  /// Returns the witnesses whose elements are at hand, ordered by hash.
  std::vector<Sample> getSamples() const;
  /// Copies the elements from `other` for each witness that both hold.
  void fillFrom(const Witnesses &other);
  /// Replaces the witnesses with those of `other`, and keeps the ranges.
  void replaceSamples(const Witnesses &other);
  /// Says whether `serialize` writes the elements.
  void storeSamples(bool stores);

  std::string serialize() const;
  static Expected<Witnesses> deserialize(StringRef bytes);

  /// The number of samples that calibration has run.
  uint64_t numSamples = 0;
  /// The range of each input's finite values.
  std::vector<Range> inputRanges;
  /// Whether any of the samples were generated noise.
  bool areGenerated = false;

private:
  struct Witness {
    uint64_t numBytes = 0;
    std::optional<Sample> sample;
    bool isStored = false;

    void fillFrom(const Witness &other);
  };

  bool isOverfull() const;

  std::map<uint64_t, Witness> kept;
  uint64_t keptBytes = 0;
  /// The lowest hash that was dropped. Later samples of a higher hash are
  /// dropped even if they would fit, so that their order does not matter.
  uint64_t lowestDropped = UINT64_MAX;
};

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_WITNESSES_H
