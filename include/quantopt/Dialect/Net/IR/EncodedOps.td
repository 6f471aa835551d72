//===- EncodedOps.td - What a layer on floats reads rounded ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_ENCODEDOPS_TD
#define QUANTOPT_DIALECT_NET_IR_ENCODEDOPS_TD

include "quantopt/Dialect/Net/IR/EncodingAttr.td"

def Net_DecodeOp : Net_Op<"decode"> {
  let summary = "The f32 weights that stored numbers stand for";
  let description = [{
    Each weight is `(number - zero_point) * scale`, with the parameters of its
    block. All quantized weights have this form, except for the operands of a
    static integer kernel, which have `!quant.uniform` types.

    The first parameter holds the scales. It is a scalar, a vector along the
    encoding's axis, or for blocks a tensor of the result's rank with one entry
    for each block. If the encoding has zero points, they follow, with the same
    shape and the type of the data. The blocks of GGUF's formats hold their own
    scales, and take no parameter.

    ```mlir
    %w = net.decode %data, %scales <int8_narrow, axis 0, f32, none>
        : (tensor<8x64xi8>, tensor<8xf32>) -> tensor<8x64xf32>
    %p = net.decode %bytes, %block_scales <uint4 packed, axis 1 block 32, f32, none>
        : (tensor<8x2x16xui8>, tensor<8x2xf32>) -> tensor<8x64xf32>
    %k = net.decode %blocks <Q4_K> : (tensor<8x2x144xui8>) -> tensor<8x512xf32>
    ```

    Packed data is `[rows, blocks, bytes]`, with the first number of a byte in
    its lowest bits. The zero points of each row are packed in the same way.
  }];
  let arguments = (ins StaticShapeTensorOf<[Net_Plain]>:$data,
                       Variadic<StaticShapeTensorOf<[Net_Plain]>>:$parameters,
                       Net_EncodingAttr:$encoding);
  let results = (outs StaticShapeTensorOf<[F32]>:$result);
  let assemblyFormat =
      "operands $encoding attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    Encoding getFormat() { return getEncoding().getValue(); }
    /// Each of these is null if the encoding has none.
    ::mlir::Value getScales() { return getParameter(0); }
    ::mlir::Value getZeroPoints() { return getParameter(1); }
    ::mlir::Value getParameter(size_t index) {
      return index < getParameters().size() ? getParameters()[index] : nullptr;
    }
    /// Returns the stored tensors, if all operands are constants.
    ::std::optional<EncodedTensor> readConstants();
  }];
}

def Net_RoundDynamicOp : Net_Op<"round_dynamic", [SameOperandsAndResultShape]> {
  let summary = "Rounds floats to bytes whose scale comes from each run";
  let description = [{
    Returns the floats that those bytes stand for. The whole tensor is rounded
    to the uint8 that covers its values and zero. With `block`, each run of that
    many elements along the last axis is rounded to the int8 that covers its
    magnitude. A runtime fuses this op with the layer that reads it and with the
    `net.decode` of that layer's weights, and then multiplies integers.

    ```mlir
    %r = net.round_dynamic %x block 32 : tensor<?x64xf32>
    ```
  }];
  let arguments = (ins RankedTensorOf<[F32]>:$input,
                       OptionalAttr<ConfinedAttr<I64Attr, [IntPositive]>>:$block);
  let results = (outs RankedTensorOf<[F32]>:$result);
  let assemblyFormat = [{
    $input (`block` $block^)? attr-dict `:`
    custom<UnaryTypes>(type($input), type($result))
  }];
  let hasVerifier = 1;
}

def Net_UnpackOp : Net_Op<"unpack"> {
  let summary = "Version 2's form of a packed `net.decode`";
  let description = "Loading a file replaces it, and no pass makes or reads it.";
  let arguments = (ins StaticShapeTensorOf<[UI8]>:$steps,
                       StaticShapeTensorOf<[F32]>:$scales,
                       Optional<StaticShapeTensorOf<[UI8]>>:$zero_points,
                       I64Attr:$bits);
  let results = (outs StaticShapeTensorOf<[F32]>:$result);
  let assemblyFormat =
      "operands `bits` $bits attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    Encoding getFormat();
  }];
}

#endif // QUANTOPT_DIALECT_NET_IR_ENCODEDOPS_TD
