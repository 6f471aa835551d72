//===- IndexOps.td - Ops that compare, search and index ----*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_INDEXOPS_TD
#define QUANTOPT_DIALECT_NET_IR_INDEXOPS_TD

include "quantopt/Dialect/Net/IR/NetBase.td"
include "quantopt/Dialect/Net/IR/NetEnums.td"

def Net_Indices : RankedTensorOf<[I32, I64]>;
def Net_BoolTensor : RankedTensorOf<[I1]>;

def Net_CompareOp : Net_Node<"compare",
    [AllElementTypesMatch<["lhs", "rhs"]>]> {
  let summary = "Compares two broadcast tensors";
  let description = [{
    On i1, `net.min` is and, `net.max` is or, and `ne` is exclusive or.
  }];
  let nodeArguments = (ins
    Net_PlainTensor:$lhs, Net_PlainTensor:$rhs, Net_Predicate:$predicate);
  let results = (outs Net_BoolTensor:$result);
  let operandFormat = "$lhs $predicate $rhs";
}

def Net_SelectOp : Net_Node<"select", [
    DeclareOpInterfaceMethods<Net_QuantizableOpInterface, ["getOperandRole"]>,
    Net_JoinsScales, Net_CopiesOperands]> {
  let summary = "Computes `condition ? chosen : otherwise`, with broadcasting";
  let nodeArguments = (ins Net_BoolTensor:$condition, Net_Tensor:$chosen,
                           Net_Tensor:$otherwise);
  let results = (outs Net_Tensor:$result);
}

def Net_RangeOp : Net_Node<"range",
    [Net_Counts, AllElementTypesMatch<["start", "limit", "step", "result"]>]> {
  let summary = "Counts from `start` to before `limit`";
  let nodeArguments = (ins Net_PlainTensor:$start, Net_PlainTensor:$limit,
                           Net_PlainTensor:$step);
  let results = (outs Net_PlainTensor:$result);
}

def Net_CumSumOp : Net_Node<"cum_sum",
    [Net_Counts, AllElementTypesMatch<["input", "result"]>]> {
  let summary = "Running sums, without each element itself if `exclusive`";
  let nodeArguments = (ins Net_PlainTensor:$input, Net_Axis:$axis,
                           UnitAttr:$exclusive, UnitAttr:$reverse);
  let results = (outs Net_PlainTensor:$result);
  let operandFormat = "$input `axis` $axis";
  let clauses = "`exclusive` $exclusive | `reverse` $reverse |";
  let typeFormat = Net_UnaryTypes;
}

def Net_ArgMaxOp : Net_Node<"arg_max"> {
  let summary = "The index of the largest or `smallest` element along an axis";
  let description = "Of equals it takes the first, or the `last`. The axis stays.";
  let nodeArguments = (ins Net_PlainTensor:$input, Net_Axis:$axis,
                           UnitAttr:$smallest, UnitAttr:$last);
  let results = (outs RankedTensorOf<[I64]>:$result);
  let operandFormat = "$input `axis` $axis";
  let clauses = "`smallest` $smallest | `last` $last |";
  let typeFormat = Net_UnaryTypes;
}

def Net_TopKOp : Net_Node<"top_k"> {
  let summary = "The indices of the `count` largest or `smallest` elements, in order";
  let nodeArguments = (ins Net_PlainTensor:$input, Net_IndexVector:$count,
                           Net_Axis:$axis, UnitAttr:$smallest);
  let results = (outs RankedTensorOf<[I64]>:$result);
  let operandFormat = "operands `axis` $axis";
  let clauses = "`smallest` $smallest |";
}

def Net_NonZeroOp : Net_Node<"non_zero", [Net_Counts]> {
  let summary = "The indices of the elements that are not zero, as `[rank, count]`";
  let nodeArguments = (ins Net_PlainTensor:$input);
  let results = (outs RankedTensorOf<[I64]>:$result);
  let operandFormat = "$input";
  let typeFormat = Net_UnaryTypes;
}

def Net_NonMaxSuppressionOp : Net_Node<"non_max_suppression"> {
  let summary = "Picks boxes that do not overlap better ones, as ONNX's op does";
  let description = [{
    `boxes` is `[batch, boxes, 4]`: two corners, or if `centered` the centre and
    the extents. `scores` is `[batch, classes, boxes]`. Each row of the result
    is a batch, a class and a box.
  }];
  let nodeArguments = (ins
    RankedTensorOf<[F32]>:$boxes, RankedTensorOf<[F32]>:$scores,
    RankedTensorOf<[I64]>:$max_count, RankedTensorOf<[F32]>:$max_overlap,
    RankedTensorOf<[F32]>:$min_score, UnitAttr:$centered);
  let results = (outs RankedTensorOf<[I64]>:$result);
  let clauses = "`centered` $centered |";
}

class Net_IndexingOp<string mnemonic, dag parameters, list<string> data>
    : Net_Node<mnemonic, [AllElementTypesMatch<data>]> {
  let nodeArguments = !con((ins Net_PlainTensor:$input, Net_Indices:$indices),
                           parameters);
  let results = (outs Net_PlainTensor:$result);
}

def Net_GatherElementsOp : Net_IndexingOp<"gather_elements",
    (ins Net_Axis:$axis), ["input", "result"]> {
  let summary = "Reads one element for each index, which replaces its own `axis`";
  let operandFormat = "operands `axis` $axis";
}

def Net_GatherNDOp : Net_IndexingOp<"gather_nd",
    (ins DefaultValuedAttr<Net_Axis, "0">:$batch_axes), ["input", "result"]> {
  let summary = "Reads one slice for each tuple along the last axis of `indices`";
  let clauses = "`batch_axes` $batch_axes |";
}

def Net_ScatterElementsOp : Net_IndexingOp<"scatter_elements",
    (ins Net_PlainTensor:$updates, Net_Axis:$axis,
         OptionalAttr<Net_ReduceKind>:$reduction),
    ["input", "updates", "result"]> {
  let summary = "Writes or reduces `updates` where `net.gather_elements` would read";
  let operandFormat = "operands `axis` $axis";
  let clauses = "`reduction` $reduction |";
}

def Net_ScatterNDOp : Net_IndexingOp<"scatter_nd",
    (ins Net_PlainTensor:$updates, OptionalAttr<Net_ReduceKind>:$reduction),
    ["input", "updates", "result"]> {
  let summary = "Writes or reduces `updates` where `net.gather_nd` would read";
  let clauses = "`reduction` $reduction |";
}

def Net_GridSampleOp : Net_Node<"grid_sample",
    [Net_Fragile, AllElementTypesMatch<["input", "result"]>]> {
  let summary = "Interpolates at the points of a grid, as ONNX's op does";
  let description = [{
    `grid` is `[batch, extents..., coordinates]`, with the last axis's
    coordinate first, from -1 to 1. `padding` cannot be `wrap`.
  }];
  let nodeArguments = (ins
    Net_FloatTensor:$input, Net_FloatTensor:$grid, Net_ResizeMode:$mode,
    Net_PadMode:$padding, UnitAttr:$align_corners);
  let results = (outs Net_FloatTensor:$result);
  let operandFormat = "$input `,` $grid $mode $padding";
  let clauses = "`align_corners` $align_corners |";
}

#endif // QUANTOPT_DIALECT_NET_IR_INDEXOPS_TD
