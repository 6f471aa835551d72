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
  }];
}

def CalibratePass : Quantization_Pass<"calibrate"> {
  let summary = "Run samples through the network and record its statistics";
  let description = [{
    Takes the options of `--configure`, most usefully `data`, `threads` and
    `shard`, and configures the module first if it has not been. Each sample
    runs once. The statistics stay in the module, in `net.observe` ops.

    Samples come from `data`, or else from the module's `net.samples`. Without
    either it warns, and uses seeded noise, unless only weights are quantized. Running it again with no options
    does nothing.
  }];
}

def LowerToIntegerPass : Quantization_Pass<"lower-to-integer"> {
  let summary = "Make the accumulators, rescales and tables of a quantized network explicit";
  let description = [{
    Leaves the [integer form](../Integer.md). Its options are the keys
    `rounding`, `leaky_relu_uses_udf` and `strict`. It fails, naming the node,
    unless it can prove that no accumulator overflows. Running it again does
    nothing.
  }];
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

def QuantizePass : Quantization_Pass<"quantize"> {
  let summary = "Rewrite a calibrated network into its quantized form";
  let description = [{
    Chooses ranges, quantizes the constants, and adds a cast wherever two
    neighbours differ in type. The network still takes and returns floats. A
    remark tells what stays in float, and why. Neither `weight_only` nor
    `statistics.load_path` needs `--calibrate`. Running it again does nothing.
  }];
}

#endif // QUANTOPT_QUANTIZATION_PASSES_TD
