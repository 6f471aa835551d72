//===- LinearEvaluators.h - Convolution and matmul, by arithmetic ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_INTERPRETER_LINEAREVALUATORS_H
#define QUANTOPT_LIB_INTERPRETER_LINEAREVALUATORS_H

#include "Evaluators.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"

namespace quantopt {

// These plan the ops whose input is quantized.
Error planIntegerConv(net::WeightedOpInterface op, const ConvGeometry &geometry,
                      PlanBuilder &builder);
Error planIntegerMatMul(net::MatMulOp op, PlanBuilder &builder);

inline Clamp getFusedClamp(mlir::Operation *op) {
  return llvm::cast<net::ClampableOpInterface>(op).getFusedClamp();
}

} // namespace quantopt

#endif // QUANTOPT_LIB_INTERPRETER_LINEAREVALUATORS_H
