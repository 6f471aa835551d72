//===- Annotations.h - What a file says besides its nodes -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_ONNX_ANNOTATIONS_H
#define QUANTOPT_LIB_TARGET_ONNX_ANNOTATIONS_H

#include "Tensors.h"
#include "mlir/IR/BuiltinOps.h"

namespace quantopt::onnx {

/// The extents that `type` declares; `kDynamic` for symbols.
Shape readExtents(const TypeProto &type);

/// A ranked or unranked tensor, or else `none`.
Expected<mlir::Type> readType(const TypeProto &type,
                              mlir::MLIRContext *context);

/// The attributes of an argument or a result of this `type`.
mlir::DictionaryAttr readPort(const ValueInfoProto &port, mlir::Type type);

/// The way back. `attrs` may be null.
void describePort(ValueInfoProto &port, StringRef name, mlir::Type type,
                  mlir::DictionaryAttr attrs = nullptr);

/// Whether an input is a sequence, a map, or a tensor of a type that we lack.
bool isForeignInput(const ValueInfoProto &input);

/// Keeps in `module` the metadata, doc strings, opsets and foreign inputs of
/// `model`.
void readAnnotations(const ModelProto &model, mlir::ModuleOp module);

/// The names of the inputs that only `module`'s annotations hold.
std::vector<std::string> getForeignInputs(mlir::ModuleOp module);

/// The way back, but for the opsets. `model` has its nodes and other inputs
/// already.
void writeAnnotations(mlir::ModuleOp module, ModelProto &model);

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_ANNOTATIONS_H
