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

// Each computes a quantized node's result, before its clamp and its rounding.
// docs/Integer.md tells how.
Expected<Scaled> lower(net::WeightedOpInterface op, IntegerBuilder &math);
Expected<Scaled> lower(net::AvgPoolOp op, IntegerBuilder &math);
Expected<Scaled> lower(net::GlobalAvgPoolOp op, IntegerBuilder &math);
Expected<Scaled> lower(net::ReduceOp op, IntegerBuilder &math);
Expected<Scaled> lower(net::ResizeOp op, IntegerBuilder &math);
Expected<Scaled> lower(net::BinaryOpInterface op, IntegerBuilder &math);
Expected<Scaled> lower(net::LeakyReluOp op, IntegerBuilder &math);
Expected<Scaled> lower(net::SoftmaxOp op, IntegerBuilder &math);
Expected<Scaled> lower(net::LayerNormOp op, IntegerBuilder &math);

/// The plain integers that `quantized` stores.
mlir::Value viewStorage(mlir::OpBuilder &builder, mlir::Location loc,
                        mlir::Value quantized);

/// Whether `op` copies elements from several places, which must have the type
/// of its result.
bool mergesElements(mlir::Operation *op);

/// The least or the largest integers along `axes`, in the type that they have.
Scaled findExtremes(net::ReduceKind kind, mlir::Value quantized, ShapeRef axes,
                    bool keepDims, IntegerBuilder &math);

/// The result of `op` where integers decide it, as none of them is infinite.
/// That is how the guard of a softmax goes. Otherwise null.
mlir::Value findKnownDecision(mlir::Operation *op, IntegerBuilder &math);

/// Makes a comparison or an argmax of dequantized values read the integers.
void lowerDecision(mlir::Operation *op, IntegerBuilder &math);

/// The number of elements of `value` along `axes`, which must be static.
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
