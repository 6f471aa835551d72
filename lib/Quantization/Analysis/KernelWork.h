//===- KernelWork.h - The work inside single kernels ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_ANALYSIS_KERNELWORK_H
#define QUANTOPT_LIB_QUANTIZATION_ANALYSIS_KERNELWORK_H

#include "Analysis/Work.h"

namespace quantopt {

/// Whether `value` is quantized to at most 8 bits.
bool holdsBytes(mlir::Value value);

/// Whether the runtime computes the pool `op` on bytes.
bool poolsBytes(mlir::Operation *op);

/// Whether the float `conv` can work on blocks of `block` channels.
bool fitsBlocks(mlir::Operation *conv, int64_t block);

/// Adds the kernel of a weighted or recurrent op to `work`. A float convolution
/// works on blocks of `block` channels, unless that is 0.
void countLayer(mlir::Operation *op, bool onIntegers, bool hasFixedWeights,
                const SeenShapes &seen, Work &work, int64_t block = 0);

/// Adds the kernel of a matmul whose weights have `bits` bits and a scale for
/// each `blockSize` inputs. That includes the rounding of its input.
void countBlockMatMul(mlir::Operation *op, int64_t bits, int64_t blockSize,
                      const SeenShapes &seen, Work &work);

/// Adds the kernel of an op without weights, whose operands have `order`.
void countUnweighted(mlir::Operation *op, MemoryOrder order,
                     const SeenShapes &seen, Work &work);

/// Adds the kernels of a GELU or a layer norm that runs as separate ops.
void countSpelledOut(mlir::Operation *op, const SeenShapes &seen, Work &work);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_KERNELWORK_H
