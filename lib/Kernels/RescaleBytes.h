//===- RescaleBytes.h - The rescales of 8-bit networks ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_KERNELS_RESCALEBYTES_H
#define QUANTOPT_LIB_KERNELS_RESCALEBYTES_H

#include "quantopt/Kernels/Rescale.h"

namespace quantopt {

/// Does `applyRescale` among i8, i16 and i32. Returns false for other types,
/// and for an i32 input with a zero point.
bool tryRescaleBytes(const Tensor &input, const RescaleParams &params,
                     const Tensor &output);

} // namespace quantopt

#endif // QUANTOPT_LIB_KERNELS_RESCALEBYTES_H
