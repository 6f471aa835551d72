//===- Matrices.h - The weights of layers with blocks -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_ANALYSIS_MATRICES_H
#define QUANTOPT_LIB_QUANTIZATION_ANALYSIS_MATRICES_H

#include "quantopt/Kernels/Encoding.h"
#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// The weights of a matmul with a row for each output, or the table of an
/// embedding. It reads a few rows at a time, and leaves the rest where they
/// are.
class Matrix {
public:
  explicit Matrix(mlir::Operation *layer);

  /// As f32.
  Tensor readRows(int64_t first, int64_t count) const;

  /// Hints that it will not be read soon.
  void release() const;

  bool operator==(const Matrix &other) const;

  int64_t rows, depth;

private:
  Tensor held;
  bool isTransposed;
};

/// Returns the target's formats whose blocks divide `depth`, the smallest
/// first.
SmallVector<BlockType> listFormats(const Target &target, int64_t depth);

/// Returns the packed blocks that `scheme` stands for in rows of `depth`. Where
/// its format does not fit those, the next larger one takes its place.
Encoding chooseBlocks(const SchemeSpec &scheme, int64_t depth,
                      const Target &target);

/// Whether `node` is to get its weights in packed blocks.
bool getsPackedBlocks(mlir::Operation *node, const QuantizeState &state);

/// All such nodes, in groups that can share one matrix: an embedding and the
/// last layer that is tied to it, or the twins in the branches of a decoder.
std::vector<SmallVector<mlir::Operation *, 2>>
groupBlockLayers(const QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_MATRICES_H
