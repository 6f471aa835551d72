//===- GraphExporter.h - Writes the ops of a network ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_ONNX_GRAPHEXPORTER_H
#define QUANTOPT_LIB_TARGET_ONNX_GRAPHEXPORTER_H

#include "GraphWriter.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace quantopt::onnx {

/// Adds the ports and nodes of `network` to `graph`, which `writer` writes.
llvm::Error exportNetwork(mlir::func::FuncOp network, GraphProto &graph,
                          GraphWriter &writer);

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_GRAPHEXPORTER_H
