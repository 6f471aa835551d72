//===- LinearOps.td - Ops with weights ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_LINEAROPS_TD
#define QUANTOPT_DIALECT_NET_IR_LINEAROPS_TD

include "quantopt/Dialect/Net/IR/NetBase.td"
include "quantopt/Dialect/Net/IR/NetEnums.td"

class Net_WeightedOp<string mnemonic, dag parameters, string parameterClauses>
    : Net_Node<mnemonic, [Net_FreeScale, Net_ClampableOpInterface,
                          Net_WeightedOpInterface, Net_HasVariants]> {
  let nodeArguments = !con((ins Net_RealTensor:$input, Net_RealTensor:$weights,
                                Optional<Net_RealTensor>:$bias),
                           parameters, (ins OptionalAttr<Net_Bounds>:$clamp));
  let results = (outs Net_Tensor:$result);
  let operandFormat = "$input `,` $weights (`,` $bias^)?";
  let clauses = !strconcat(parameterClauses, Net_ClampClause);

  code typeRules = [{

    | Input | Weights | Bias | Result |
    |---|---|---|---|
    | float | the same | the same | the same |
    | f32 | quantized | f32 | f32 |
    | quantized per tensor | quantized per tensor or output channel | i32 or f32 | f32, quantized, i32 or i64 |

    A quantized bias has zero point 0 and the scale of the sums: the input's
    times the weights'. So has a result that is quantized to i32, which holds
    the sums themselves. A plain integer result holds them too, unclamped.
    Neither goes with an f32 bias.
  }];
}

defvar Net_ConvParameters = (ins Net_Ints:$strides, Net_Ints:$dilations,
    Net_Ints:$pads, DefaultValuedAttr<I64Attr, "1">:$groups);
defvar Net_ConvClauses = [{
  `strides` custom<Ints>($strides) | `dilations` custom<Ints>($dilations) |
  `pads` custom<Ints>($pads) | `groups` $groups |
}];
defvar Net_ConvDeclarations = [{
  /// Extents that `query` does not know are `kDynamic`.
  ::llvm::Expected<ConvGeometry> getGeometry(const ShapeQuery &query);
  ::std::optional<FilterLayout> getFilterLayout();
}];

def Net_ConvOp : Net_WeightedOp<"conv",
    !con(Net_ConvParameters, (ins OptionalAttr<Net_AutoPad>:$auto_pad)),
    Net_ConvClauses # "`auto_pad` $auto_pad |"> {
  let summary = "Convolution over 1 to 3 spatial axes";
  let description = [{
    Weights are `[output channels, input channels / groups, kernel...]`.
    `strides` and `dilations` default to 1. `pads` lists the zeros before each
    axis and then those after each. `auto_pad` instead pads so that the output
    extent is `ceil(input / stride)`.
  }] # typeRules;
  let extraClassDeclaration = Net_ConvDeclarations # [{
    bool slidesWindow() { return true; }
    Window getInputWindow(ShapeRef input);
  }];
}

def Net_ConvTransposeOp : Net_WeightedOp<"conv_transpose",
    !con(Net_ConvParameters, (ins Net_Ints:$output_padding)),
    Net_ConvClauses # "`output_padding` custom<Ints>($output_padding) |"> {
  let summary = "Transposed convolution over 1 to 3 spatial axes";
  let description = [{
    Weights are `[input channels, output channels / groups, kernel...]`, so the
    groups share per-channel scales. `pads` crops the output, and
    `output_padding`, which is less than the stride or the dilation, extends it
    at the end.
  }] # typeRules;
  let extraClassDeclaration = Net_ConvDeclarations # [{
    bool scattersProducts() { return true; }
  }];
}

def Net_MatMulOp : Net_WeightedOp<"matmul", (ins UnitAttr:$transposed),
                                  "`transposed` $transposed |"> {
  let summary = "Matrix product, batched and broadcast as in NumPy";
  let description = [{
    Both operands have rank 2 or more, and neither need be constant. With
    `transposed`, the last two axes of `weights` are swapped first. The bias
    has one value for each column. Only weights of rank 2 have channels.
  }] # typeRules;
  let extraClassDeclaration = [{
    ::std::optional<FilterLayout> getFilterLayout();
    size_t getChannelAxis(size_t rank) { return rank - 1; }
  }];
}

def Net_LayerNormOp : Net_Node<"layer_norm",
                               [Net_FreeScale, Net_AffineTailOpInterface]> {
  let summary = "Normalises along the last axis";
  let description = [{
    Computes `(input - mean) / sqrt(variance + epsilon) * scale + offset`. With
    `rms`, the mean counts as zero. The parameters are the scale and then the
    offset, both optional, with one value for each index of the last axis.
  }];
  let nodeArguments = (ins
    Net_RealTensor:$input, Variadic<Net_FloatTensor>:$parameters,
    DefaultValuedAttr<F32Attr, "1e-5f">:$epsilon, UnitAttr:$rms);
  let results = (outs Net_RealTensor:$result);
  let clauses = "`rms` $rms |";
}

def Net_BatchNormOp : Net_Node<"batch_norm"> {
  let summary = "Normalises each channel by fixed statistics";
  let description = [{
    Computes `(input - mean) / sqrt(variance + epsilon) * scale + offset`. The
    four parameters have one value for each index of axis 1.
  }];
  let nodeArguments = (ins Net_FloatTensor:$input, Net_FloatTensor:$scale,
      Net_FloatTensor:$offset, Net_FloatTensor:$mean, Net_FloatTensor:$variance,
      DefaultValuedAttr<F32Attr, "1e-5f">:$epsilon);
  let results = (outs Net_FloatTensor:$result);
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Returns the factor and the term that the op applies to each channel,
    /// given the values of its four parameters.
    ChannelAffine getAffine(::llvm::ArrayRef<Tensor> parameters);
  }];
}

#endif // QUANTOPT_DIALECT_NET_IR_LINEAROPS_TD
