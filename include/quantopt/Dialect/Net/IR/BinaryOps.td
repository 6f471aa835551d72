//===- BinaryOps.td - Functions of two elements ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_BINARYOPS_TD
#define QUANTOPT_DIALECT_NET_IR_BINARYOPS_TD

include "quantopt/Dialect/Net/IR/NetBase.td"

class Net_BinaryOp<string mnemonic, string kind, string formula,
                   list<Trait> traits = [], dag parameters = (ins)>
    : Net_Node<mnemonic, traits # [Net_FreeScale, Net_AllOperandsAreData,
                         DeclareOpInterfaceMethods<Net_BinaryOpInterface>]> {
  let summary = "Computes `" # formula # "`, with NumPy broadcasting";
  let nodeArguments = !con((ins Net_Tensor:$lhs, Net_Tensor:$rhs), parameters);
  let results = (outs Net_Tensor:$result);
  let operandFormat = "$lhs `,` $rhs";
  let typeFormat = "custom<BinaryTypes>(type($lhs), type($rhs), type($result))";
  let extraClassDefinition = [{
    ::llvm::Expected<Shape> $cppClass::inferShape(const ShapeQuery &query) {
      return broadcastShapes(query.getShape(getLhs()), query.getShape(getRhs()));
    }
    BinaryKind $cppClass::getBinaryKind() { return BinaryKind::}] # kind # "; }";
}

def Net_AddOp : Net_BinaryOp<"add", "Add", "lhs + rhs",
    [Net_ClampableOpInterface, Net_Equivariant, Net_JoinsScales],
    (ins OptionalAttr<Net_Bounds>:$clamp)> {
  let clauses = Net_ClampClause;
}
def Net_DivOp : Net_BinaryOp<"div", "Div", "lhs / rhs",
                             [Net_HasVariants, Net_Fragile]> {
  let description = "Integer division truncates towards zero.";
}
def Net_MaxOp : Net_BinaryOp<"max", "Max", "max(lhs, rhs)">;
def Net_MinOp : Net_BinaryOp<"min", "Min", "min(lhs, rhs)">;
def Net_ModOp : Net_BinaryOp<"mod", "Mod", "lhs - floor(lhs / rhs) * rhs">;
def Net_MulOp : Net_BinaryOp<"mul", "Mul", "lhs * rhs", [Net_Equivariant]>;
def Net_PowOp : Net_BinaryOp<"pow", "Pow", "pow(lhs, rhs)", [Net_Fragile]>;
def Net_PReluOp : Net_BinaryOp<"prelu", "PRelu", "lhs < 0 ? lhs * rhs : lhs",
                               [Net_Equivariant, Net_HasVariants]>;
def Net_RemOp : Net_BinaryOp<"rem", "Rem", "lhs - trunc(lhs / rhs) * rhs">;
def Net_SubOp : Net_BinaryOp<"sub", "Sub", "lhs - rhs">;

#endif // QUANTOPT_DIALECT_NET_IR_BINARYOPS_TD
