//===- Attention.h - Finds masked attention ---------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_ANALYSIS_ATTENTION_H
#define QUANTOPT_LIB_QUANTIZATION_ANALYSIS_ATTENTION_H

#include "quantopt/Interpreter/Interpreter.h"
#include "quantopt/Quantization/QuantizeState.h"
#include "llvm/ADT/SetVector.h"

namespace quantopt {

/// A softmax over products, some of which a mask rules out.
struct MaskedAttention {
  mlir::Value probabilities;
  /// Before any mask.
  mlir::Value scores;
  /// The sums and selections between the two.
  SmallVector<mlir::Value, 2> masked;
  /// The masks, and all that their elements come from.
  llvm::SmallSetVector<mlir::Value, 8> masks;
};

std::vector<MaskedAttention> findMaskedAttention(mlir::func::FuncOp network);
/// The same, with a maximum in place of the softmax. Any sum with an input may
/// look like that, so only the statistics tell a real mask.
std::vector<MaskedAttention> findMaskedMaxima(mlir::func::FuncOp network);

/// From this many tokens on, the mean probability is under half a step of 8
/// bits.
inline constexpr int64_t kLeastStretchedTokens = 512;

/// Whether `op` multiplies probabilities by values, over that many tokens by
/// its type or by the statistics.
bool readsLongRows(mlir::Operation *op, const QuantizeState &state);

/// Makes `samples` show real tokens only, if an input is a padding mask.
/// Padding at the end goes where the length is dynamic. Elsewhere copies of the
/// real tokens take its place, and stay masked.
Expected<SampleSourcePtr> hidePadding(SampleSourcePtr samples,
                                      mlir::func::FuncOp network,
                                      Interpreter &interpreter,
                                      unsigned threads);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_ATTENTION_H
