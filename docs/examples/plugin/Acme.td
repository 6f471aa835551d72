include "mlir/Interfaces/SideEffectInterfaces.td"
include "quantopt/Dialect/Net/IR/NetInterfaces.td"
include "quantopt/Quantization/IntegerLowering.td"

def Acme_Dialect : Dialect {
  let name = "acme";
  let cppNamespace = "::acme";
}

def Acme_MirrorOp : Op<Acme_Dialect, "mirror", [Pure,
    DeclareOpInterfaceMethods<Net_QuantizableOpInterface, ["getScaleRule"]>]> {
  let summary = "Reverses the last axis";
  let arguments = (ins AnyNon0RankedTensor:$input);
  let results = (outs AnyNon0RankedTensor:$result);
  let assemblyFormat = "$input attr-dict `:` functional-type(operands, results)";
}

def Acme_SquareOp : Op<Acme_Dialect, "square", [Pure,
    Net_QuantizableOpInterface,
    DeclareOpInterfaceMethods<IntegerLoweringOpInterface>]> {
  let summary = "Multiplies each element by itself";
  let arguments = (ins AnyRankedTensor:$input);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$input attr-dict `:` functional-type(operands, results)";
}
