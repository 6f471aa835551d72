//===- LayerErrors.h - Measures each layer against float --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_REPORT_LAYERERRORS_H
#define QUANTOPT_LIB_QUANTIZATION_REPORT_LAYERERRORS_H

#include "Analysis/ReadersView.h"
#include "quantopt/Quantization/QuantizeState.h"
#include "quantopt/Support/Metrics.h"

namespace quantopt {

struct LayerError {
  /// The same tensor in the float network and in the quantized one.
  mlir::Value reference, actual;
  Closeness accumulated;
  /// This compares the layer with its float op on the inputs that the layer
  /// really got, so it leaves out the errors of earlier layers.
  Closeness own;
  ReadersView readers;
};

struct NetworkErrors {
  /// The layers are in topological order.
  std::vector<LayerError> layers;
  SmallVector<Closeness> outputs;
};

/// Compares the network of `state` with its reference.
Expected<NetworkErrors> measureErrors(QuantizeState &state,
                                      SampleSourcePtr samples);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_REPORT_LAYERERRORS_H
