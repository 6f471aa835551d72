//===- SignalOps.h - Spectra and noise --------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_SIGNALOPS_H
#define QUANTOPT_DIALECT_NET_IR_SIGNALOPS_H

#include "quantopt/Dialect/Net/IR/OpBase.h"

#define GET_OP_CLASSES
#include "quantopt/Dialect/Net/IR/SignalOps.h.inc"

#endif // QUANTOPT_DIALECT_NET_IR_SIGNALOPS_H
