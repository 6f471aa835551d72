//===- DecoderDefaults.h - The scheme that a decoder gets -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_DECODERDEFAULTS_H
#define QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_DECODERDEFAULTS_H

#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// Takes back what `chooseDecoderDefaults` has set, so that further keys act as
/// if they had come with the first.
void dropDecoderDefaults(QuantConfig &config);

/// No one range holds for a decoder's activations, whatever the prompt. So it
/// gets blocks, unless the user has chosen a scheme or the target lacks them.
Error chooseDecoderDefaults(QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_DECODERDEFAULTS_H
