//===- Passes.td - Float clean-up -----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_TRANSFORMS_PASSES_TD
#define QUANTOPT_DIALECT_NET_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

class Net_Pass<string name> : Pass<name, "::mlir::ModuleOp"> {
  let dependentDialects = ["::quantopt::net::NetDialect"];
}

def CleanupPass : Net_Pass<"net-cleanup"> {
  let summary = "Run all float clean-up, and give each node a unique name";
  let description = [{
    Runs `net-fold-constants`, the three recognizers and `net-fuse`, in nested nets
    too. Each `func.call` first becomes a `net.subgraph`. `--configure` does
    all this itself.
  }];
}

def CutPass : Net_Pass<"net-cut"> {
  let summary = "Cut the network at named tensors";
  let description = [{
    `outputs` take the place of the network's outputs, and `inputs` become its
    first inputs. Nodes and inputs that nothing needs any more are dropped. A
    tensor goes by the name of its node, or of the input or output that it is.
    `--configure` does this itself, for its keys of the same names.
  }];
  let options = [
    ListOption<"inputs", "inputs", "std::string", "The tensors to start from">,
    ListOption<"outputs", "outputs", "std::string", "The tensors to end at">,
  ];
}

def FoldConstantsPass : Net_Pass<"net-fold-constants"> {
  let summary = "Refine shapes, fold constants and drop nodes that do nothing";
  let description = [{
    Shape arithmetic folds as far as the static extents allow. Quantized values
    never fold, and nor does a node that would blow a small constant up,
    unless that makes the weights of a layer.
  }];
}

def RecognizeActivationsPass : Net_Pass<"net-recognize-activations"> {
  let summary = "Replace decomposed activations by one op each";
  let description = [{
    Finds SiLU, Mish, GELU, hard sigmoid and hard swish, with their factors in
    any order, leaky ReLU, PReLU, softplus, and clamps that are spelled with `min` and `max`.
  }];
}

def RecognizeNormalizationsPass : Net_Pass<"net-recognize-normalizations"> {
  let summary = "Replace decomposed means, softmaxes and layer norms by one op each";
  let description = [{
    Finds the forms that PyTorch, TensorFlow and TOSA's converters write, with
    or without centring. A norm over several trailing axes, as an instance norm
    is, becomes a layer norm between reshapes. The guard that PyTorch puts on a
    softmax goes where no row can be masked as a whole.
  }];
}

def RecognizeGathersPass : Net_Pass<"net-recognize-gathers"> {
  let summary = "Replace resizes, paddings and group norms that are spelled with gathers";
  let description = [{
    torch-mlir spells these as gathers from the flattened tensor, with a
    constant index for each element, and arithmetic around them. The pass runs
    such a region on a probe of noise, and replaces it by the op that gives the
    same result.
  }];
}

def FusePass : Net_Pass<"net-fuse"> {
  let summary = "Merge neighbours into convolutions, matmuls and sums";
  let description = [{
    Folds batch norm and arithmetic with per-channel constants into the weights
    and the bias or into a layer norm, zero padding or a crop that it never reads into a convolution, and a clamp into the node
    before it, also across a reshape that keeps the channels. A mean over all spatial axes becomes a global pool.
  }];
}

def AbsorbCastsPass : Net_Pass<"net-absorb-casts"> {
  let summary = "Turn dequantize, op, quantize into one quantized op";
  let description = [{
    This is how a QDQ file becomes the quantized form, so the ONNX importer does
    it itself. Where the types would be illegal, the casts stay.
  }];
}

#endif // QUANTOPT_DIALECT_NET_TRANSFORMS_PASSES_TD
