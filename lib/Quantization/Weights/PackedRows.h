//===- PackedRows.h - Rounds rows of a matrix into packed blocks ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_WEIGHTS_PACKEDROWS_H
#define QUANTOPT_LIB_QUANTIZATION_WEIGHTS_PACKEDROWS_H

#include "Analysis/Matrices.h"
#include "quantopt/Calibration/Grid.h"

namespace quantopt {

/// Lets `round` work on a grid with up to `count` rows of `matrix`, and packs
/// those rows into `whole`.
Error roundRows(const Matrix &matrix, const EncodedTensor &whole, int64_t first,
                int64_t count, const NodeConfig &config,
                llvm::function_ref<void(Grid &)> round);

/// Returns a grid with a few rows from all over `matrix`, for cheap trials.
std::unique_ptr<Grid> makeProbe(const Matrix &matrix, const Encoding &encoding,
                                const NodeConfig &config);

/// Whether f16 can hold the scales of the blocks of `matrix`.
bool suitsShortScales(const Matrix &matrix);

/// Returns the mean square of each input of `layer`, if calibration knows them.
std::vector<float> findImportance(mlir::Operation *layer,
                                  const QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_WEIGHTS_PACKEDROWS_H
