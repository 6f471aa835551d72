//===- NestedOps.td - Nodes that hold nets --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_NESTEDOPS_TD
#define QUANTOPT_DIALECT_NET_IR_NESTEDOPS_TD

include "mlir/Interfaces/ControlFlowInterfaces.td"
include "quantopt/Dialect/Net/IR/NetBase.td"

// Each region is a net of its own, whose last arguments are the op's last
// operands. It sees nothing else of the net around it.
class Net_NestingOp<string mnemonic>
    : Op<Net_Dialect, mnemonic, [
          Net_Named, IsolatedFromAbove, RecursiveMemoryEffects,
          DeclareOpInterfaceMethods<Net_NestingOpInterface>]> {
  dag nodeArguments = (ins);
  string operandFormat = "`(` $inputs `)`";
  string regionFormat = "$body";
  let arguments = !con(nodeArguments, Net_NameArguments);
  let results = (outs Variadic<Net_Tensor>:$outputs);
  let assemblyFormat = "($node_name^)? " # operandFormat # [{
    (`fused` $fused^)? attr-dict `:` functional-type(operands, results)
  }] # regionFormat;
  let hasRegionVerifier = 1;
}

def Net_SubgraphOp : Net_NestingOp<"subgraph"> {
  let summary = "A whole net as one node";
  let description = [{
    The nodes inside go by scoped names, such as `MLA_1/relu` here. Quantized
    values pass in and out without casts. `--configure` turns each `func.call`
    into one of these, so that each call has its own scales.

    ```mlir
    %y = net.subgraph "MLA_1" (%x) : (tensor<4xf32>) -> tensor<4xf32> {
    ^bb0(%a: tensor<4xf32>):
      %b = net.clamp "relu" %a to [0.0, inf] : tensor<4xf32>
      net.yield %b : tensor<4xf32>
    }
    ```
  }];
  let nodeArguments = (ins Variadic<Net_Tensor>:$inputs);
  let regions = (region SizedRegion<1>:$body);
}

def Net_IfOp : Net_NestingOp<"if"> {
  let summary = "Runs one of two nets";
  let nodeArguments = (ins RankedTensorOf<[I1]>:$condition,
                           Variadic<Net_Tensor>:$inputs);
  let regions = (region SizedRegion<1>:$then_net, SizedRegion<1>:$else_net);
  let operandFormat = "$condition `(` $inputs `)`";
  let regionFormat = "$then_net `else` $else_net";
}

def Net_LoopOp : Net_NestingOp<"loop"> {
  let summary = "Runs a net up to `trips` times, while a condition holds";
  let description = [{
    The body takes the scalar number of the trip, the scalar condition, and the
    inputs. It yields the next condition, the next values of the first `carried`
    inputs, and any further values. The results are the last carried values, and
    then the further ones stacked along a new first axis.
  }];
  let nodeArguments = (ins
    RankedTensorOf<[I64]>:$trips, RankedTensorOf<[I1]>:$condition,
    Variadic<Net_Tensor>:$inputs, Net_Axis:$carried);
  let regions = (region SizedRegion<1>:$body);
  let operandFormat = "$trips `,` $condition `(` $inputs `)` `carried` $carried";
}

def Net_YieldOp : Net_Op<"yield", [Terminator, ReturnLike]> {
  let summary = "The results of a nested net";
  let arguments = (ins Variadic<Net_Tensor>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

#endif // QUANTOPT_DIALECT_NET_IR_NESTEDOPS_TD
