//===- OpBase.h - What every op family needs ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_OPBASE_H
#define QUANTOPT_DIALECT_NET_IR_OPBASE_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/NetEnums.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Kernels/Window.h"

#endif // QUANTOPT_DIALECT_NET_IR_OPBASE_H
