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

/// What is known of the input of a weighted op. Each field may be null.
struct WeightContext {
  /// The input's parameters, unless the op reads floats.
  const QuantParams *input = nullptr;
  const TensorStatistics *statistics = nullptr;
  /// The input on each sample, after the quantized layers and in float.
  const std::vector<Tensor> *actual = nullptr, *reference = nullptr;
};

/// Quantizes a constant operand of `node` on a `UniformGrid`. That is a matrix
/// of a recurrent layer, the table of an embedding, or the weights of a
/// weighted op, whose scales widen as far as the bias and the accumulator need.
Expected<QuantizedWeights> quantizeUniformly(mlir::Operation *node,
                                             unsigned operand,
                                             const WeightContext &context,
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
