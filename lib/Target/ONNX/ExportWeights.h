//===- ExportWeights.h - Quantized weights on float tensors ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_ONNX_EXPORTWEIGHTS_H
#define QUANTOPT_LIB_TARGET_ONNX_EXPORTWEIGHTS_H

#include "GraphWriter.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"

namespace quantopt::onnx {

/// Returns `operand` if it holds the decoded weights of a layer, and they are
/// not packed; otherwise null.
mlir::Value findStoredWeights(mlir::OpOperand &operand);

/// Whether `op` reads a `net.round_dynamic`, and has weights that ONNX
/// Runtime's kernels take.
bool isDynamicLayer(mlir::Operation *op);

/// Whether a cast and a product can stand for a DequantizeLinear of `weights`.
bool canExpand(mlir::Value weights);

/// Writes them. `stored` names the integers.
std::string writeExpanded(GraphWriter &writer, StringRef name,
                          mlir::Value weights, const std::string &stored);

/// The three results of a DynamicQuantizeLinear.
struct DynamicInput {
  std::string bytes, scale, zeroPoint;
};

DynamicInput writeDynamicInput(GraphWriter &writer, StringRef name,
                               const std::string &input);

/// `inputs` name the operands, with the weights as they are stored.
std::string writeDynamicMatMul(GraphWriter &writer, net::MatMulOp op,
                               StringRef name, const DynamicInput &input,
                               ArrayRef<std::string> inputs);

/// Turns the eight `inputs` of an LSTM, with the weights as they are stored,
/// into those of ONNX Runtime's DynamicQuantizeLSTM.
void toDynamicLstmInputs(GraphWriter &writer, net::RecurrentOp op,
                         StringRef name, SmallVector<std::string> &inputs);

/// The packed blocks that `op` multiplies by or picks rows of; null if none.
net::DecodeOp findBlocks(mlir::Operation *op);

/// Writes such an `op` as ONNX Runtime's MatMulNBits or GatherBlockQuantized.
/// `packed` names the operands of the blocks, and `inputs` its others.
std::string writeWithBlocks(GraphWriter &writer, mlir::Operation *op,
                            StringRef name, ArrayRef<std::string> inputs,
                            ArrayRef<std::string> packed);

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_EXPORTWEIGHTS_H
