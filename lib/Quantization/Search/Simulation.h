//===- Simulation.h - What each rounding changes --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_SEARCH_SIMULATION_H
#define QUANTOPT_LIB_QUANTIZATION_SEARCH_SIMULATION_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "quantopt/Interpreter/Backward.h"
#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// One place where a quantized network rounds.
struct RoundingSite {
  /// The name of the tensor, or of the node whose weights these are.
  std::string name;
  bool isWeights = false;
  unsigned bits = 0;
  /// The rounding goes away only if all these nodes get more bits.
  std::vector<std::string> nodes;
  /// This is the error's power over that of the values. Later layers may
  /// amplify it.
  double localNoise = 0;
  /// This is the site's share of the outputs' error.
  double effect = 0;
};

/// Finds the roundings of a quantized network, and tells what each would do to
/// a run of its float form.
class Simulation {
public:
  /// `state` has the quantized network, and its statistics.
  Simulation(mlir::func::FuncOp floats, const QuantizeState &state);

  /// The sites are in topological order.
  std::vector<RoundingSite> sites;

  using ErrorVisitor =
      llvm::function_ref<void(size_t site, const Tensor &exact,
                              const Tensor &rounded, const Gradient &gradient)>;
  /// Visits each tensor of `run` that a site rounds or changes, if it has a
  /// gradient. `cache` may be null, and then no weights are kept.
  Error forEachError(const NodeRun &run, NodeCache *cache,
                     ErrorVisitor visit) const;

private:
  /// Describes what one site does at one node.
  struct Change {
    size_t site = 0;
    /// This operand is rounded to `params`. If it is unset, the result is.
    std::optional<unsigned> operand;
    QuantParams params;
    /// A variant replaces the node, and takes its operands that are not
    /// constant.
    mlir::func::FuncOp variant;
  };

  void addOperands(mlir::Operation *node, mlir::Operation *twin);
  void addActivation(mlir::Value value, mlir::Value quantized);
  void addWeights(mlir::Operation *node, mlir::Operation *twin);
  /// Adds a site, and returns the copy of `node` in its variant. The operands
  /// from `first` on have copies of `constants` in their place.
  mlir::Operation *addVariant(mlir::Operation *node, unsigned bits,
                              unsigned first = 0,
                              mlir::ValueRange constants = {});

  const QuantizeState &state;
  llvm::DenseMap<mlir::Operation *, SmallVector<Change, 0>> changes;
  std::vector<mlir::OwningOpRef<mlir::func::FuncOp>> variants;
  /// Maps each cast of the quantized network to its site.
  llvm::DenseMap<mlir::Operation *, size_t> siteOf;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_SEARCH_SIMULATION_H
