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

/// The content of a statistics file. docs/Formats.md describes its bytes.
struct StatisticsFile {
  /// Identifies the graph and the weights that were run.
  std::string fingerprint;
  /// The shards that have been merged into the statistics.
  std::vector<Shard> shards;
  DynamicRangeCalibrator statistics;
  /// A file of version 1 has no witnesses.
  std::optional<Witnesses> witnesses;

  static Expected<StatisticsFile> load(StringRef path);
  Error save(StringRef path) const;

  /// Whether `bytes` start with the magic of a statistics file.
  static bool hasMagic(StringRef bytes);
  static Expected<StatisticsFile> deserialize(StringRef bytes);
  std::string serialize() const;

  /// Fails if `other` is of another model, or repeats a shard.
  Error merge(StatisticsFile other);
  /// Returns a shard that the merged shards still lack, if there is any.
  std::optional<Shard> findMissingShard() const;
};

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_STATISTICSFILE_H
