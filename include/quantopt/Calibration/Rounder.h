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
// error and for that of the inputs. This is GPTQ with a least-squares target.
// It works on any grid, and has two ways to learn about the inputs.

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
  InputMoments(int64_t depth, unsigned threads)
      : sums(depth, depth, threads), threads(threads) {}

  /// Adds row-major f32 tensors of one shape, whose last extent is the depth.
  void add(const Tensor &actual, const Tensor &reference);

  bool isEmpty() const { return count == 0; }

private:
  friend void roundAgainst(const InputMoments &moments, Grid &grid);

  /// The moments of the inputs with themselves, and with their errors.
  NormalEquations sums;
  int64_t count = 0;
  unsigned threads;
};

/// Chooses the parameters of `grid` for these inputs, and rounds all its rows.
void roundAgainst(const InputMoments &moments, Grid &grid);

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_ROUNDER_H
