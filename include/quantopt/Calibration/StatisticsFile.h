//===- StatisticsFile.h - Saved statistics --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CALIBRATION_STATISTICSFILE_H
#define QUANTOPT_CALIBRATION_STATISTICSFILE_H

#include "quantopt/Calibration/DynamicRangeCalibrator.h"
#include "quantopt/Calibration/Witnesses.h"

namespace quantopt {

/// The samples whose index is `index` modulo `count`.
struct Shard {
  uint64_t index = 0;
  uint64_t count = 1;

  auto operator<=>(const Shard &) const = default;
};

/// docs/Formats.md describes the bytes.
struct StatisticsFile {
  /// Identifies the graph and the weights that were run.
  std::string fingerprint;
  /// What has been merged into the statistics.
  std::vector<Shard> shards;
  DynamicRangeCalibrator statistics;
  /// A file of version 1 has none.
  std::optional<Witnesses> witnesses;

  static Expected<StatisticsFile> load(StringRef path);
  Error save(StringRef path) const;

  /// Whether `bytes` start as such a file does.
  static bool hasMagic(StringRef bytes);
  static Expected<StatisticsFile> deserialize(StringRef bytes);
  std::string serialize() const;

  /// Fails if `other` is of another model, or repeats a shard.
  Error merge(StatisticsFile other);
  /// The first shard of a split that has not been merged, if any.
  std::optional<Shard> findMissingShard() const;
};

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_STATISTICSFILE_H
