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

/// The result of a weighted op, before anything moves it: TOSA can do nothing
/// with 48-bit sums but rescale them.
struct Sums {
  /// One for each group of channels.
  SmallVector<Placed, 1> parts;
  int64_t channelAxis = 0;
  /// Turns the joined parts into the op's result.
  std::function<Placed(Placed)> finish;
};

/// The sums that only rescales read.
using PendingSums = llvm::DenseMap<mlir::Value, Sums>;

/// Defines the results of `op`, which is ours, in `tosa`.
Error convertNode(mlir::Operation *op, TosaBuilder &tosa, PendingSums &pending);

Expected<Sums> convertWeighted(net::WeightedOpInterface op, TosaBuilder &tosa);

/// For the ops that move or pick elements. Unset for others.
std::optional<Placed> convertMove(mlir::Operation *op, TosaBuilder &tosa);

/// For the ops that compare, choose or work on bits. Unset for others.
std::optional<Placed> convertLogic(mlir::Operation *op, TosaBuilder &tosa);

/// Crops the end of each axis of `input`, or its padding, to what `window`
/// reads, as TOSA's windows must fit exactly.
Placed fitWindow(Placed input, Window &window, TosaBuilder &tosa);

/// One field of each axis of `window`, or two in turn.
Shape listFields(const Window &window, int64_t WindowAxis::*first,
                 int64_t WindowAxis::*second = nullptr);

} // namespace quantopt

#endif // QUANTOPT_LIB_CONVERSION_NETTOTOSA_H
