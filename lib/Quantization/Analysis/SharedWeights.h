//===- SharedWeights.h - Weights of several layers --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_ANALYSIS_SHAREDWEIGHTS_H
#define QUANTOPT_LIB_QUANTIZATION_ANALYSIS_SHAREDWEIGHTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "quantopt/Support/Error.h"

namespace quantopt {

/// Groups the layers that use equal weights alike: in both branches of a
/// `net.if`, as in a merged decoder, or many times over, as in ALBERT. A file
/// can store the weights once only if the whole group is quantized alike.
std::vector<SmallVector<mlir::Operation *, 2>>
findSharedWeights(mlir::func::FuncOp network);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_SHAREDWEIGHTS_H
