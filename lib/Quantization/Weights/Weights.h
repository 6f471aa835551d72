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
  /// Each output's bias is corrected by its entry, if there are any.
  std::vector<float> biasShifts;
};

/// What is known of the input of a weighted op. Each field may be null.
struct WeightContext {
  /// The input's parameters are null if the op reads floats.
  const QuantParams *input = nullptr;
  const TensorStatistics *statistics = nullptr;
  /// These hold the input for each sample, in the quantized and the float
  /// network.
  const std::vector<Tensor> *actual = nullptr, *reference = nullptr;
};

/// Quantizes a constant operand of `node` on a `UniformGrid`. The operand is a
/// matrix of a recurrent layer, the table of an embedding, or the weights of a
/// weighted op, whose scales widen as far as the bias and the accumulator need.
Expected<QuantizedWeights> quantizeUniformly(mlir::Operation *node,
                                             unsigned operand,
                                             const WeightContext &context,
                                             const QuantizeState &state);

/// Returns the parameters of the bias and of the sums of `op`, whose input and
/// weights are quantized, with channels on `axis`.
QuantParams getSumParams(net::WeightedOpInterface op, size_t axis);

/// Quantizes the float constant that is the bias of `op`, whose input and
/// weights are quantized.
Expected<mlir::Value> createIntegerBias(net::WeightedOpInterface op,
                                        mlir::OpBuilder &builder);

/// Returns the largest magnitude that a partial sum can have, for each output
/// channel. `bias` is not quantized.
std::vector<double> boundSums(const net::FilterLayout &filters,
                              const QuantizedWeights &weights,
                              const QuantParams &input, ArrayRef<float> bias);

/// Fails on a NaN or an infinity in the f32 `tensor`, and calls it `what` in
/// the message.
Error checkFinite(const Tensor &tensor, StringRef what);

/// Whether some output channels of `op` must share the scale of their weights.
bool hasSharedScales(net::WeightedOpInterface op, const QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_WEIGHTS_WEIGHTS_H
