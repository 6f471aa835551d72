//===- Roles.h - What some nodes are to quantization ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_ANALYSIS_ROLES_H
#define QUANTOPT_LIB_QUANTIZATION_ANALYSIS_ROLES_H

#include "mlir/IR/Operation.h"
#include "quantopt/Calibration/Statistics.h"
#include "quantopt/Support/QuantParams.h"

namespace quantopt {

/// How the model itself quantizes `value`, or has just dequantized it.
std::optional<QuantParams> findGivenParams(mlir::Value value);
bool isGiven(mlir::Value value);

/// How `value` is rounded: by its own op, or for the first of its readers.
std::optional<QuantParams> findParams(mlir::Value value);

/// Whether `value` is quantized with one scale, to at most 16 bits.
bool isPerTensorActivation(mlir::Value value);

/// Whether `op` only moves or picks elements, which keep their scale. It may be
/// null.
bool onlyMovesElements(mlir::Operation *op);

/// Whether the result of `op` stays small, however large its operands are.
bool boundsResult(mlir::Operation *op);

/// Whether `op` picks rows of a constant table.
bool isEmbedding(mlir::Operation *op);

/// Whether each sample has given `value` a sequence of rows of channels.
bool holdsTokens(mlir::Value value, const TensorStatistics &statistics);

/// The scale and then the offset that `node` ends with, also if it is a fused
/// op. Empty if it has none.
SmallVector<mlir::OpOperand *, 2> findAffineOperands(mlir::Operation *node);

/// Whether `op` is a multiplication that `--equalize-channels` has added.
bool isAdapter(mlir::Operation *op);

/// Whether `op` makes floats of integers or flags. In the integer form, its
/// readers rescale those instead.
bool castsIntegers(mlir::Operation *op);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_ROLES_H
