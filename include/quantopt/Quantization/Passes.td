//===- Passes.td - The quantization passes --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_QUANTIZATION_PASSES_TD
#define QUANTOPT_QUANTIZATION_PASSES_TD

include "mlir/Pass/PassBase.td"

class Quantization_Pass<string name> : Pass<name, "::mlir::ModuleOp"> {
  let dependentDialects = ["::quantopt::net::NetDialect"];
}

def ConfigurePass : Quantization_Pass<"configure"> {
  let summary = "Clean up a float network and decide how each node is quantized";
  let description = [{
    Its options are the keys of the [configuration](../Configuration.md). It
    records the result in the module's `net.config`, what a node overrides in
    that node's, and why a node stays in float in its `net.float_reason`.

    Running it again changes only the keys that it is given. A calibrated module
    keeps its statistics, unless those keys change the samples or input shapes.

    With `float_node_list=dense`, this

    ```mlir
    %0 = net.matmul "dense" %x, %w : ...
    %1 = net.clamp "relu" %0 to [0.0, inf] : ...
    ```

    becomes

    ```mlir
    %0 = net.matmul "dense" %x, %w clamp [0.0, inf] fused ["relu"]
        {net.config = {float = true}, net.float_reason = "the configuration says so"} : ...
    ```
  }];
}

def LegalizeForTargetPass : Quantization_Pass<"legalize-for-target"> {
  let summary = "Respell the nodes that the target needs in another form";
  let description = [{
    It is part of `--configure`, so it does nothing after that. Alone, it takes
    the keys `target` and `weight_only`. It first opens each `net.composite` that
    holds weights, or whose domain the target lacks, and cleans up after that.
    Then it has four patterns:

    - For a target without ONNX Runtime's domain, weights that came packed in
      blocks become floats, which the target's own scheme can round.
    - For a target without floats, a batch norm becomes a depthwise convolution,
      or a product and a sum.
    - For a target that fuses no clamps, each becomes a node of its own.
    - For other targets, attention over 512 tokens or more divides each row of
      probabilities by its peak, so that they do not all round to zero.

    With `target=tosa`, this

    ```mlir
    %0 = net.batch_norm "norm" %x, %scale, %offset, %mean, %variance : ...
    ```

    becomes

    ```mlir
    %0 = net.conv "norm" %x, %factors, %terms groups 2 : ...
    ```
  }];
}

def CalibratePass : Quantization_Pass<"calibrate"> {
  let summary = "Run samples through the network and record its statistics";
  let description = [{
    Takes the options of `--configure`, most usefully `data`, `threads` and
    `shard`, and configures the module first if it has not been. Each sample
    runs once. The statistics stay in the module, in `net.observe` ops.

    Samples come from `data`, or else from the module's `net.samples`. Without
    either it warns, and uses seeded noise, unless only weights are quantized.
    Running it again with no options does nothing.

    This

    ```mlir
    %0 = net.exp "exp" %x : tensor<2xf32>
    ```

    becomes

    ```mlir
    %0 = net.observe %x range [-1.0, 0.0] {statistics = ...} : tensor<2xf32>
    %1 = net.exp "exp" %0 : tensor<2xf32>
    %2 = net.observe %1 range [0.36787945, 1.0] {statistics = ...} : tensor<2xf32>
    ```
  }];
}

def ChoosePrecisionPass : Quantization_Pass<"choose-precision"> {
  let summary = "Choose each layer's precision, for accuracy, speed and size";
  let description = [{
    This is the [planner](../Accuracy.md#the-planner). It quantizes and judges
    copies of the network, and keeps the plan that best serves the repair, the
    goals and `wide_share` together. By default that is the fastest plan that is
    good. It leaves alone each node that has an override or a precision already.
    `--repair-layers`, `--widen-layers` and `--choose-regions` run it too.

    Where the casts around a layer take longer than its integers save, this

    ```mlir
    %1 = net.matmul "dense" %0, %w : ...
    ```

    becomes

    ```mlir
    %1 = net.matmul "dense" %0, %w {net.precision = #net.precision<weight_only>} : ...
    ```
  }];
}

def TryHighEffortPass : Quantization_Pass<"try-high-effort"> {
  let summary = "Choose the range method and the rounding by trying them";
  let description = [{
    With [`effort=high`](../Accuracy.md#high-effort), it quantizes copies in
    several ways, and records the way whose outputs are closest to float. It
    needs the samples. With `effort=fast` it does nothing.

    Where min-max ranges and fitted weights win, this

    ```mlir
    module attributes {net.config = {effort = "high"}}
    ```

    becomes

    ```mlir
    module attributes {net.config = {effort = "high", mode = "Max"}, net.fit_weights}
    ```
  }];
}

def StretchAttentionPass : Quantization_Pass<"stretch-attention"> {
  let summary = "Keep the probabilities of long attention from rounding to zero";
  let description = [{
    Where calibration saw rows of 512 tokens or more on average, each row of
    probabilities gets a peak of 1, and the product is divided by the row's sum.
    `--legalize-for-target` has done that for static lengths. It does nothing
    where the product stays in float, as it does for ONNX Runtime, or where the
    target lacks floats for it.

    This

    ```mlir
    %p = net.softmax %scores axis 1 : tensor<?x?xf32>
    %y = net.matmul "y" %p, %v : ...
    ```

    becomes

    ```mlir
    %peaks = net.reduce "y.peaks" max %p ...
    %stretched = net.div "y.stretched" %p, %peaks : ...
    %y = net.matmul "y" %stretched, %v : ...
    %sums = net.reduce "y.sums" sum %stretched ...
    %normalized = net.div "y.normalized" %y, %sums : ...
    ```
  }];
}

def PlaceNodesPass : Quantization_Pass<"place-nodes"> {
  let summary = "Decide which nodes run on integers";
  let description = [{
    An op with weights is quantized if the target can run it. Any other op is
    quantized only between quantized neighbours, unless the target has no floats.
    With `strict`, a node that the target cannot run is an error.

    This

    ```mlir
    %1 = net.matmul "dense" %0, %w : ...
    %2 = net.tanh "tanh" %1 : ...
    ```

    becomes

    ```mlir
    %1 = net.matmul "dense" %0, %w {net.placement = #net.placement<quantized>} : ...
    %2 = net.tanh "tanh" %1
        {net.float_reason = "target 'onnxruntime' has no integer kernel for Tanh"} : ...
    ```
  }];
}

def TrimFlatTailsPass : Quantization_Pass<"trim-flat-tails"> {
  let summary = "Clip statistics where every reader of a tensor is flat";
  let description = [{
    No steps are then spent on values that the readers treat alike. A tensor with
    any reader that is no elementwise function keeps its range, and so does an
    input. `refine.flat_tails=false` turns it off.

    This

    ```mlir
    %2 = net.observe %1 range [-32.0, 32.0] : ...
    %3 = net.hard_swish %2 : ...
    ```

    becomes

    ```mlir
    %2 = net.observe %1 range [-3.25, 32.0] {statistics = ...} : ...
    %3 = net.hard_swish %2 : ...
    ```
  }];
}

def EqualizeChannelsPass : Quantization_Pass<"equalize-channels"> {
  let summary = "Even out the ranges of channels through the weights around them";
  let description = [{
    Multiplies narrow channels by a factor in the weights that write them, and
    divides by it in those that read them, where that
    [pays](../Numerics.md#across-layers). Where a factor cannot pass a float op,
    it adds a multiplication that is marked `net.adapter`. The statistics follow.
    `cross_layer=false` turns it off.

    This

    ```mlir
    %w = net.constant dense<[[1.0, 0.0], [0.0, 0.0625]]>
    %1 = net.matmul "first" %0, %w : ...
    %2 = net.observe %1 range [-1.0, 1.0] axis 1 channels [[-1.0, 1.0], [-0.0625, 0.0625]] : ...
    %v = net.constant dense<[[1.0, 1.0], [16.0, -16.0]]>
    %3 = net.matmul "second" %2, %v : ...
    ```

    becomes

    ```mlir
    %w = net.constant dense<[[0.25, 0.0], [0.0, 0.25]]>
    %1 = net.matmul "first" %0, %w : ...
    %2 = net.observe %1 range [-0.25, 0.25] {statistics = ...} : ...
    %v = net.constant dense<[[4.0, 4.0], [4.0, -4.0]]>
    %3 = net.matmul "second" %2, %v : ...
    ```
  }];
}

def ChooseScalesPass : Quantization_Pass<"choose-scales"> {
  let summary = "Group the activations that share a scale, and choose each scale";
  let description = [{
    The result of an op that only moves elements is in the group of its operand.
    The operands of a sum or a concatenation join its result's group if that costs
    under 0.5 dB. Each group gets a type for each scheme that a node uses it in.
    The ranges of attention masks end where the softmax gives zero anyway.

    With `mode=Max`, the module of this

    ```mlir
    %0 = net.observe %x range [0.0, 255.0] : ...
    %1 = net.matmul "first" %0, %w : ...
    %2 = net.observe %1 range [-64.0, 63.5] : ...
    %3 = net.transpose "moved" %2 [1, 0] : ...
    %4 = net.matmul "second" %3, %w : ...
    ```

    becomes

    ```mlir
    module attributes {net.scale_groups = [
      #net.scale_group<tensors = ["x"], affine = [!quant.uniform<u8:f32, 1.0>]>,
      #net.scale_group<tensors = ["first", "moved"], affine = [!quant.uniform<u8:f32, 0.5:128>]>
    ]}
    ```
  }];
}

def ShareTablesPass : Quantization_Pass<"share-tables"> {
  let summary = "Let layers share lookup tables, to fit a budget";
  let description = [{
    With `max_tables` or `table_tolerance`, on a target with tables, it
    [clusters](../Integer.md) the tables, and moves the scales around them to those
    of the shared ones. Otherwise it does nothing.

    With `max_tables=1`, each layer like this

    ```mlir
    %1 = net.tanh "a" %0 {net.placement = #net.placement<table, quantized_result = true>} : ...
    ```

    becomes

    ```mlir
    %1 = net.tanh "a" %0 {net.placement = ..., net.shared_table = #net.shared_table<
        input = !quant.uniform<i8:f32, ...>, output = !quant.uniform<i8:f32, ...>, entries = [...]>} : ...
    ```
  }];
}

def FitWeightsPass : Quantization_Pass<"fit-weights"> {
  let summary = "Round the weights of each layer that the plan quantizes";
  let description = [{
    Chooses the scales of the weights, and rounds them. With `net.fit_weights`,
    it rounds each layer against its inputs on samples. The module does not
    change: the weights stay in the state for `--rewrite-quantized`. So if you
    name this pass alone, it runs the rest of `--quantize` too.
  }];
}

def RewriteQuantizedPass : Quantization_Pass<"rewrite-quantized"> {
  let summary = "Give each node the quantized types of its plan";
  let description = [{
    Quantizes the constants, adds a cast wherever two neighbours differ in type,
    and removes the statistics and the plan. The network still takes and returns
    floats. If you name this pass alone, it runs `--check-quantized` too, since
    the module no longer holds the float network afterwards.

    This

    ```mlir
    %0 = net.observe %x range [0.0, 255.0] : tensor<1x2xf32>
    %w = net.constant dense<[[127.0, 0.0], [-64.0, 63.5]]> : tensor<2x2xf32>
    %1 = net.matmul "dense" %0, %w {net.placement = #net.placement<quantized>} : ...
    ```

    becomes

    ```mlir
    %0 = net.quantize %x : tensor<1x2xf32> -> tensor<1x2x!quant.uniform<u8:f32, 1.0>>
    %w = net.constant dense<[[127, 0], [-64, 127]]> : tensor<2x2xi8> as tensor<2x2x!weights>
    %1 = net.matmul "dense" %0, %w : ... -> tensor<1x2xf32>
    ```
  }];
}

def CheckQuantizedPass : Quantization_Pass<"check-quantized"> {
  let summary = "Compare the quantized network with the float one";
  let description = [{
    Runs [the check](../Check.md), and tells what stays in float and
    why. It is the last pass of `--quantize`. It does nothing on a module that
    another command has quantized, since that has checked it. The module does
    not change.

    ```
    remark: the result is good: output 'y' has 39.1 dB on 64 samples
    ```
  }];
}

def PrintCostsPass : Quantization_Pass<"print-costs"> {
  let summary = "Print the time that each op is expected to take";
  let description = [{
    For a quantized module, it prints the [work](../Targets.md#costs) of each op
    and its time at the target's prices. Right after `--quantize` it adds the
    total in float, and takes dynamic extents from a sample. The module does not
    change.

    ```
    x (quantize): 1.2 us for node=1 quantize=512
    dense (matmul): 9.1 us for node=1 integer_matmul=262144 ...
    total: 10.3 us for node=2 ...
    total in float: 24.0 us for node=1 float_matmul=262144 ...
    ```
  }];
  let options = [
    Option<"output", "output", "std::string", [{"-"}],
           "The file to write, in place of the standard output">,
  ];
}

def PrintQuantizationPlanPass : Quantization_Pass<"print-quantization-plan"> {
  let summary = "Print how each node will be quantized, and why";
  let description = [{
    On a calibrated module it finishes the plan on a copy, so it prints what
    `--quantize` would do from there. A range is that of the statistics, once they
    are trimmed and equalized. A tensor that no node rounds has no group. The module
    does not change.

    ```
    first (matmul) runs on integers: it sums products
      range: [-64, 63.5]
      group: first
      parameters: uint8 with scale 0.5 and zero point 128
      weights: int8_narrow with a scale for each channel
    tanh (tanh) runs in float: target 'onnxruntime' has no integer kernel for Tanh
      range: [-1, 1]
    ```

    Before `--calibrate` it prints only the placements. After `--quantize` it
    prints what the types tell.
  }];
  let options = [
    Option<"output", "output", "std::string", [{"-"}],
           "The file to write, in place of the standard output">,
  ];
}

def QuantReportPass : Quantization_Pass<"quant-report"> {
  let summary = "Write a page that shows where the error is";
  let description = [{
    Runs the float and the quantized network side by side, and writes the
    [report](../Accuracy.md#the-report). It goes right after `--quantize`. On a
    calibrated module it quantizes a copy. The module does not change.
  }];
  let options = [
    Option<"output", "output", "std::string", [{"report.html"}],
           "The page, which gets a .json file beside it, or a .json file alone">,
    Option<"data", "data", "std::string", "",
           "The samples to measure on, in place of those for calibration">,
    Option<"maxSamples", "max-samples", "unsigned", "32",
           "The most samples to run">,
  ];
}

def SpellForRuntimePass : Quantization_Pass<"spell-for-runtime"> {
  let summary = "Rewrite a network in the way that its target's runtimes need";
  let description = [{
    Inlines the nested nets, and applies the rewrite patterns of each of the
    target's [`runtimes`](../Targets.md#runtimes). It runs by itself before an
    ONNX file is written, so you need it only to see what that file will hold.
    Running it again does nothing. Its result may hold ops of the runtime that
    the interpreter lacks, so check and run the model before this pass.

    For ONNX Runtime, whose integer softmax overflows on one element, this

    ```mlir
    %0 = net.softmax "scores" %x axis 1 : tensor<4x1x!a> -> tensor<4x1x!b>
    ```

    becomes

    ```mlir
    %0 = net.barrier "scores.unfused" %x max : tensor<4x1x!a>
    %1 = net.softmax "scores" %0 axis 1 : tensor<4x1x!a> -> tensor<4x1x!b>
    ```
  }];
  let options = [
    Option<"defaultTarget", "default-target", "std::string", [{"onnxruntime"}],
           "The target of a module that records none">,
  ];
}

def LowerToIntegerPass : Quantization_Pass<"lower-to-integer"> {
  let summary = "Make the accumulators, rescales and tables of a quantized network explicit";
  let description = [{
    Leaves the [integer form](../Integer.md). Its options are the keys
    `rounding`, `leaky_relu_uses_udf`, `strict`, `keep_signature` and `entry`.
    Without `entry`, it lowers each network of the module that has been
    quantized. It fails, naming the node,
    unless it can prove that no accumulator overflows. Running it again does
    nothing. An op of another dialect takes part through
    `IntegerLoweringOpInterface`.

    This

    ```mlir
    %0 = net.matmul "dense" %x, %w : (tensor<1x2x!a>, tensor<2x2x!a>) -> tensor<1x2x!b>
    ```

    becomes

    ```mlir
    %0 = net.matmul "dense" %x, %w : (tensor<1x2x!a>, tensor<2x2x!a>) -> tensor<1x2xi32>
    %1 = net.rescale %0 multipliers [1431655765] shifts [32] : tensor<1x2xi32> -> tensor<1x2x!b>
    ```
  }];
}

#endif // QUANTOPT_QUANTIZATION_PASSES_TD
