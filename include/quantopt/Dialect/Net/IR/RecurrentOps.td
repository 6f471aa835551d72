//===- RecurrentOps.td - Recurrent layers ------------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_RECURRENTOPS_TD
#define QUANTOPT_DIALECT_NET_IR_RECURRENTOPS_TD

include "quantopt/Dialect/Net/IR/NetBase.td"
include "quantopt/Dialect/Net/IR/NetEnums.td"

// Bytecode stores properties by position, so a flag that version 2 lacks must
// not be read from its files.
def Net_FlagOfVersion3 : ConfinedProp<UnitProp, TruePred> {
  let readFromMlirBytecode = [{
    if (isVersionAtLeast($_reader, 3) && failed($_reader.readBool($_storage)))
      return ::mlir::failure();
  }];
}

def Net_RecurrentOp : Net_Op<"recurrent", [Net_Named, AttrSizedOperandSegments]> {
  let summary = "ONNX's RNN, GRU or LSTM";
  let description = [{
    Operands, results and the order of the gates are ONNX's, with time first.
    Only an LSTM uses `cell` and `peepholes`, and has a third result.
    `activations` has 1, 2 or 3 entries for each direction, of `Sigmoid`,
    `Tanh`, `Relu` and `HardSigmoid`. `alphas` and `betas` have one for each
    hard sigmoid, or none.

    With `rounds_hidden`, each time step rounds the hidden state as a
    `net.round_dynamic` would before it multiplies that by `recurrence`. The
    state exists only within this op, so no other op can round it.
  }];
  let arguments = !con((ins
    Net_FloatTensor:$input, Net_FloatTensor:$weights,
    Net_FloatTensor:$recurrence, Optional<Net_FloatTensor>:$bias,
    Optional<1DTensorOf<[I32]>>:$lengths, Optional<Net_FloatTensor>:$hidden,
    Optional<Net_FloatTensor>:$cell, Optional<Net_FloatTensor>:$peepholes,
    Net_Cell:$kind, Net_Direction:$direction, StrArrayAttr:$activations,
    OptionalAttr<DenseF32ArrayAttr>:$alphas,
    OptionalAttr<DenseF32ArrayAttr>:$betas, OptionalAttr<F32Attr>:$clip,
    UnitAttr:$linear_before_reset, UnitAttr:$input_forget,
    Net_FlagOfVersion3:$rounds_hidden), Net_NameArguments);
  let results = (outs Variadic<Net_FloatTensor>:$outputs);
  let assemblyFormat = [{
    ($node_name^)? $kind $direction $input `,` $weights `,` $recurrence
    oilist(`bias` $bias | `lengths` $lengths | `hidden` $hidden | `cell` $cell
           | `peepholes` $peepholes | `rounds_hidden` $rounds_hidden)
    attr-dict `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    int64_t getNumGates();
    int64_t getNumDirections();
    /// Checks the operands, and returns `[time, directions, batch, hidden]`.
    ::llvm::Expected<Shape> inferSequenceShape(const ShapeQuery &query);
  }];
}

#endif // QUANTOPT_DIALECT_NET_IR_RECURRENTOPS_TD
