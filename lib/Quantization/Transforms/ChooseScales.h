//===- ChooseScales.h - The tensors that have scale groups ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_CHOOSESCALES_H
#define QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_CHOOSESCALES_H

#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// The group that `value` has unless it shares another's.
ScaleGroups::Group makeOwnGroup(mlir::Value value, const QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_CHOOSESCALES_H
