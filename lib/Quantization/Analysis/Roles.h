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

/// Returns the parameters with which the model itself quantizes `value`, or has
/// just dequantized it.
std::optional<QuantParams> findGivenParams(mlir::Value value);
bool isGiven(mlir::Value value);

/// Returns the parameters of the type of `value`, or else of its first cast to
/// integers.
std::optional<QuantParams> findParams(mlir::Value value);

/// Whether `value` is quantized with one scale, to at most 16 bits.
bool isPerTensorActivation(mlir::Value value);

/// Whether `op` only moves or picks elements, which keep their scale. `op` may
/// be null.
bool onlyMovesElements(mlir::Operation *op);

/// Whether the result of `op` stays small, however large its operands are.
bool boundsResult(mlir::Operation *op);

/// Whether `op` picks rows of a constant table.
bool isEmbedding(mlir::Operation *op);

/// Whether each sample has given `value` a sequence of rows of channels.
bool holdsTokens(mlir::Value value, const TensorStatistics &statistics);

/// Returns the scale and then the offset that `node` applies last, even if it
/// is a fused op. The list is empty if the node has neither.
SmallVector<mlir::OpOperand *, 2> findAffineOperands(mlir::Operation *node);

/// Whether `op` is a multiplication that `--equalize-channels` has added.
bool isAdapter(mlir::Operation *op);

/// Whether `op` casts integers or booleans to floats. In the integer form, its
/// readers rescale the integers instead.
bool castsIntegers(mlir::Operation *op);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_ROLES_H
