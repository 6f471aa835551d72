//===- SampleOptions.h - How a module reads sample files --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_QUANTIZATION_SAMPLEOPTIONS_H
#define QUANTOPT_QUANTIZATION_SAMPLEOPTIONS_H

#include "mlir/IR/BuiltinOps.h"
#include "quantopt/Quantization/Config.h"

namespace quantopt {

/// Returns the options for reading sample files for `module`, whose location
/// names the model's file. Each warning and remark is emitted at that location
/// once, however often the samples are opened.
SampleFileOptions getSampleFileOptions(mlir::ModuleOp module,
                                       const QuantConfig &config);

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_SAMPLEOPTIONS_H
