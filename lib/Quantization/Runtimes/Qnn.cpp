//===- Qnn.cpp - Spellings for Qualcomm's HTP -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// ONNX Runtime's QNN provider takes an op only as one node between its casts.

#include "Runtimes/Runtimes.h"
#include "quantopt/Dialect/Net/IR/OnnxHints.h"

using namespace mlir;
using namespace quantopt;

void quantopt::addQnnRewrites(RuntimeRewrites &rewrites) {
  // An old opset would need several nodes for a GELU or a norm.
  net::setOnnxHint(rewrites.module, net::kAnyOpsetHint,
                   UnitAttr::get(rewrites.module.getContext()));
}
