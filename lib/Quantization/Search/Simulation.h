//===- Simulation.h - A float network that rounds in places ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_SEARCH_SIMULATION_H
#define QUANTOPT_LIB_QUANTIZATION_SEARCH_SIMULATION_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// One place where a quantized network rounds.
struct RoundingSite {
  /// The name of the tensor, or of the node whose weights these are.
  std::string name;
  bool isWeights = false;
  unsigned bits = 0;
  /// The nodes that would all need more bits for this rounding to go.
  std::vector<std::string> nodes;
  /// Its error's power over that of the values. Later layers may amplify it.
  double localNoise = 0;
  /// What it adds to the outputs, as a share of what all sites add.
  double effect = 0;
};

/// A float network in which the first few roundings of its quantized form are
/// switched on.
class Simulation {
public:
  /// It changes `floats`. `state` has the statistics of the quantized network.
  Simulation(mlir::func::FuncOp floats, const QuantizeState &state);

  /// In topological order.
  std::vector<RoundingSite> sites;

  void switchOnFirst(size_t count);

private:
  struct Switch {
    /// The node whose weights or result are rounded, if any.
    mlir::Operation *node = nullptr;
    /// The operands that the node does not have at present.
    SmallVector<mlir::Value, 2> otherConstants;
    /// Or else the operands that are rounded for their readers alone.
    SmallVector<std::pair<mlir::Operation *, unsigned>> uses;
    mlir::Type type;
    mlir::Value rounded;
    /// Whether the node starts or stops rounding its input in each run.
    bool isDynamic = false;
    /// Whether the weights in `otherConstants` have their axes swapped.
    bool transposes = false;
  };

  void addOperands(mlir::Operation *node, mlir::Operation *twin);
  void addDynamicInput(mlir::Operation *node);
  void addWeights(mlir::Operation *node, mlir::Operation *twin,
                  bool roundsInput);
  void addActivation(mlir::Value value, mlir::Value quantized, Switch how);
  static void flip(Switch &how);

  const QuantizeState &state;
  std::vector<Switch> switches;
  /// From each cast of the quantized network to its site.
  llvm::DenseMap<mlir::Operation *, size_t> siteOf;
  size_t numOn = 0;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_SEARCH_SIMULATION_H
