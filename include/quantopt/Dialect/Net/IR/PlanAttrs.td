//===- PlanAttrs.td - The plan of a quantization -----------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_PLANATTRS_TD
#define QUANTOPT_DIALECT_NET_IR_PLANATTRS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "quantopt/Dialect/Net/IR/NetBase.td"
include "quantopt/Dialect/Net/IR/NetEnums.td"

class Net_PlanAttr<string name, string attrMnemonic>
    : AttrDef<Net_Dialect, name> {
  let mnemonic = attrMnemonic;
  let genVerifyDecl = 1;
}

def Net_PrecisionAttr : Net_PlanAttr<"Precision", "precision"> {
  let summary = "The precision that the planner has chosen for a node";
  let description = [{
    `--choose-precision` gives it to each node that should differ from its
    configuration, as `net.precision`. The kind is `quantized`, `dynamic`,
    `weight_only` or `float`, as for a placement. A field that is left out keeps
    its configured value. With a `block_size`, each block of a row has a scale.
    A `format` is one of GGUF's, such as `"Q4_K"`.

    ```mlir
    #net.precision<weight_only, weight_bits = 16>
    ```
  }];
  let parameters = (ins EnumParameter<Net_PlacementKind>:$kind,
                        DefaultValuedParameter<"unsigned", "0">:$weight_bits,
                        DefaultValuedParameter<"unsigned", "0">:$activation_bits,
                        DefaultValuedParameter<"unsigned", "0">:$block_size,
                        OptionalParameter<"::mlir::StringAttr">:$format);
  let assemblyFormat = [{
    `<` $kind
    (`,` struct($weight_bits, $activation_bits, $block_size, $format)^)? `>`
  }];
}

def Net_PlacementAttr : Net_PlanAttr<"Placement", "placement"> {
  let summary = "How a node will run";
  let description = [{
    `--place-nodes` gives it to each node that does not stay in float, as
    `net.placement`.

    | Kind | The node |
    |---|---|
    | `quantized` | Runs on integers. |
    | `weight_only` | Has quantized weights, and computes in float. |
    | `dynamic` | Has quantized weights, and rounds its floats at run time. |
    | `table` | Is part of the lookup table that `index` numbers. |
    | `residual_add` | Is a float sum that rounds the operand at `index`. |
    | `nested` | Holds nodes that have placements of their own. |

    With `quantized_result`, its readers get integers.

    ```mlir
    #net.placement<table, quantized_result = true, index = 2>
    ```
  }];
  let parameters = (ins EnumParameter<Net_PlacementKind>:$kind,
                        DefaultValuedParameter<"bool", "false">:$quantized_result,
                        DefaultValuedParameter<"unsigned", "0">:$index);
  let assemblyFormat = "`<` $kind (`,` struct($quantized_result, $index)^)? `>`";
}

def Net_ScaleGroupAttr : Net_PlanAttr<"ScaleGroup", "scale_group"> {
  let summary = "Tensors that share a scale";
  let description = [{
    `--choose-scales` lists them in the module's `net.scale_groups`. A group
    names its tensors, and has a quantized type for each scheme in use, under
    `affine` or `symmetric`. It has `given` instead if the model brought its own
    type. If it is `pinned`, sharing lookup tables does not change its scale.

    ```mlir
    #net.scale_group<tensors = ["first", "moved"], affine = [!quant.uniform<u8:f32, 0.5:128>]>
    ```
  }];
  let parameters = (ins "::mlir::ArrayAttr":$tensors,
                        OptionalParameter<"::mlir::ArrayAttr">:$affine,
                        OptionalParameter<"::mlir::ArrayAttr">:$symmetric,
                        OptionalParameter<"::mlir::Type">:$given,
                        DefaultValuedParameter<"bool", "false">:$pinned);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Net_SharedTableAttr : Net_PlanAttr<"SharedTable", "shared_table"> {
  let summary = "A lookup table that several layers use";
  let description = [{
    `--share-tables` gives it to the last node of each such layer, as
    `net.shared_table`.

    ```mlir
    #net.shared_table<input = !quant.uniform<i8:f32, 0.5>,
                      output = !quant.uniform<i8:f32, 0.25>, entries = [-128, ...]>
    ```
  }];
  let parameters = (ins "::mlir::Type":$input, "::mlir::Type":$output,
                        "::mlir::DenseI32ArrayAttr":$entries);
  let assemblyFormat = "`<` struct(params) `>`";
}

#endif // QUANTOPT_DIALECT_NET_IR_PLANATTRS_TD
