//===- TableClustering.h - Sharing tables among layers --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CALIBRATION_TABLECLUSTERING_H
#define QUANTOPT_CALIBRATION_TABLECLUSTERING_H

#include "quantopt/Calibration/LookupTable.h"
#include "quantopt/Calibration/Statistics.h"

namespace quantopt {

/// How to tell which tables are alike. docs/Integer.md defines each.
enum class ClusteringMethod : uint8_t {
  Scale,
  Scale2D,
  ReparameterizedL2,
  SubgraphIoU,
  DomainAwareL2,
  OverlapWeightedL2,
  Fast,
};

inline constexpr StringRef kClusteringMethodNames[] = {
    "Scale",       "Scale2D",       "ReparameterizedL2",
    "SubgraphIoU", "DomainAwareL2", "OverlapWeightedL2",
    "Fast"};

/// A layer that needs a table.
struct TableLayer {
  ScalarFunction function;
  /// The table that it would have alone.
  LookupTable table;
  /// Of its input.
  const TensorStatistics *statistics = nullptr;
  /// Whether its zero points must stay 0.
  bool isSymmetric = false;
};

struct ClusteringOptions {
  /// Beats `tolerance`.
  std::optional<int64_t> maxTables;
  /// Tables are shared as long as no layer loses more dB than this.
  std::optional<double> tolerance;
  /// Empty for all. Of their results, the best is kept.
  std::vector<ClusteringMethod> methods;
};

struct Clustering {
  struct Member {
    /// The entries of its cluster, and the scales that suit them best.
    LookupTable table;
    size_t cluster = 0;
    /// The power of its error over that of its result, alone and as it is now.
    double ownNoise = 0;
    double noise = 0;

    /// In dB.
    double getLoss() const;
  };

  ClusteringMethod method = ClusteringMethod::Fast;
  size_t numTables = 0;
  /// One for each layer.
  std::vector<Member> members;
};

/// Fails if `maxTables` cannot be met, as tables of different types cannot be
/// one. `powersOfTwo` keeps adjusted scales to those.
Expected<Clustering> clusterTables(ArrayRef<TableLayer> layers,
                                   const ClusteringOptions &options,
                                   bool powersOfTwo = false);

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_TABLECLUSTERING_H
