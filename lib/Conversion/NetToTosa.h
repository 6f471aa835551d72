//===- NetToTosa.h - The TOSA form of each op -------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_CONVERSION_NETTOTOSA_H
#define QUANTOPT_LIB_CONVERSION_NETTOTOSA_H

#include "TosaBuilder.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"

namespace quantopt {

/// The accumulators of a weighted op, before any reshape or slice. Those steps
/// wait, because TOSA can do nothing with 48-bit sums but rescale them.
struct Sums {
  /// Each group of channels has one part.
  SmallVector<Placed, 1> parts;
  int64_t channelAxis = 0;
  /// Turns the joined parts into the op's result.
  std::function<Placed(Placed)> finish;
};

/// The sums that only rescales read.
using PendingSums = llvm::DenseMap<mlir::Value, Sums>;

/// Converts the `net` op `op`, and defines its results in `tosa`.
Error convertNode(mlir::Operation *op, TosaBuilder &tosa, PendingSums &pending);

Expected<Sums> convertWeighted(net::WeightedOpInterface op, TosaBuilder &tosa);

/// Converts an op that moves or picks elements, and returns nothing for others.
std::optional<Placed> convertMove(mlir::Operation *op, TosaBuilder &tosa);

/// Converts a comparison, a selection or a bitwise op, and returns nothing for
/// others.
std::optional<Placed> convertLogic(mlir::Operation *op, TosaBuilder &tosa);

/// Crops the end of each axis of `input`, or its padding, to what `window`
/// reads, as TOSA's windows must fit exactly.
Placed fitWindow(Placed input, Window &window, TosaBuilder &tosa);

/// Lists the field `first` of each axis of `window`, each followed by the field
/// `second` if that is given.
Shape listFields(const Window &window, int64_t WindowAxis::*first,
                 int64_t WindowAxis::*second = nullptr);

} // namespace quantopt

#endif // QUANTOPT_LIB_CONVERSION_NETTOTOSA_H
