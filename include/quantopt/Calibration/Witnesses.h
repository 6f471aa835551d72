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

/// Of a sample's elements, whatever its name or place.
uint64_t hashSample(const Sample &sample);

/// The calibration samples of lowest hash, and what is known of all of them.
/// Neither their order nor how they are split and merged changes a bit. Their
/// elements are the user's data, so only their hashes are stored by default.
class Witnesses {
public:
  static constexpr size_t kMaxCount = 8192, kMaxBytes = 16 << 20;
  /// The first few may take more room, and one is kept whatever its size. Their
  /// hashes alone are stored, which is enough to know the samples again.
  static constexpr size_t kFewCount = 8, kMaxBytesOfFew = 128 << 20;

  /// Takes in one sample. Without `keep`, only its ranges are remembered.
  static Witnesses of(const Sample &sample, bool keep = true);
  void merge(const Witnesses &other);

  bool isEmpty() const { return kept.empty(); }
  /// Whether there are witnesses, and the elements of each are at hand.
  bool hasSamples() const;
  /// Those that are at hand, in the order of their hashes.
  std::vector<Sample> getSamples() const;
  /// Takes the elements of the witnesses that `other` has too.
  void fillFrom(const Witnesses &other);
  /// Takes the witnesses of `other` in place of its own.
  void replaceSamples(const Witnesses &other);
  /// Says whether `serialize` writes the elements.
  void storeSamples(bool stores);

  std::string serialize() const;
  static Expected<Witnesses> deserialize(StringRef bytes);

  /// All that calibration has run.
  uint64_t numSamples = 0;
  /// The finite values of each input.
  std::vector<Range> inputRanges;
  /// Whether noise stood in for some of them.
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
  /// A later sample of higher hash must go too, even if it would fit.
  uint64_t lowestDropped = UINT64_MAX;
};

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_WITNESSES_H
