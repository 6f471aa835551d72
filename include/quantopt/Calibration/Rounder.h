//===- Rounder.h - Rounds weights against a layer's inputs ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CALIBRATION_ROUNDER_H
#define QUANTOPT_CALIBRATION_ROUNDER_H

#include "quantopt/Calibration/Grid.h"
#include "quantopt/Calibration/NormalEquations.h"

// The rounder rounds one column at a time, and lets the other columns make up
// for its error, as GPTQ does. It works on any grid. `roundAgainst` takes the
// inputs themselves, and `InputMoments` keeps only their moments. Given the
// float model's inputs too, both also undo the error that the inputs carry.

namespace quantopt {

/// The rows of `[observations][depth]` that one group of outputs has read.
struct LayerInputs {
  /// The inputs after the quantized layers before this one.
  std::vector<float> actual;
  /// The inputs in the float network.
  std::vector<float> reference;
};

/// Rounds one group of rows of a grid whose parameters are already chosen. The
/// weights undo the share `correction` of the inputs' error. Unless `shifts` is
/// empty, it receives the amount to add to each row's bias.
void roundAgainst(LayerInputs inputs, Grid &grid, int64_t group,
                  float correction, unsigned threads,
                  llvm::MutableArrayRef<float> shifts);

/// The second moments of a matmul's inputs. Their size does not grow with the
/// samples, and all layers that read one tensor can share them.
class InputMoments {
public:
  /// Both tensors are row-major f32, with the depth last. `reference` is the
  /// float model's input, and is read only if `countsErrors`.
  struct Input {
    Tensor actual, reference;
  };

  InputMoments(int64_t depth, bool countsErrors, unsigned threads)
      : sums(depth, countsErrors ? depth : 0, threads), threads(threads) {}

  void add(ArrayRef<Input> inputs);

  bool isEmpty() const { return count == 0; }

  /// Chooses the damping and the correction with which the few rows of `probe`
  /// do best on `inputs`, which should be of another kind than those added.
  void chooseCaution(Grid &probe, ArrayRef<Input> inputs);

  /// Chooses the parameters of `grid` for these inputs, and rounds its rows.
  void round(Grid &grid) const;

private:
  struct Caution {
    /// The factor on the damping. If it is infinite, weights round to nearest.
    float damping;
    /// The share of the inputs' error to undo.
    float correction;
  };

  bool countsErrors() const { return sums.width > sums.depth; }

  /// Also stores the change of each weight in `changes`, unless that is empty.
  void round(Grid &grid, Caution tried,
             llvm::MutableArrayRef<float> changes) const;

  /// The moments of the inputs with themselves, on both sides of the diagonal,
  /// and with their errors.
  NormalEquations sums;
  int64_t count = 0;
  unsigned threads;
  /// Undoing all of the inputs' error overfits: on text of another kind, the
  /// widest layers then do worse than without a fit.
  Caution caution{1, 0.5F};
};

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_ROUNDER_H
