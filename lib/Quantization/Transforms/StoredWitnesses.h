//===- StoredWitnesses.h - Witnesses across processes -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_STOREDWITNESSES_H
#define QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_STOREDWITNESSES_H

#include "quantopt/Calibration/Witnesses.h"
#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// Prepares witnesses for a state. Their elements are stored only if `config`
/// asks for that. With `check=false`, their hashes are dropped too.
std::shared_ptr<const Witnesses> adoptWitnesses(Witnesses witnesses,
                                                const QuantConfig &config);

/// Reads the witnesses again from the samples, if the state has only their
/// hashes. If that fails, `Evidence::whyWitnessesLack` tells why. The network
/// must have no `net.observe` ops.
Error recoverWitnesses(QuantizeState &state);

/// Whether the samples are gone from `earlierPath`, and `data` holds them now.
bool haveSamplesMoved(QuantizeState &state, StringRef earlierPath);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_STOREDWITNESSES_H
