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

/// Views the weights of a matmul with a row for each output, or the table of an
/// embedding. It reads a few rows at a time, and never copies the whole matrix.
class Matrix {
public:
  explicit Matrix(mlir::Operation *layer);

  /// Returns up to `count` rows as f32.
  Tensor readRows(int64_t first, int64_t count) const;

  /// Hints that the matrix will not be read soon.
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

/// Returns the packed encoding that `scheme` stands for in rows of `depth`
/// elements. If the scheme's format does not divide the rows, the next larger
/// format takes its place.
Encoding chooseBlocks(const SchemeSpec &scheme, int64_t depth,
                      const Target &target);

/// Whether `node` is to get its weights in packed blocks.
bool getsPackedBlocks(mlir::Operation *node, const QuantizeState &state);

/// Groups the nodes that get packed blocks by the matrix that they can share.
/// An embedding shares with a tied last layer, and a layer in one branch of a
/// decoder shares with its copy in the other.
std::vector<SmallVector<mlir::Operation *, 2>>
groupBlockLayers(const QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_MATRICES_H
