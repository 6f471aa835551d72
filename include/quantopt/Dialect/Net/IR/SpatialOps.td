//===- SpatialOps.td - Pools, reductions, resizing ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_SPATIALOPS_TD
#define QUANTOPT_DIALECT_NET_IR_SPATIALOPS_TD

include "quantopt/Dialect/Net/IR/NetBase.td"
include "quantopt/Dialect/Net/IR/NetEnums.td"

class Net_PoolOp<string mnemonic, list<Trait> traits, dag parameters = (ins),
                 string parameterClauses = "">
    : Net_Node<mnemonic, traits # [Net_Equivariant, Net_HasVariants]> {
  let description = [{
    The window attributes are those of `net.conv`. With `ceil_mode` a last,
    partial window counts too, unless it would start in the padding.
  }];
  let nodeArguments = !con((ins Net_Tensor:$input, DenseI64ArrayAttr:$kernel, Net_Ints:$strides, Net_Ints:$dilations,
      Net_Ints:$pads, OptionalAttr<Net_AutoPad>:$auto_pad, UnitAttr:$ceil_mode),
      parameters);
  let results = (outs Net_Tensor:$result);
  let operandFormat = "$input `kernel` $kernel";
  let clauses = [{
    `strides` custom<Ints>($strides) | `dilations` custom<Ints>($dilations) |
    `pads` custom<Ints>($pads) | `auto_pad` $auto_pad | `ceil_mode` $ceil_mode |
  }] # parameterClauses;
  let typeFormat = Net_UnaryTypes;
  let extraClassDeclaration = [{
    ::llvm::Expected<Window> getWindow(const ShapeQuery &query);
  }];
}

def Net_MaxPoolOp : Net_PoolOp<"max_pool", [Net_SharedScale]> {
  let summary = "The maximum of each window";
}

def Net_AvgPoolOp : Net_PoolOp<"avg_pool", [Net_FreeScale, Net_JoinsScales],
    (ins UnitAttr:$count_padding), "`count_padding` $count_padding |"> {
  let summary = "The mean of each window, without padding unless `count_padding`";
}

def Net_GlobalAvgPoolOp : Net_Node<"global_avg_pool",
    [Net_FreeScale, Net_Equivariant, Net_JoinsScales]> {
  let summary = "The mean over all spatial axes, which keep extent 1";
  let nodeArguments = (ins Net_RealTensor:$input);
  let results = (outs Net_RealTensor:$result);
  let operandFormat = "$input";
  let typeFormat = Net_UnaryTypes;
}

def Net_ReduceOp : Net_Node<"reduce", [Net_FreeScale, Net_HasVariants]> {
  let summary = "Reduces along distinct axes, and drops them unless `keep_dims`";
  let nodeArguments = (ins Net_Tensor:$input, Net_ReduceKind:$kind,
                           DenseI64ArrayAttr:$axes, UnitAttr:$keep_dims);
  let results = (outs Net_Tensor:$result);
  let operandFormat = "$input $kind `axes` $axes";
  let clauses = "`keep_dims` $keep_dims |";
  let typeFormat = Net_UnaryTypes;
}

def Net_SoftmaxOp : Net_Node<"softmax",
                             [Net_ComputedScaleRule, Net_HasVariants]> {
  let summary = "Softmax along one axis, or with `log` its logarithm";
  let nodeArguments = (ins Net_RealTensor:$input, Net_Axis:$axis,
                           UnitAttr:$log);
  let results = (outs Net_RealTensor:$result);
  let operandFormat = "$input `axis` $axis";
  let clauses = "`log` $log |";
  let typeFormat = Net_UnaryTypes;
}

def Net_ResizeOp : Net_Node<"resize",
    [Net_ComputedScaleRule, Net_Equivariant, Net_HasVariants]> {
  let summary = "Resamples to another shape, as ONNX's Resize does";
  let description = [{
    `target` has one entry for each axis: the new extent if it holds integers,
    or the factor if it holds floats.
  }];
  let nodeArguments = (ins Net_Tensor:$input, 1DTensorOf<[I64, F32]>:$target,
      Net_ResizeMode:$mode, Net_Coordinates:$coordinates,
      DefaultValuedAttr<Net_NearestMode,
                        "NearestMode::RoundPreferFloor">:$rounding,
      DefaultValuedAttr<F32Attr, "-0.75f">:$cubic_coefficient,
      UnitAttr:$exclude_outside, UnitAttr:$antialias);
  let results = (outs Net_Tensor:$result);
  let operandFormat = "$input `,` $target $mode $coordinates";
  let clauses = [{
    `rounding` $rounding | `exclude_outside` $exclude_outside |
    `antialias` $antialias |
  }];
  let extraClassDeclaration = [{
    /// Returns a table for each axis that changes, innermost first. For
    /// `nearest` a table has width 1. `query` must know the shapes and the
    /// target.
    SmallVector<::std::pair<size_t, BlendTable>> getTables(
        const ShapeQuery &query);
  }];
}

#endif // QUANTOPT_DIALECT_NET_IR_SPATIALOPS_TD
