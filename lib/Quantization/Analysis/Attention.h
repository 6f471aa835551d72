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

/// Describes a softmax over scores, some of which a mask rules out.
struct MaskedAttention {
  mlir::Value probabilities;
  /// These are the scores before any mask is applied.
  mlir::Value scores;
  /// These values lie between the scores and the softmax, the last one first.
  SmallVector<mlir::Value, 2> masked;
  /// This set holds the masks, and every value that they are computed from.
  llvm::SmallSetVector<mlir::Value, 8> masks;
};

std::vector<MaskedAttention> findMaskedAttention(mlir::func::FuncOp network);
/// Finds masked scores that a maximum reads in place of a softmax. Any sum with
/// an input may look like a mask, so the caller must check the statistics.
std::vector<MaskedAttention> findMaskedMaxima(mlir::func::FuncOp network);

/// From this many tokens on, the mean probability is under half a step of 8
/// bits.
inline constexpr int64_t kLeastStretchedTokens = 512;

/// Whether `op` multiplies probabilities by values over at least
/// `kLeastStretchedTokens` tokens, judged by the shape or by the statistics.
bool readsLongRows(mlir::Operation *op, const QuantizeState &state);

/// Makes `samples` show real tokens only, if an input is a padding mask.
/// Padding at the end is cut off if the length is dynamic. Other padding is
/// replaced by copies of the real tokens, which stay masked.
Expected<SampleSourcePtr> hidePadding(SampleSourcePtr samples,
                                      mlir::func::FuncOp network,
                                      Interpreter &interpreter,
                                      unsigned threads);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_ATTENTION_H
