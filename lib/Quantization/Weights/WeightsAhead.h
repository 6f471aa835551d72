//===- WeightsAhead.h - Quantizes all weights at once -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_WEIGHTS_WEIGHTSAHEAD_H
#define QUANTOPT_LIB_QUANTIZATION_WEIGHTS_WEIGHTSAHEAD_H

#include "Weights/BlockWeights.h"
#include "Weights/Weights.h"

namespace quantopt {

/// The walk takes one node at a time, but unless it runs them, no layer's
/// weights depend on another's. So they are quantized before it, in parallel.
class WeightsAhead {
public:
  /// Needs the placements and the scale groups. With `onlyShared`, it leaves
  /// all weights but the shared ones to the walk.
  void prepare(QuantizeState &state, bool onlyShared);

  /// Unset if the weights of `op` failed, or were made for another `input`.
  std::optional<QuantizedWeights> take(mlir::Operation *op,
                                       const QuantParams &input);

  /// Those that are packed in blocks. Set before `prepare`, which leaves them.
  BlockWeights *blocks = nullptr;

private:
  void share(ArrayRef<mlir::Operation *> group, const QuantizeState &state);

  struct Entry {
    QuantParams input;
    std::optional<QuantizedWeights> weights;
  };

  llvm::MapVector<mlir::Operation *, Entry> entries;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_WEIGHTS_WEIGHTSAHEAD_H
