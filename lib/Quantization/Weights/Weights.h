//===- Weights.h - Scales and rounding of constants -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_WEIGHTS_WEIGHTS_H
#define QUANTOPT_LIB_QUANTIZATION_WEIGHTS_WEIGHTS_H

#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// The quantized constants of one weighted op.
struct QuantizedWeights {
  QuantParams params;
  Tensor stored;
  /// What to add to the bias of each output; may be empty.
  std::vector<float> biasShifts;
};

/// What is known of the input of a weighted op. Each may be null.
struct WeightContext {
  /// Null for a weight-only op.
  const QuantParams *input = nullptr;
  const TensorStatistics *statistics = nullptr;
  /// Its floats on each sample, after the quantized layers and the float ones.
  const std::vector<Tensor> *actual = nullptr, *reference = nullptr;
};

/// Quantizes the constant weights of a weighted op, whose scales widen as far
/// as the bias and the accumulator need, or the table of an embedding.
Expected<QuantizedWeights> quantizeConstants(mlir::Operation *node,
                                             const WeightContext &context,
                                             const QuantizeState &state);

/// Quantizes one of the two matrices of the recurrent layer `cell`.
Expected<QuantizedWeights> quantizeGates(mlir::Operation *cell,
                                         mlir::Value weights,
                                         const QuantizeState &state);

/// The parameters of the bias and of the sums of `op`, whose input and weights
/// are quantized, with channels on `axis`.
QuantParams getSumParams(net::WeightedOpInterface op, size_t axis);

/// Quantizes the float constant that is the bias of such an op.
Expected<mlir::Value> createIntegerBias(net::WeightedOpInterface op,
                                        mlir::OpBuilder &builder);

/// For each output channel, the largest magnitude that any partial sum can
/// have. `bias` is real.
std::vector<double> boundSums(const net::FilterLayout &filters,
                              const QuantizedWeights &weights,
                              const QuantParams &input, ArrayRef<float> bias);

/// Fails on a NaN or an infinity in the f32 `tensor`, which it calls `what`.
Error checkFinite(const Tensor &tensor, StringRef what);

/// Whether some output channels of `op` must share the scale of their weights.
bool hasSharedScales(net::WeightedOpInterface op, const QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_WEIGHTS_WEIGHTS_H
