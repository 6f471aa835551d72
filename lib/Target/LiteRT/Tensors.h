//===- Tensors.h - Reads the tensors of a .tflite file --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_LITERT_TENSORS_H
#define QUANTOPT_LIB_TARGET_LITERT_TENSORS_H

#include "Schema.h"

#include "quantopt/Support/Tensor.h"

#include "mlir/IR/Types.h"

namespace quantopt::litert_file {

/// Returns the extents of a tensor, with `kDynamic` for each open one.
Shape readShape(const TableReader &tensor);

/// Returns `none` for a tensor whose element type `net` lacks, such as strings.
Expected<mlir::Type> readType(const TableReader &tensor,
                              mlir::MLIRContext *context);

/// Returns the elements that `bytes` hold, dense, and with a byte for each
/// int4.
Expected<Tensor> readElements(const TableReader &tensor, TensorDesc desc,
                              ArrayRef<uint8_t> bytes);

} // namespace quantopt::litert_file

#endif // QUANTOPT_LIB_TARGET_LITERT_TENSORS_H
