//===- CompositeOps.td - Ops that are not ours ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_COMPOSITEOPS_TD
#define QUANTOPT_DIALECT_NET_IR_COMPOSITEOPS_TD

include "quantopt/Dialect/Net/IR/NetBase.td"

def Net_CompositeOp : Net_Op<"composite", [Net_Named, IsolatedFromAbove]> {
  let summary = "An op of ONNX or of a runtime, which is written back as it came";
  let description = [{
    It carries the op's domain, type, opset version and attributes. An attribute
    that is no number, text or list of those holds the bytes of its
    `AttributeProto`.

    A body of `net` ops says what it computes. The interpreter runs the body,
    and the passes do not look inside it. `--legalize-for-target` puts the body
    in the op's place if the op is `weighted`, which means that it holds weights
    to quantize, or if the target lacks its domain.

    ```mlir
    %y = net.composite "act" (%x) is "com.microsoft" "QuickGelu" version 1
        with {alpha = 1.0 : f32} : (tensor<4xf32>) -> tensor<4xf32> {
    ^bb0(%a: tensor<4xf32>):
      %b = net.silu %a : tensor<4xf32>
      net.yield %b : tensor<4xf32>
    }
    ```

    Without a body it is *opaque*, and runs only through an evaluator of the
    host's. Its operands and results may then be unranked, or `none` if nothing
    is known of them.

    `absent_inputs` and `absent_outputs` give the positions of the optional ones
    that are left out. `captures` names the last operands for the graphs among
    the attributes.
  }];
  let arguments = !con((ins Variadic<AnyType>:$inputs, StrAttr:$domain,
                            StrAttr:$op_type, Net_Axis:$version,
                            OptionalAttr<DictionaryAttr>:$parameters,
                            Net_Ints:$absent_inputs, Net_Ints:$absent_outputs,
                            OptionalAttr<StrArrayAttr>:$captures,
                            UnitAttr:$weighted),
                       Net_NameArguments);
  let results = (outs Variadic<AnyType>:$outputs);
  let regions = (region MaxSizedRegion<1>:$body);
  let assemblyFormat = [{
    ($node_name^)? `(` $inputs `)` `is` $domain $op_type `version` $version
    oilist(`with` $parameters | `weighted` $weighted |
           `absent_inputs` custom<Ints>($absent_inputs) |
           `absent_outputs` custom<Ints>($absent_outputs) |
           `captures` $captures | `fused` $fused)
    attr-dict `:` functional-type(operands, results) ($body^)?
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    bool isOpaque() { return getBody().empty(); }
  }];
}

#endif // QUANTOPT_DIALECT_NET_IR_COMPOSITEOPS_TD
