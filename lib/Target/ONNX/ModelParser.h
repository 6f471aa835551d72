//===- ModelParser.h - From a file's bytes to a ModelProto ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_ONNX_MODELPARSER_H
#define QUANTOPT_LIB_TARGET_ONNX_MODELPARSER_H

#include "quantopt/Support/Error.h"
#include "schema.pb.h"

namespace quantopt::onnx {

/// Fills an empty `model`. Copies the weights on `threads` threads, or on all
/// cores for 0.
Error parseModel(llvm::StringRef bytes, ModelProto &model, unsigned threads);

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_MODELPARSER_H
