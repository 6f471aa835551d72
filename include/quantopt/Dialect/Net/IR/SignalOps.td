//===- SignalOps.td - Spectra and noise -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_SIGNALOPS_TD
#define QUANTOPT_DIALECT_NET_IR_SIGNALOPS_TD

include "quantopt/Dialect/Net/IR/NetBase.td"

def Net_FourierOp : Net_Node<"fourier",
    [AllElementTypesMatch<["input", "result"]>]> {
  let summary = "The discrete Fourier transform of each row of complex numbers";
  let description = [{
    The input is `[..., length, 2]`, with the real and the imaginary part along
    its last axis. The `inverse` transform divides by the length.
  }];
  let nodeArguments = (ins Net_FloatTensor:$input, UnitAttr:$inverse);
  let results = (outs Net_FloatTensor:$result);
  let operandFormat = "$input";
  let clauses = "`inverse` $inverse |";
  let typeFormat = Net_UnaryTypes;
}

def Net_NoiseOp : Net_Node<"noise"> {
  let summary = "Pseudo-random numbers: uniform in [0, 1), or standard `normal`";
  let description = [{
    Each element follows from `seed` and its position alone, so the float and
    the quantized network see the same noise.
  }];
  let nodeArguments = (ins Net_IndexVector:$shape, I64Attr:$seed,
                           UnitAttr:$normal);
  let results = (outs RankedTensorOf<[F32]>:$result);
  let operandFormat = "$shape `seed` $seed";
  let clauses = "`normal` $normal |";
}

#endif // QUANTOPT_DIALECT_NET_IR_SIGNALOPS_TD
