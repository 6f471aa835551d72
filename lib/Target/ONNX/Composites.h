//===- Composites.h - Nodes that are written back as they came --*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_ONNX_COMPOSITES_H
#define QUANTOPT_LIB_TARGET_ONNX_COMPOSITES_H

#include "Tensors.h"
#include "quantopt/Dialect/Net/IR/CompositeOps.h"

namespace quantopt::onnx {

inline constexpr llvm::StringLiteral kMicrosoft = "com.microsoft";
/// ONNX Runtime has put this op of its own into ONNX's domain.
inline constexpr llvm::StringLiteral kMisplacedOp =
    "SimplifiedLayerNormalization";
/// The `accuracy_level` at which a MatMulNBits rounds its input to int8.
inline constexpr int64_t kInt8Level = 4;
/// The domain of the composite that stands for an input that is no tensor of
/// numbers.
inline constexpr llvm::StringLiteral kInputDomain = "quant_opt";

mlir::Attribute toBytesAttr(const google::protobuf::MessageLite &message,
                            mlir::MLIRContext *context);
/// Leaves `message` empty unless `bytes` are such an attribute.
void fromBytesAttr(mlir::Attribute bytes,
                   google::protobuf::MessageLite &message);

/// Sets all that a composite carries of `node`, but for its version and
/// captures.
void describeComposite(const NodeProto &node, mlir::OperationState &state);

/// The body of a composite reads four-bit integers as bytes. These keep and
/// tell which of its constant operands the file must hold in four bits.
void noteFourBitOperands(ShapeRef positions, mlir::OperationState &state);
bool isFourBitOperand(mlir::OpOperand &operand);

/// The way back. `inputs` and `outputs` name the operands and the results.
NodeProto restoreNode(net::CompositeOp op, ArrayRef<std::string> inputs,
                      ArrayRef<std::string> outputs);

/// A model of `op` alone, whose inputs are the operands that are no constants.
std::string exportAlone(net::CompositeOp op);

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_COMPOSITES_H
