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

/// Returns the extents that `type` declares, with `kDynamic` for symbols.
Shape readExtents(const TypeProto &type);

/// Returns a ranked or unranked tensor type, or `none` if `type` is no tensor
/// of a supported element type.
Expected<mlir::Type> readType(const TypeProto &type,
                              mlir::MLIRContext *context);

/// Returns the attributes for the argument or result that `port` becomes.
mlir::DictionaryAttr readPort(const ValueInfoProto &port, mlir::Type type);

/// Fills in `port` from the attributes that `readPort` made, which may be null.
void describePort(ValueInfoProto &port, StringRef name, mlir::Type type,
                  mlir::DictionaryAttr attrs = nullptr);

/// Whether an input is a sequence, a map, or a tensor of a type that we lack.
bool isForeignInput(const ValueInfoProto &input);

/// Keeps in `module` the metadata, doc strings, opsets and foreign inputs of
/// `model`.
void readAnnotations(const ModelProto &model, mlir::ModuleOp module);

/// Returns the names of the foreign inputs, which are no arguments of the
/// network.
std::vector<std::string> getForeignInputs(mlir::ModuleOp module);

/// Restores all that `readAnnotations` kept, except the opsets. `model` must
/// have its nodes and its other inputs already.
void writeAnnotations(mlir::ModuleOp module, ModelProto &model);

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_ANNOTATIONS_H
