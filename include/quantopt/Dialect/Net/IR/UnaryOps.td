//===- UnaryOps.td - Functions of one element -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_UNARYOPS_TD
#define QUANTOPT_DIALECT_NET_IR_UNARYOPS_TD

include "quantopt/Dialect/Net/IR/NetBase.td"

// Each op's scalar function is in UnaryOps.cpp.
class Net_UnaryOp<string mnemonic, string formula, dag parameters = (ins),
                  Type type = Net_RealTensor, list<Trait> traits = []>
    : Net_Node<mnemonic, traits # [Net_FreeScale,
                          DeclareOpInterfaceMethods<Net_UnaryOpInterface>]> {
  let summary = "Computes `" # formula # "` for each element";
  let nodeArguments = !con((ins type:$input), parameters);
  let results = (outs type:$result);
  let operandFormat = "$input";
  let typeFormat = Net_UnaryTypes;
  let extraClassDefinition = [{
    ::llvm::Expected<Shape> $cppClass::inferShape(const ShapeQuery &query) {
      return query.getShape(getInput());
    }
  }];
}

class Net_FragileUnaryOp<string mnemonic, string formula>
    : Net_UnaryOp<mnemonic, formula, (ins), Net_RealTensor, [Net_Fragile]>;

def Net_AbsOp : Net_UnaryOp<"abs", "|x|", (ins), Net_Tensor>;
def Net_AcosOp : Net_UnaryOp<"acos", "acos(x)">;
def Net_AcoshOp : Net_UnaryOp<"acosh", "acosh(x)">;
def Net_AsinOp : Net_UnaryOp<"asin", "asin(x)">;
def Net_AsinhOp : Net_UnaryOp<"asinh", "asinh(x)">;
def Net_AtanOp : Net_UnaryOp<"atan", "atan(x)">;
def Net_AtanhOp : Net_UnaryOp<"atanh", "atanh(x)">;
def Net_CeilOp : Net_UnaryOp<"ceil", "ceil(x)">;
def Net_ClampOp : Net_UnaryOp<"clamp", "min(max(x, bounds[0]), bounds[1])",
                              (ins Net_Bounds:$bounds), Net_RealTensor,
                              [Net_Equivariant]> {
  let description = "ReLU is `net.clamp %x to [0.0, inf]`.";
  let operandFormat = "$input `to` custom<Bounds>($bounds)";
}
def Net_CosOp : Net_FragileUnaryOp<"cos", "cos(x)">;
def Net_CoshOp : Net_UnaryOp<"cosh", "cosh(x)">;
def Net_EluOp : Net_UnaryOp<"elu", "x < 0 ? alpha * (exp(x) - 1) : x",
                            (ins DefaultValuedAttr<F32Attr, "1.0f">:$alpha)>;
def Net_ErfOp : Net_UnaryOp<"erf", "erf(x)">;
def Net_ExpOp : Net_UnaryOp<"exp", "exp(x)">;
def Net_Expm1Op : Net_UnaryOp<"expm1", "exp(x) - 1">;
def Net_FloorOp : Net_UnaryOp<"floor", "floor(x)">;
def Net_GeluOp : Net_UnaryOp<"gelu", "x * (1 + erf(x / sqrt(2))) / 2",
                             (ins UnitAttr:$approximate)> {
  let description = "`approximate` selects the usual form with `tanh`.";
  let clauses = "`approximate` $approximate |";
}
def Net_HardSigmoidOp
    : Net_UnaryOp<"hard_sigmoid", "clamp(alpha * x + beta, 0, 1)",
                  (ins DefaultValuedAttr<F32Attr, "0.2f">:$alpha,
                       DefaultValuedAttr<F32Attr, "0.5f">:$beta)>;
def Net_HardSwishOp : Net_UnaryOp<"hard_swish", "x * clamp(x / 6 + 0.5, 0, 1)">;
def Net_LeakyReluOp
    : Net_UnaryOp<"leaky_relu", "x < 0 ? alpha * x : x",
                  (ins DefaultValuedAttr<F32Attr, "0.01f">:$alpha),
                  Net_RealTensor, [Net_Equivariant]>;
def Net_LogOp : Net_FragileUnaryOp<"log", "log(x)">;
def Net_Log1pOp : Net_UnaryOp<"log1p", "log(1 + x)">;
def Net_MishOp : Net_UnaryOp<"mish", "x * tanh(softplus(x))">;
def Net_NegOp : Net_UnaryOp<"neg", "-x", (ins), Net_Tensor>;
def Net_ReciprocalOp : Net_FragileUnaryOp<"reciprocal", "1 / x">;
def Net_RoundOp : Net_UnaryOp<"round", "the nearest integer, with ties to even">;
def Net_SigmoidOp : Net_UnaryOp<"sigmoid", "1 / (1 + exp(-x))">;
def Net_SignOp : Net_UnaryOp<"sign", "-1, 0 or 1", (ins), Net_Tensor>;
def Net_SiluOp : Net_UnaryOp<"silu", "x * sigmoid(x)">;
def Net_SinOp : Net_FragileUnaryOp<"sin", "sin(x)">;
def Net_SinhOp : Net_UnaryOp<"sinh", "sinh(x)">;
def Net_SoftplusOp : Net_UnaryOp<"softplus", "log(1 + exp(x))">;
def Net_SoftsignOp : Net_UnaryOp<"softsign", "x / (1 + |x|)">;
def Net_SqrtOp : Net_FragileUnaryOp<"sqrt", "sqrt(x)">;
def Net_TanOp : Net_FragileUnaryOp<"tan", "tan(x)">;
def Net_TanhOp : Net_UnaryOp<"tanh", "tanh(x)">;

#endif // QUANTOPT_DIALECT_NET_IR_UNARYOPS_TD
