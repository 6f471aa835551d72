//===- EncodingAttr.td - The format of stored weights ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_ENCODINGATTR_TD
#define QUANTOPT_DIALECT_NET_IR_ENCODINGATTR_TD

include "mlir/IR/AttrTypeBase.td"
include "quantopt/Dialect/Net/IR/NetBase.td"

def Net_EncodingAttr : AttrDef<Net_Dialect, "Encoding"> {
  let mnemonic = "encoding";
  let summary = "How stored numbers stand for weights";
  let description = [{
    It has four fields: the element, the block, the format of the scales and
    the offset.

    ```mlir
    #net.encoding<int8_narrow, axis 0, f32, none>
    #net.encoding<uint4 packed, axis 1 block 32, f32, zero_point>
    ```

    - The element is an integer of 2 to 16 bits. Each takes a byte or two,
      unless the elements are `packed`, which needs `uint2`, `uint4` or `uint8`.
    - The block tells which elements share a scale. With `tensor` all do. With
      `axis A` those with one index along that axis do. With `axis A block N`
      each run of N elements along that axis does, and the last may be short.
      Packed elements need blocks of whole bytes along axis 1.
    - The scales are `f32`, `f16` or `bf16`.
    - The offset is `zero_point` if each block has one. With `none`, the zero
      point is 0 for signed elements, and half the range for unsigned ones.

    One of GGUF's formats stands for all four fields, as in
    `#net.encoding<Q4_K>`. They are `Q4_0`, `Q4_1`, `Q5_0`, `Q5_1`, `Q8_0`,
    `Q2_K` to `Q6_K`, `IQ4_NL` and `IQ4_XS`.
  }];
  let parameters = (ins "::quantopt::Encoding":$value);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

#endif // QUANTOPT_DIALECT_NET_IR_ENCODINGATTR_TD
