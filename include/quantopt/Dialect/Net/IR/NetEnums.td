//===- NetEnums.td - Enumerations of the net dialect ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_NETENUMS_TD
#define QUANTOPT_DIALECT_NET_IR_NETENUMS_TD

include "mlir/IR/EnumAttr.td"

class Net_Enum<string name, string summary, list<list<string>> cases>
    : I32EnumAttr<name, summary, !foreach(index, !range(cases),
          I32EnumAttrCase<cases[index][0], index, cases[index][1]>)> {
  let cppNamespace = "::quantopt::net";
}

def Net_AutoPad : Net_Enum<"AutoPad", "where the odd padding goes", [
  ["SameUpper", "same_upper"], ["SameLower", "same_lower"]]>;

def Net_BarrierKind : Net_Enum<"BarrierKind", "node that changes no value", [
  ["Max", "max"], ["MaxWithLowest", "max_with_lowest"], ["Pool", "pool"]]>;

def Net_Predicate : Net_Enum<"Predicate", "kind of comparison", [
  ["Equal", "eq"], ["NotEqual", "ne"], ["Less", "lt"], ["LessOrEqual", "le"]]>;

def Net_BitwiseKind : Net_Enum<"BitwiseKind", "operation on bits", [
  ["And", "and"], ["Or", "or"], ["Xor", "xor"], ["ShiftLeft", "shift_left"],
  ["ShiftRight", "shift_right"], ["RoundRight", "round_right"],
  ["ShiftRightUnsigned", "shift_right_unsigned"]]>;

def Net_PlacementKind : Net_Enum<"PlacementKind", "way to run a node", [
  ["Float", "float"], ["WeightOnly", "weight_only"], ["Quantized", "quantized"],
  ["InTable", "table"], ["ResidualAdd", "residual_add"], ["Nested", "nested"],
  ["Dynamic", "dynamic"]]> {
  let genSpecializedAttr = 0;
}

def Net_Cell : Net_Enum<"Cell", "kind of recurrent layer", [
  ["Rnn", "rnn"], ["Gru", "gru"], ["Lstm", "lstm"]]>;

def Net_Direction : Net_Enum<"Direction", "order of the time steps", [
  ["Forward", "forward"], ["Reverse", "reverse"],
  ["Bidirectional", "bidirectional"]]>;

def Net_PadMode : Net_Enum<"PadMode", "what padding holds", [
  ["Constant", "constant"], ["Reflect", "reflect"], ["Edge", "edge"],
  ["Wrap", "wrap"]]>;

def Net_ReduceKind : Net_Enum<"ReduceKind", "kind of reduction", [
  ["Sum", "sum"], ["Mean", "mean"], ["Min", "min"], ["Max", "max"],
  ["Prod", "prod"]]>;

def Net_ResizeMode : Net_Enum<"ResizeMode", "kind of interpolation", [
  ["Nearest", "nearest"], ["Linear", "linear"], ["Cubic", "cubic"]]>;

def Net_Coordinates : Net_Enum<"Coordinates", "coordinate mapping", [
  ["HalfPixel", "half_pixel"], ["HalfPixelSymmetric", "half_pixel_symmetric"],
  ["PytorchHalfPixel", "pytorch_half_pixel"], ["AlignCorners", "align_corners"],
  ["Asymmetric", "asymmetric"],
    ["TfHalfPixelForNn", "tf_half_pixel_for_nn"]]>;

def Net_NearestMode : Net_Enum<"NearestMode", "rounding of a coordinate", [
  ["RoundPreferFloor", "round_prefer_floor"],
  ["RoundPreferCeil", "round_prefer_ceil"], ["Floor", "floor"],
  ["Ceil", "ceil"]]>;

#endif // QUANTOPT_DIALECT_NET_IR_NETENUMS_TD
