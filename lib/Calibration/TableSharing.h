//===- TableSharing.h - The parts of table clustering ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_CALIBRATION_TABLESHARING_H
#define QUANTOPT_LIB_CALIBRATION_TABLESHARING_H

#include "quantopt/Calibration/TableClustering.h"

namespace quantopt {

/// Returns the real values that `params` can hold.
inline Range getSpan(const QuantParams &params) {
  return {params.dequantize(params.type.getMin()),
          params.dequantize(params.type.getMax())};
}

/// Whether the two layers compute the same function, at whatever scales.
bool haveOneFunction(const TableLayer &a, const TableLayer &b);

/// Returns a distance between 0, for equal tables, and a few hundred.
double measureDistance(ClusteringMethod method, const TableLayer &a,
                       const TableLayer &b);

/// Finds the one table that serves some layers best.
class TableFitter {
public:
  TableFitter(ArrayRef<TableLayer> layers, bool powersOfTwo);

  /// Returns the result for a layer that keeps its own table.
  const Clustering::Member &getAlone(size_t layer) const {
    return alone[layer];
  }

  /// Returns the first layer that has the function of `layer`.
  size_t getFunction(size_t layer) const { return functions[layer]; }

  /// Fits one table to the layers in `cluster`, and returns a member for each.
  std::vector<Clustering::Member> fit(ArrayRef<size_t> cluster) const;

private:
  /// An input value of a layer, the number of values that it stands for, and
  /// the function's result.
  struct Point {
    float x;
    double weight;
    double y;
  };

  double measureNoise(size_t layer, const LookupTable &table) const;
  LookupTable fitOutput(size_t layer, LookupTable table) const;
  Clustering::Member adopt(size_t layer, const LookupTable &shared,
                           bool isOwnFunction) const;
  QuantParams cover(Range range, const QuantParams &like,
                    bool isSymmetric) const;

  ArrayRef<TableLayer> layers;
  bool powersOfTwo;
  std::vector<std::vector<Point>> points;
  std::vector<Clustering::Member> alone;
  std::vector<size_t> functions;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_CALIBRATION_TABLESHARING_H
