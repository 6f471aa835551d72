//===- ChannelFactors.h - Choosing how far to equalize --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_CHANNELFACTORS_H
#define QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_CHANNELFACTORS_H

#include "Analysis/ChannelClasses.h"
#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// The factor that `--equalize-channels` puts on each class. No channel
/// outgrows the range of its tensor.
std::vector<float>
chooseChannelFactors(const ChannelClasses &classes,
                     const llvm::DenseSet<mlir::Operation *> &adapters,
                     QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_CHANNELFACTORS_H
