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

/// Multiplies the bytes of a `net.round_dynamic` by those of a `net.decode`, as
/// a runtime does. It returns false, and plans nothing, for other operands.
bool planDynamicMatMul(net::MatMulOp op, PlanBuilder &builder);

} // namespace quantopt

#endif // QUANTOPT_LIB_INTERPRETER_LINEAREVALUATORS_H
