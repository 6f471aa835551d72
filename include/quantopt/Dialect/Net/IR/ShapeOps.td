//===- ShapeOps.td - Ops that move elements -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_SHAPEOPS_TD
#define QUANTOPT_DIALECT_NET_IR_SHAPEOPS_TD

include "quantopt/Dialect/Net/IR/NetBase.td"
include "quantopt/Dialect/Net/IR/NetEnums.td"

class Net_MoveOp<string mnemonic, dag parameters,
                 list<Trait> traits = [Net_SharedScale]>
    : Net_Node<mnemonic, traits> {
  let nodeArguments = !con((ins Net_Tensor:$input), parameters);
  let results = (outs Net_Tensor:$result);
}

// This class is for ops whose parameters are all attributes.
class Net_StaticMoveOp<string mnemonic, dag parameters, string format,
                       list<Trait> traits = [Net_SharedScale]>
    : Net_MoveOp<mnemonic, parameters, traits> {
  let operandFormat = "$input " # format;
  let typeFormat = Net_UnaryTypes;
}

def Net_ShapeOp : Net_Node<"shape", [Net_ReadsShapeOnly]> {
  let summary = "The extents of a tensor";
  let nodeArguments = (ins Net_Tensor:$input);
  let results = (outs Net_IndexVector:$result);
  let operandFormat = "$input";
  let typeFormat = Net_UnaryTypes;
}

def Net_ReshapeOp : Net_MoveOp<"reshape",
    (ins Net_IndexVector:$shape, UnitAttr:$allow_zero),
    [Net_SharedScale, Net_Rearranges]> {
  let summary = "The same elements in another shape";
  let description = [{
    One entry of `shape` may be -1, which takes what is left. An entry of 0
    keeps the input's extent, unless `allow_zero`.
  }];
  let clauses = "`allow_zero` $allow_zero |";
}

def Net_FlattenOp : Net_StaticMoveOp<"flatten", (ins Net_Axis:$axis),
    "`axis` $axis", [Net_SharedScale, Net_Equivariant]> {
  let summary = "A matrix whose rows count the axes before `axis`";
}

def Net_SqueezeOp : Net_StaticMoveOp<"squeeze", (ins DenseI64ArrayAttr:$axes),
                                     "`axes` $axes"> {
  let summary = "Drops axes of extent 1";
}

def Net_UnsqueezeOp : Net_StaticMoveOp<"unsqueeze",
    (ins DenseI64ArrayAttr:$axes), "`axes` $axes"> {
  let summary = "Inserts axes of extent 1, at these positions of the result";
}

def Net_TransposeOp : Net_StaticMoveOp<"transpose",
    (ins DenseI64ArrayAttr:$permutation), "$permutation",
    [Net_SharedScale, Net_Rearranges]> {
  let summary = "Result axis `i` is input axis `permutation[i]`";
}

def Net_DepthToSpaceOp : Net_StaticMoveOp<"depth_to_space",
    (ins ConfinedAttr<I64Attr, [IntPositive, IntMaxValue<65536>]>:$block,
         UnitAttr:$channels_first), "`block` $block"> {
  let summary = "Spreads the channels of an NCHW tensor over square blocks";
  let description = [{
    The input's channels count `[block, block, channels]`, or with
    `channels_first` `[channels, block, block]` as in a pixel shuffle.
  }];
  let clauses = "`channels_first` $channels_first |";
}

def Net_ExpandOp : Net_MoveOp<"expand", (ins Net_IndexVector:$shape)> {
  let summary = "Broadcasts against `shape`";
}

def Net_TileOp : Net_MoveOp<"tile", (ins Net_IndexVector:$repeats)> {
  let summary = "Repeats the tensor so many times along each axis";
}

def Net_SliceOp : Net_MoveOp<"slice", (ins Net_IndexVector:$starts,
    Net_IndexVector:$ends, DenseI64ArrayAttr:$axes, Net_Ints:$steps)> {
  let summary = "Takes `starts[i]:ends[i]:steps[i]` along each of `axes`";
  let description = [{
    Negative bounds count from the end, and all are clamped to the axis.
  }];
  let operandFormat = "operands `axes` $axes";
  let clauses = "`steps` custom<Ints>($steps) |";
  let extraClassDeclaration = [{
    /// Describes the elements that the slice takes along one axis of the input.
    struct Range {
      int64_t start, count, step;
    };
    ::llvm::Expected<SmallVector<Range>> getRanges(const ShapeQuery &query);
  }];
}

def Net_GatherOp : Net_MoveOp<"gather",
    (ins RankedTensorOf<[I32, I64]>:$indices, Net_Axis:$axis)> {
  let summary = "Replaces `axis` by the slices at `indices`";
  let description = "Negative indices count from the end.";
  let operandFormat = "operands `axis` $axis";
}

def Net_PadOp : Net_MoveOp<"pad", (ins Net_IndexVector:$pads, Net_PadMode:$mode,
    DefaultValuedAttr<F64Attr, "0.0">:$value),
    [Net_ComputedScaleRule, Net_Equivariant, Net_HasVariants]> {
  let summary = "Extends or crops each axis";
  let description = [{
    `pads` lists the amounts before each axis and then those after each.
    Negative amounts crop. `value` fills the padding in `constant` mode.
  }];
  let operandFormat = "operands $mode";
  let extraClassDeclaration = [{
    /// Returns, for each index along `axis` of the result, the input index that
    /// it reads, or `kFillIndex`.
    Shape getSources(size_t axis, ShapeRef inputShape, ShapeRef pads);
  }];
}

def Net_ConcatOp : Net_Node<"concat",
    [Net_FreeScale, Net_AllOperandsAreData, Net_Equivariant, Net_JoinsScales,
     Net_CopiesOperands]> {
  let summary = "Joins tensors along an axis";
  let nodeArguments = (ins Variadic<Net_Tensor>:$inputs, Net_Axis:$axis);
  let results = (outs Net_Tensor:$result);
  let operandFormat = "$inputs `axis` $axis";
}

#endif // QUANTOPT_DIALECT_NET_IR_SHAPEOPS_TD
