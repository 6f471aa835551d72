//===- IntegerOps.td - Ops of the integer form ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_INTEGEROPS_TD
#define QUANTOPT_DIALECT_NET_IR_INTEGEROPS_TD

include "mlir/IR/BuiltinAttributeInterfaces.td"
include "quantopt/Dialect/Net/IR/NetBase.td"
include "quantopt/Dialect/Net/IR/NetEnums.td"

def Net_IntegerTensor : RankedTensorOf<[Net_Quantized, I32, I64]>;

def Net_RescaleOp : Net_Node<"rescale"> {
  let summary = "Scales integers by a multiplier and a shift";
  let description = [{
    Computes `((x - zero point) * multiplier + 2^(shift - 1)) >> shift`, adds
    the result's zero point, and saturates to `bounds` and to the result's type.
    With `double_round`, a shift above 31 first rounds to 31 bits, with ties
    away from zero. Both are as in TOSA's RESCALE.

    Zero points come from quantized types, which have one each, and are 0 for
    plain ones. Scales in the types play no part. There is one shift, from 2 to
    62, or one for each index of `axis`. So it is with the multipliers, which
    are not negative. Without them the op only shifts, and a shift below 1 goes
    to the left.

    The scaled value must fit 30 bits. An i64 operand holds 48 bits: then the
    multipliers have 16, it rounds once, and the scaled value must fit 32.
  }];
  let nodeArguments = (ins Net_IntegerTensor:$input,
      OptionalAttr<DenseI32ArrayAttr>:$multipliers, DenseI8ArrayAttr:$shifts,
      OptionalAttr<Net_Axis>:$axis, UnitAttr:$double_round, Net_Ints:$bounds);
  let results = (outs RankedTensorOf<[Net_Quantized, I32]>:$result);
  let operandFormat = "$input (`multipliers` $multipliers^)? `shifts` $shifts";
  let clauses = [{
    `axis` $axis | `double_round` $double_round |
    `bounds` custom<Ints>($bounds) |
  }];
  let typeFormat = Net_UnaryTypes;
  let hasVerifier = 1;
  let extraClassDeclaration = "RescaleParams getParams();";
}

def Net_TableOp : Net_Node<"table"> {
  let summary = "Looks each element up in a table";
  let description = [{
    The first entry is for the lowest value of the input's storage type, and
    the entries have that type too. An 8-bit table has 256.

    A 16-bit table has 513, and the low 7 bits of the input interpolate between
    two of them, which differ by at most 32767. An i32 result keeps those 7 bits
    as a fraction, as TOSA's TABLE does. A quantized result is rounded, with
    ties upwards.
  }];
  let nodeArguments = (ins Net_QuantizedTensor:$input,
                           1DTensorOf<[I8, UI8, I16, UI16]>:$entries);
  let results = (outs RankedTensorOf<[Net_Quantized, I32]>:$result);
  let hasVerifier = 1;
}

def Net_SignedTensor : RankedTensorOf<[I8, I16, I32, I64]>;

def Net_BitwiseOp : Net_Node<"bitwise",
    [AllElementTypesMatch<["lhs", "rhs", "result"]>]> {
  let summary = "Combines or shifts the bits of two broadcast tensors";
  let description = [{
    A shift takes its amount from `rhs`, modulo the width of the type.
    `shift_right` keeps the sign and rounds down, and `round_right` rounds to
    nearest, with ties upwards. `shift_right_unsigned` fills with zeros.
  }];
  let nodeArguments = (ins
    Net_SignedTensor:$lhs, Net_SignedTensor:$rhs, Net_BitwiseKind:$kind);
  let results = (outs Net_SignedTensor:$result);
  let operandFormat = "$lhs $kind $rhs";
  let typeFormat = "custom<BinaryTypes>(type($lhs), type($rhs), type($result))";
}

def Net_LeadingZerosOp : Net_Node<"leading_zeros"> {
  let summary = "Counts the zeros above the highest set bit of each element";
  let nodeArguments = (ins RankedTensorOf<[I32]>:$input);
  let results = (outs RankedTensorOf<[I32]>:$result);
  let operandFormat = "$input";
  let typeFormat = Net_UnaryTypes;
}

#endif // QUANTOPT_DIALECT_NET_IR_INTEGEROPS_TD
