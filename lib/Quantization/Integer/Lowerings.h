//===- Lowerings.h - The integer form of each op ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_INTEGER_LOWERINGS_H
#define QUANTOPT_LIB_QUANTIZATION_INTEGER_LOWERINGS_H

#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "quantopt/Quantization/IntegerLowering.h"
#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

// Each overload computes a quantized node's result, before its clamp and its
// rounding. docs/Integer.md tells how.
Expected<Scaled> lower(net::WeightedOpInterface op, IntegerBuilder &math);
Expected<Scaled> lower(net::AvgPoolOp op, IntegerBuilder &math);
Expected<Scaled> lower(net::GlobalAvgPoolOp op, IntegerBuilder &math);
Expected<Scaled> lower(net::ReduceOp op, IntegerBuilder &math);
Expected<Scaled> lower(net::ResizeOp op, IntegerBuilder &math);
Expected<Scaled> lower(net::BinaryOpInterface op, IntegerBuilder &math);
Expected<Scaled> lower(net::LeakyReluOp op, IntegerBuilder &math);
Expected<Scaled> lower(net::SoftmaxOp op, IntegerBuilder &math);
Expected<Scaled> lower(net::LayerNormOp op, IntegerBuilder &math);

/// Returns the plain integers that `quantized` stores.
mlir::Value viewStorage(mlir::OpBuilder &builder, mlir::Location loc,
                        mlir::Value quantized);

/// Whether `op` copies elements from several sources, which must all have the
/// type of its result.
bool mergesElements(mlir::Operation *op);

/// Returns the minimum or the maximum along `axes`, in the integers' own type.
Scaled findExtremes(net::ReduceKind kind, mlir::Value quantized, ShapeRef axes,
                    bool keepDims, IntegerBuilder &math);

/// Returns the result of a comparison, a reduction or a select if it is known
/// because no integer is infinite, and otherwise null. This removes the guard
/// that a softmax has against fully masked rows.
mlir::Value findKnownDecision(mlir::Operation *op, IntegerBuilder &math);

/// Makes a comparison or an argmax of dequantized values read the integers.
void lowerDecision(mlir::Operation *op, IntegerBuilder &math);

/// Returns the number of elements of `value` along `axes`, which must be
/// static.
Expected<int64_t> countAlong(mlir::Value value, ShapeRef axes);

/// Replaces each chain of elementwise functions by a `net.table`.
mlir::LogicalResult lowerTables(QuantizeState &state);

/// Makes each change of scale a `net.requantize`, and moves it up to where a
/// node can take it over.
void placeRequantizes(mlir::Block &body);

/// Makes the network take and return the integers behind its outer casts.
void makeIntegerPorts(mlir::func::FuncOp network);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_INTEGER_LOWERINGS_H
