//===- LiteRtMicro.h - What TFLite Micro has and needs --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_CONVERSION_LITERTMICRO_H
#define QUANTOPT_LIB_CONVERSION_LITERTMICRO_H

#include "quantopt/Dialect/Net/IR/CompositeOps.h"

namespace quantopt::litert {

/// TFLite Micro's STRIDED_SLICE takes only this many axes.
constexpr int64_t kMostStridedAxesInMicro = 4;

/// Whether `type` holds floats or bytes. Several kernels take nothing else.
bool hasAllMicroKernels(mlir::Type type);

/// Whether TFLite Micro has a kernel for `op`. A custom op is the user's to
/// register.
bool runsOnMicro(net::CompositeOp op);

/// Estimates the bytes of memory in which TFLite Micro runs these ops.
int64_t estimateArena(mlir::Block &body);

} // namespace quantopt::litert

#endif // QUANTOPT_LIB_CONVERSION_LITERTMICRO_H
