//===- Precision.h - What the planner gives a node ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_STATE_PRECISION_H
#define QUANTOPT_LIB_QUANTIZATION_STATE_PRECISION_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "quantopt/Dialect/Net/IR/PlanAttrs.h"
#include "quantopt/Quantization/Config.h"
#include "quantopt/Quantization/Target.h"

namespace quantopt {

/// The `net.precision` of each node that has one, by the name of its result.
using Precisions = std::map<std::string, net::PrecisionAttr>;

Precisions readPrecisions(mlir::func::FuncOp network);

/// Replaces all of the network's precisions. The state sees them once its
/// configuration is set again.
void writePrecisions(const Precisions &precisions, mlir::func::FuncOp network);

/// Returns the settings that `node` has under `precision`, which may be null.
NodeConfig applyPrecision(net::PrecisionAttr precision, NodeConfig node,
                          const Target &target);

/// Returns an override that has the effect of `precision` on a node with the
/// settings `own`. It has that effect whether it is applied on top of `own` or
/// of `model`.
std::vector<Setting> toSettings(net::PrecisionAttr precision,
                                const NodeConfig &own, const NodeConfig &model,
                                const Target &target);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_STATE_PRECISION_H
