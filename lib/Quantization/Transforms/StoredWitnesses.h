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
/// asks for that, and with `check=false` not even their hashes are.
std::shared_ptr<const Witnesses> adoptWitnesses(Witnesses witnesses,
                                                const QuantConfig &config);

/// If the state has only the hashes of its witnesses, reads them again from the
/// samples. If they cannot be had, the evidence tells why. The network must
/// have no `net.observe` ops.
Error recoverWitnesses(QuantizeState &state);

/// Whether the samples are gone from `earlierPath`, and `data` holds them now.
bool haveSamplesMoved(QuantizeState &state, StringRef earlierPath);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_STOREDWITNESSES_H
