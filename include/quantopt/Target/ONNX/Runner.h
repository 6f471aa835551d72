//===- Runner.h - A runtime for the ops that we lack ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_TARGET_ONNX_RUNNER_H
#define QUANTOPT_TARGET_ONNX_RUNNER_H

#include "quantopt/Support/Tensor.h"
#include <functional>
#include <optional>

namespace quantopt {

/// A model of one node, as a host's ONNX runtime has loaded it.
struct OnnxSession {
  /// The type of each output, where the runtime can tell it. Extents may be
  /// `kDynamic`.
  std::vector<std::optional<TensorDesc>> outputs;
  /// This function may be called from several threads at once.
  std::function<Expected<std::vector<Tensor>>(ArrayRef<Tensor> inputs)> run;
};

/// Loads a serialized model. Returns nothing if the runtime cannot run it.
using OnnxRunner = std::function<std::optional<OnnxSession>(StringRef model)>;

} // namespace quantopt

#endif // QUANTOPT_TARGET_ONNX_RUNNER_H
