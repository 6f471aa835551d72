//===- Observers.h - Statistics as net.observe ops ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_STATE_OBSERVERS_H
#define QUANTOPT_LIB_QUANTIZATION_STATE_OBSERVERS_H

#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// Adds the statistics of the network's `net.observe` ops, whether measured or
/// hand-written, to `state`. Returns whether there were any such ops.
Expected<bool> readObservers(QuantizeState &state);

/// Returns the statistics of one sample whose values are spread evenly over
/// each channel's range.
Expected<TensorStatistics> makeEvenStatistics(ArrayRef<Clamp> ranges,
                                              std::optional<size_t> axis = {});

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_STATE_OBSERVERS_H
