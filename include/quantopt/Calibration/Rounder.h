//===- Rounder.h - Rounds weights against a layer's inputs ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CALIBRATION_ROUNDER_H
#define QUANTOPT_CALIBRATION_ROUNDER_H

#include "quantopt/Calibration/Grid.h"
#include "quantopt/Calibration/NormalEquations.h"

// The rounder takes one column at a time, and lets the others make up for its
// error, as GPTQ does. It works on any grid, and has two ways to learn about
// the inputs. Given the float model's inputs too, it undoes their error as
// well.

namespace quantopt {

/// The rows of `[observations][depth]` that one group of outputs has read.
struct LayerInputs {
  /// The inputs after the quantized layers before this one.
  std::vector<float> actual;
  /// The inputs in the float network.
  std::vector<float> reference;
};

/// Rounds one group of rows of a grid whose parameters are chosen. The weights
/// undo the share `correction` of the inputs' error. Unless `shifts` is empty,
/// it gets what to add to the bias of each of those rows.
void roundAgainst(LayerInputs inputs, Grid &grid, int64_t group,
                  float correction, unsigned threads,
                  llvm::MutableArrayRef<float> shifts);

/// The second moments of a matmul's inputs. Their size does not grow with the
/// samples, and all layers that read one tensor can share them.
class InputMoments {
public:
  /// Row-major f32 tensors, whose last extent is the depth. `reference` is what
  /// the float model has in place of `actual`, and null unless errors count.
  struct Input {
    Tensor actual, reference;
  };

  InputMoments(int64_t depth, bool countsErrors, unsigned threads)
      : sums(depth, countsErrors ? depth : 0, threads), threads(threads) {}

  void add(ArrayRef<Input> inputs);

  bool isEmpty() const { return count == 0; }

  /// Finds how far to trust the moments so far, by what they make of the few
  /// rows of `probe` on `inputs` of another kind.
  void chooseCaution(Grid &probe, ArrayRef<Input> inputs);

  /// Chooses the parameters of `grid` for these inputs, and rounds its rows.
  void round(Grid &grid) const;

private:
  struct Caution {
    /// The factor on the damping. With an infinite one, nothing is fitted.
    float damping;
    /// The share of the inputs' error to undo.
    float correction;
  };

  bool countsErrors() const { return sums.width > sums.depth; }

  /// It puts the change of each weight into `changes`, unless that is empty.
  void round(Grid &grid, Caution tried,
             llvm::MutableArrayRef<float> changes) const;

  /// The moments of the inputs with themselves, on both sides of the diagonal,
  /// and with their errors.
  NormalEquations sums;
  int64_t count = 0;
  unsigned threads;
  /// Undoing all of the inputs' error learns the samples: on text of another
  /// kind, the widest layers then do worse than without a fit.
  Caution caution{1, 0.5F};
};

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_ROUNDER_H
