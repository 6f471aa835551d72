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

/// A way to tell which tables are alike. docs/Integer.md defines each method.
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
  /// The table that the layer would have if it shared none.
  LookupTable table;
  /// The statistics of the layer's input.
  const TensorStatistics *statistics = nullptr;
  /// Whether the layer's zero points must stay 0.
  bool isSymmetric = false;
};

struct ClusteringOptions {
  /// The most tables allowed. This limit is met even if it breaks `tolerance`.
  std::optional<int64_t> maxTables;
  /// Tables are shared as long as no layer loses more dB than this.
  std::optional<double> tolerance;
  /// The methods to try, or all if the list is empty. The best result is kept.
  std::vector<ClusteringMethod> methods;
};

struct Clustering {
  struct Member {
    /// The cluster's entries, with the scales that suit this layer best.
    LookupTable table;
    size_t cluster = 0;
    /// The layer's noise-to-signal ratio with its own table, and with `table`.
    double ownNoise = 0;
    double noise = 0;

    /// Returns how many dB the layer loses by sharing.
    double getLoss() const;
  };

  ClusteringMethod method = ClusteringMethod::Fast;
  size_t numTables = 0;
  /// There is one member for each layer.
  std::vector<Member> members;
};

/// Fails if `maxTables` cannot be met, since tables of different types cannot
/// merge. With `powersOfTwo`, the adjusted scales are powers of two.
Expected<Clustering> clusterTables(ArrayRef<TableLayer> layers,
                                   const ClusteringOptions &options,
                                   bool powersOfTwo = false);

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_TABLECLUSTERING_H
