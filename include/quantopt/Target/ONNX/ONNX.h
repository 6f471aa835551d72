//===- ONNX.h - Reading and writing ONNX models ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_TARGET_ONNX_ONNX_H
#define QUANTOPT_TARGET_ONNX_ONNX_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "quantopt/Support/Tensor.h"

namespace quantopt {

/// Converts a serialized model of opset 7 or later. `path` names it in
/// locations, and external data is looked for beside it. The context needs
/// `registerNetEvaluators`, as shape arithmetic is folded on the way.
Expected<mlir::OwningOpRef<mlir::ModuleOp>>
importOnnx(StringRef bytes, StringRef path, mlir::MLIRContext &context);

/// Writes the float form as it is, and the quantized form as QDQ, at the lowest
/// opset from 13 that can express it.
Error exportOnnx(mlir::ModuleOp module, llvm::raw_ostream &os);

/// Reads one tensor of an ONNX test-data folder.
Expected<NamedTensor> readOnnxTensor(StringRef path);

} // namespace quantopt

#endif // QUANTOPT_TARGET_ONNX_ONNX_H
