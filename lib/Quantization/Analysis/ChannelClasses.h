//===- ChannelClasses.h - Channels that must scale together ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_ANALYSIS_CHANNELCLASSES_H
#define QUANTOPT_LIB_QUANTIZATION_ANALYSIS_CHANNELCLASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "llvm/ADT/IntEqClasses.h"

namespace quantopt {

/// Sorts the channels of all activations into classes. Multiplying all channels
/// of a class by one positive factor, and making up for it in the weights on
/// both sides, leaves the network's function as it is, unless the class is
/// pinned.
class ChannelClasses {
public:
  /// The factors on the two sides of each of `adapters` are independent.
  explicit ChannelClasses(
      mlir::func::FuncOp network,
      const llvm::DenseSet<mlir::Operation *> &adapters = {});

  /// Whether the owner of `use` passes a channel's factor on to its result, or
  /// absorbs the factor into its weights.
  bool passesFactors(mlir::OpOperand &use) const;

  /// Returns the channel axis of `value`, if it has one of static extent.
  std::optional<size_t> getAxis(mlir::Value value) const;
  /// Returns the class of each channel, or nothing if `value` has no such axis.
  SmallVector<unsigned, 0> getClasses(mlir::Value value) const;

  size_t size() const { return pinned.size(); }
  bool isPinned(unsigned channelClass) const { return pinned[channelClass]; }
  bool canRescale(mlir::Value value) const;
  void pin(mlir::Value value);
  void pin(unsigned channelClass) { pinned[channelClass] = true; }

private:
  /// Whether factors can move into the weights of this weighted op.
  bool hasScalableWeights(mlir::Operation *node) const;
  struct Channels {
    size_t axis;
    unsigned first;
    unsigned count;
  };

  void track(mlir::Value value,
             const llvm::DenseSet<mlir::Operation *> &adapters);
  bool connect(mlir::Operation *node, SmallVector<mlir::Value> &toPin);

  llvm::DenseMap<mlir::Value, Channels> tensors;
  llvm::IntEqClasses classes;
  unsigned numChannels = 0;
  std::vector<bool> pinned;
  llvm::DenseSet<mlir::Operation *> sharesWeights;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_CHANNELCLASSES_H
