//===- CoreOps.td - Constants and casts -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_COREOPS_TD
#define QUANTOPT_DIALECT_NET_IR_COREOPS_TD

include "mlir/IR/BuiltinAttributeInterfaces.td"
include "quantopt/Dialect/Net/IR/NetBase.td"
include "quantopt/Dialect/Net/IR/NetEnums.td"

def Net_ConstantOp : Net_Op<"constant", [ConstantLike, AlwaysSpeculatable]> {
  let summary = "Weights, or another constant tensor";
  let description = [{
    The value is `dense` or, for weights, a `dense_resource` of exactly the
    right size. A quantized constant holds the stored integers:

    ```mlir
    %w = net.constant dense<[1, -2]> : tensor<2xi8> as tensor<2x!quant.uniform<i8:f32, 0.5>>
    ```

    An f32 constant may hold f16 or bf16, so that large weights need no copy.
  }];
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Net_Tensor:$result);
  let hasCustomAssemblyFormat = 1;
  let hasFolder = 1;
  let hasVerifier = 1;
}

class Net_ConversionOp<string mnemonic, Type from, Type to>
    : Net_Op<mnemonic, [SameOperandsAndResultShape]> {
  let arguments = (ins from:$input);
  let results = (outs to:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def Net_QuantizeOp : Net_ConversionOp<"quantize", RankedTensorOf<[F32]>,
                                      Net_QuantizedTensor> {
  let summary = "Rounds floats to a quantized type";
  let description = [{
    Computes `round(x / scale) + zero_point` with ties to even, and saturates.
    Unlike `quant.qcast`, it never folds away against its inverse.
  }];
}

def Net_DequantizeOp : Net_ConversionOp<"dequantize", Net_QuantizedTensor,
                                        RankedTensorOf<[F32]>> {
  let summary = "The floats that a quantized tensor stands for";
  let description = "Computes `(q - zero_point) * scale`.";
}

def Net_RequantizeOp : Net_ConversionOp<"requantize", Net_QuantizedTensor,
                                        Net_QuantizedTensor> {
  let summary = "Changes from one quantized type to another";
  let description = "Equals `net.dequantize` followed by `net.quantize`.";
}

def Net_StorageCastOp : Net_ConversionOp<"storage_cast", Net_Tensor,
                                         Net_Tensor> {
  let summary = "Views a quantized tensor as its stored integers, or back";
  let description = [{
    One side is quantized, and the other has its storage type. No bit changes.
  }];
}

def Net_ObserveOp : Net_Op<"observe", [AllTypesMatch<["input", "result"]>]> {
  let summary = "Carries the calibration statistics of a tensor";
  let description = [{
    Returns its operand. `--calibrate` inserts these ops, so that its result
    survives in a file, and `--quantize` removes them. `statistics` holds the
    bytes that `TensorStatistics` writes, and `range` shows their extremes.

    A person can leave the bytes out, and write a range alone, or add one for
    each channel along an axis. The values then count as spread evenly over
    those ranges, which must be finite. `range` must be the least range that
    holds all channels.

    ```mlir
    %a = net.observe %x range [-1.0, 4.0] : tensor<1x2xf32>
    %b = net.observe %y range [-1.0, 4.0] axis 1 channels [[-1.0, 4.0], [0.0, 0.1]] : tensor<1x2xf32>
    ```

    In that form `statistics` holds the channels' ranges as f32, after as many
    extents of 1 as `axis` says. It is empty if there are none.
  }];
  let arguments = (ins RankedTensorOf<[F32]>:$input, Net_Bounds:$range,
                       ElementsAttr:$statistics);
  let results = (outs RankedTensorOf<[F32]>:$result);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Whether the op holds ranges that a person wrote, rather than the bytes
    /// of `TensorStatistics`.
    bool isWritten() { return getStatistics().getElementType().isF32(); }
    /// These two need `isWritten()`. The axis is unset if no ranges were
    /// written for channels.
    ::std::optional<size_t> getChannelAxis();
    ::llvm::SmallVector<Clamp> getChannelRanges();
  }];
}

def Net_CastOp : Net_Node<"cast"> {
  let summary = "Converts between plain element types";
  let description = [{
    Floats become integers by truncation, and saturate. Integers wrap.
  }];
  let nodeArguments = (ins Net_PlainTensor:$input);
  let results = (outs Net_PlainTensor:$result);
  let operandFormat = "$input";
  let typeFormat = Net_UnaryTypes;
}

def Net_BarrierOp : Net_Node<"barrier", [AllTypesMatch<["input", "result"]>]> {
  let summary = "Keeps a runtime from fusing or reordering the ops around it";
  let description = [{
    Returns its operand. `--spell-for-runtime` puts it where a runtime's
    optimizer would go wrong. A file has a node in its place that changes no
    value, and `kind` chooses one that this optimizer does not see through: the
    maximum of one operand, the maximum with the lowest float, or an average
    pool of one pixel. If the operand is quantized, that node stands between the
    dequantization and the readers.

    ```mlir
    %y = net.barrier "softmax.unfused" %x max : tensor<1x8xf32>
    ```
  }];
  let nodeArguments = (ins Net_RealTensor:$input, Net_BarrierKind:$kind);
  let results = (outs Net_RealTensor:$result);
  let operandFormat = "$input $kind";
  let typeFormat = "type($input)";
}

#endif // QUANTOPT_DIALECT_NET_IR_COREOPS_TD
