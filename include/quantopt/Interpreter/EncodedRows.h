//===- EncodedRows.h - Gathers that decode only their rows ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_INTERPRETER_ENCODEDROWS_H
#define QUANTOPT_INTERPRETER_ENCODEDROWS_H

#include "mlir/IR/Value.h"

namespace quantopt {

/// Whether `operand` is an encoded table of which its gather decodes only the
/// rows that it picks. The gather reads the encoded constants directly, so
/// `evaluateNode` takes a null tensor for it.
bool isDecodedByRows(mlir::OpOperand &operand);

} // namespace quantopt

#endif // QUANTOPT_INTERPRETER_ENCODEDROWS_H
