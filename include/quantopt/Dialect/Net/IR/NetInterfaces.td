//===- NetInterfaces.td - Facts about ops ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_NETINTERFACES_TD
#define QUANTOPT_DIALECT_NET_IR_NETINTERFACES_TD

include "mlir/IR/OpBase.td"

class Net_OpInterface<string name> : OpInterface<name> {
  let cppNamespace = "::quantopt::net";
}

def Net_NodeOpInterface : Net_OpInterface<"NodeOpInterface"> {
  let description = [{
    A named op whose result shape follows from its operands. One function
    serves the verifier, the importer, clean-up and the interpreter.
  }];
  let methods = [
    InterfaceMethod<[{
        Checks the attributes against what `query` knows of the operands, and
        returns the result shape.
      }], "::llvm::Expected<::quantopt::Shape>", "inferShape",
      (ins "const ::quantopt::net::ShapeQuery &":$query)>,
  ];
  let verify = [{ return ::quantopt::net::verifyShapes($_op); }];
}

def Net_NestingOpInterface : Net_OpInterface<"NestingOpInterface"> {
  let description = "Holds a net in each of its regions.";
  let methods = [
    InterfaceMethod<"The operands that are the last arguments of each net.",
      "::mlir::OperandRange", "getPassedOperands">,
    InterfaceMethod<"Whether the results are simply those of its only net.",
      "bool", "runsBodyOnce">,
  ];
}

def Net_QuantizableOpInterface : Net_OpInterface<"QuantizableOpInterface"> {
  let description = [{
    Describes how an op works on quantized tensors. Whether a back end can run
    it so is for the target to say.
  }];
  let methods = [
    InterfaceMethod<"What the operand at `index` is to quantization.",
      "::quantopt::net::OperandRole", "getOperandRole", (ins "unsigned":$index),
      "", [{ return ::quantopt::net::getDefaultRole($_op, index); }]>,
    InterfaceMethod<"Where the scale of the result comes from.",
      "::quantopt::net::ScaleRule", "getScaleRule", (ins), "", [{
        return $_op.template hasTrait<::quantopt::net::SharedScale>()
                   ? ::quantopt::net::ScaleRule::Shared
                   : ::quantopt::net::ScaleRule::Free;
      }]>,
  ];
  let verify = [{ return ::quantopt::net::verifyElementTypes($_op); }];
}

def Net_WeightedOpInterface : Net_OpInterface<"WeightedOpInterface"> {
  let description = [{
    Sums products of an input and weights, and adds an optional bias to each
    output channel. These are its operands, in this order.
  }];
  let methods = [
    InterfaceMethod<"", "::mlir::TypedValue<::mlir::RankedTensorType>",
                    "getInput">,
    InterfaceMethod<"", "::mlir::TypedValue<::mlir::RankedTensorType>",
                    "getWeights">,
    InterfaceMethod<"Null if there is none.",
                    "::mlir::TypedValue<::mlir::RankedTensorType>", "getBias">,
    InterfaceMethod<"Unset unless the weights form one static bank of filters.",
      "::std::optional<::quantopt::net::FilterLayout>", "getFilterLayout">,
    InterfaceMethod<"The channel axis of an input or result of this rank.",
      "size_t", "getChannelAxis", (ins "size_t":$rank), "", [{ return 1; }]>,
    InterfaceMethod<"Whether each result pixel sums a window of the input.",
      "bool", "slidesWindow", (ins), "", [{ return false; }]>,
    InterfaceMethod<"That window, on an input of this shape; else empty.",
      "::quantopt::Window", "getInputWindow", (ins "::quantopt::ShapeRef":$input),
      "", [{ return {}; }]>,
    InterfaceMethod<"Whether each input pixel adds to a window of the result.",
      "bool", "scattersProducts", (ins), "", [{ return false; }]>,
  ];
}

def Net_AffineTailOpInterface : Net_OpInterface<"AffineTailOpInterface"> {
  let description = [{
    Ends by scaling and shifting each channel, so that it can put factors on its
    result although it takes none from its input.
  }];
  let methods = [
    InterfaceMethod<"The scale and then the offset. It may lack either.",
      "::mlir::MutableOperandRange", "getParametersMutable">,
    InterfaceMethod<"The axis that they run along, in a result of this rank.",
      "size_t", "getChannelAxis", (ins "size_t":$rank), "",
      [{ return rank - 1; }]>,
  ];
}

def Net_VariantOpInterface : Net_OpInterface<"VariantOpInterface"> {
  let description = "Has uses that a target may exclude by name.";
  let methods = [
    InterfaceMethod<"Such as `cubic` for a resize. It may be empty.",
      "::llvm::StringRef", "getVariant">,
  ];
}

def Net_FragileOpInterface : Net_OpInterface<"FragileOpInterface"> {
  let description = "Has an operand whose small errors can spoil the result.";
  let methods = [
    InterfaceMethod<"How the operand at `index` does that, if it does.",
      "::quantopt::net::Fragility", "getFragility", (ins "unsigned":$index)>,
  ];
}

def Net_ClampableOpInterface : Net_OpInterface<"ClampableOpInterface"> {
  let description = "Can clamp its result: a fused ReLU, ReLU6 or clip.";
  let methods = [
    InterfaceMethod<"", "::quantopt::Clamp", "getFusedClamp", (ins), [{
        return ::quantopt::net::toClamp($_op.getClampAttr());
      }]>,
    InterfaceMethod<"", "void", "setFusedClamp",
      (ins "::quantopt::Clamp":$clamp), [{
        $_op.setClampAttr(clamp.isIdentity()
            ? nullptr : ::quantopt::net::toAttr($_op.getContext(), clamp));
      }]>,
  ];
}

def Net_EquivariantOpInterface : Net_OpInterface<"EquivariantOpInterface"> {
  let description = [{
    Commutes with scaling each channel by a positive factor, so that such
    factors can be moved through it.
  }];
  let methods = [
    InterfaceMethod<[{
        The operands whose channels, along `axis`, the result's channels scale
        with. Empty if the op does not commute along that axis.
      }], "::llvm::SmallVector<::quantopt::net::ChannelLink, 2>",
      "getChannelLinks", (ins "size_t":$axis)>,
  ];
}

def Net_UnaryOpInterface : Net_OpInterface<"UnaryOpInterface"> {
  let description = "Applies one function to each element of its operand.";
  let methods = [
    InterfaceMethod<"", "::quantopt::net::ScalarFunction", "getScalarFunction">,
  ];
}

def Net_BinaryOpInterface : Net_OpInterface<"BinaryOpInterface"> {
  let description = "Combines the elements of two broadcast operands.";
  let methods = [
    InterfaceMethod<"", "::quantopt::BinaryKind", "getBinaryKind">,
  ];
}

#endif // QUANTOPT_DIALECT_NET_IR_NETINTERFACES_TD
