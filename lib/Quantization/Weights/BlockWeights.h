//===- BlockWeights.h - The packed weights of all layers --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_WEIGHTS_BLOCKWEIGHTS_H
#define QUANTOPT_LIB_QUANTIZATION_WEIGHTS_BLOCKWEIGHTS_H

#include "quantopt/Calibration/BlockRounding.h"
#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// Quantizes the matrices of the layers that `getsPackedBlocks`, each once.
class BlockWeights {
public:
  /// A table gets 8 bits, and so does a layer that is tied to it, unless they
  /// are among the nodes that an override has `narrowed`.
  BlockWeights(const QuantizeState &state,
               const llvm::DenseSet<mlir::Operation *> &narrowed);

  /// Whether `layer` is yet to be quantized, and would gain from its inputs.
  bool wantsFit(mlir::Operation *layer) const;

  /// Returns the matrix that the quantized `layer` stands for, in the layout
  /// of its weights.
  Expected<Tensor> fit(mlir::Operation *layer, const InputMoments &moments);

  /// Rounds all that have not been fitted.
  Error roundRest();

  bool has(mlir::Operation *layer) const { return entryOf.contains(layer); }

  /// Creates the `net.decode` for `layer`.
  mlir::Value create(mlir::Operation *layer, mlir::OpBuilder &builder);

private:
  struct Entry {
    mlir::Operation *leader;
    int64_t bits = 0;
    /// A table is read row by row, with no input to suit.
    bool isTable = false;
    EncodedTensor packed;
    /// The operands of its `net.decode`, once one exists.
    SmallVector<mlir::ElementsAttr, 3> constants;
  };

  BlockRounder start(Entry &entry) const;
  std::vector<float> getPowers(const Entry &entry) const;

  const QuantizeState &state;
  std::vector<Entry> entries;
  llvm::DenseMap<mlir::Operation *, size_t> entryOf;
};

/// Runs the samples through the float and the quantized network side by side,
/// and fits each layer to its inputs as it gets there.
Error fitBlocks(BlockWeights &weights, SampleSourcePtr samples,
                const QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_WEIGHTS_BLOCKWEIGHTS_H
