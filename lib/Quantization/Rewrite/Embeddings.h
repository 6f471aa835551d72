//===- Embeddings.h - Quantizes embedding tables --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_REWRITE_EMBEDDINGS_H
#define QUANTOPT_LIB_QUANTIZATION_REWRITE_EMBEDDINGS_H

#include "Weights/Weights.h"

namespace quantopt {

/// Makes the embedding `op` read the quantized `table`, and returns the float
/// result.
mlir::Value rewriteEmbedding(mlir::Operation *op, const QuantizedWeights &table,
                             mlir::OpBuilder &builder);

/// What `rewriteEmbedding` has returned, given the result of its `op`. Null for
/// a value that it cannot have left.
mlir::Value findScaledRows(mlir::Value rows);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_REWRITE_EMBEDDINGS_H
