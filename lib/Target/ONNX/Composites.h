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
/// Parses an attribute from `toBytesAttr`. Any other leaves `message` empty.
void fromBytesAttr(mlir::Attribute bytes,
                   google::protobuf::MessageLite &message);

/// Adds the attributes that describe `node` to a composite, except for its
/// version and its captures.
void describeComposite(const NodeProto &node, mlir::OperationState &state);

/// The body of a composite reads four-bit integers as bytes. These functions
/// record and query which constant operands the file must hold in four bits.
void noteFourBitOperands(ShapeRef positions, mlir::OperationState &state);
bool isFourBitOperand(mlir::OpOperand &operand);

/// Rebuilds the node that `op` stands for. `inputs` and `outputs` name the
/// operands and the results.
NodeProto restoreNode(net::CompositeOp op, ArrayRef<std::string> inputs,
                      ArrayRef<std::string> outputs);

/// Returns a serialized model that holds only `op`. Its inputs are the operands
/// that are not constants.
std::string exportAlone(net::CompositeOp op);

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_COMPOSITES_H
