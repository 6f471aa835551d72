//===- IntegerLowering.td - An op's own integer form ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_QUANTIZATION_INTEGERLOWERING_TD
#define QUANTOPT_QUANTIZATION_INTEGERLOWERING_TD

include "mlir/IR/OpBase.td"

def IntegerLoweringOpInterface : OpInterface<"IntegerLoweringOpInterface"> {
  let cppNamespace = "::quantopt";
  let description = [{
    Lets `--lower-to-integer` spell out a quantized op of any dialect.
  }];
  let methods = [
    InterfaceMethod<[{
        Computes the result from the quantized operands. The pass then applies
        the op's clamp, and rounds to the result's type.
      }], "::llvm::Expected<::quantopt::Scaled>", "lowerToInteger",
      (ins "::quantopt::IntegerBuilder &":$math)>,
    InterfaceMethod<"Whether this use of the op is in integer form as it is.",
      "bool", "isIntegerAlready", (ins), "", [{ return false; }]>,
  ];
}

#endif // QUANTOPT_QUANTIZATION_INTEGERLOWERING_TD
