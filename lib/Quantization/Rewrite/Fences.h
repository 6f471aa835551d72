//===- Fences.h - Keeps a compiler from moving casts ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_REWRITE_FENCES_H
#define QUANTOPT_LIB_QUANTIZATION_REWRITE_FENCES_H

#include "mlir/IR/Block.h"

namespace quantopt {

/// OpenVINO moves a cast across its neighbours, even where that is wrong. This
/// puts a maximum with the lowest float in its way there, which changes
/// nothing.
void addFences(mlir::Block &body);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_REWRITE_FENCES_H
