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

/// Takes the model's file from the location of `module`. Each warning and
/// remark is emitted there once, however often the samples are opened.
SampleFileOptions getSampleFileOptions(mlir::ModuleOp module,
                                       const QuantConfig &config);

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_SAMPLEOPTIONS_H
