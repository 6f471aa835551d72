//===- Blocks.h - Rounds activations by block -------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_KERNELS_BLOCKS_H
#define QUANTOPT_KERNELS_BLOCKS_H

#include "quantopt/Support/Tensor.h"

namespace quantopt {

/// Rounds each block of each row to int8, with a symmetric scale of its own,
/// and writes the dequantized floats.
void roundInBlocks(const Tensor &real, int64_t blockSize,
                   const Tensor &rounded);

} // namespace quantopt

#endif // QUANTOPT_KERNELS_BLOCKS_H
