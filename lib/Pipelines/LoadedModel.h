//===- LoadedModel.h - A model that is ready to run -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_PIPELINES_LOADEDMODEL_H
#define QUANTOPT_LIB_PIPELINES_LOADEDMODEL_H

#include "ResultFiles.h"
#include "mlir/IR/BuiltinOps.h"
#include "quantopt/Interpreter/Interpreter.h"
#include "quantopt/Support/QuantParams.h"
#include "quantopt/Target/ONNX/ONNX.h"

namespace quantopt {

/// Implements `Host::loadPart`: it reads a model in the form that is to be run.
Expected<mlir::OwningOpRef<mlir::ModuleOp>>
loadPart(StringRef path, mlir::MLIRContext &context);

/// A model with its interpreter. Each thread that runs it needs a session,
/// which the caller adds.
struct LoadedModel {
  static Expected<LoadedModel> load(StringRef path, mlir::MLIRContext &context,
                                    const ImportOptions &options,
                                    StringRef entry = "");
  static Expected<LoadedModel> create(mlir::OwningOpRef<mlir::ModuleOp> module);

  std::optional<size_t> findInput(StringRef name) const;
  /// Runs one sample, and first quantizes any floats that it gives for integer
  /// inputs.
  Expected<Outputs> run(Sample sample, const RunInfo &info);
  Outputs toReal(Outputs results) const;

  mlir::OwningOpRef<mlir::ModuleOp> module;
  mlir::func::FuncOp network;
  std::unique_ptr<Interpreter> interpreter;
  std::vector<InputSpec> inputs;
  std::vector<std::string> outputNames;
  std::vector<std::optional<QuantParams>> inputParams, outputParams;
  std::vector<Session> sessions;
};

/// Selects the network, and converts its TOSA ops to `net` ops. `entry` may be
/// empty.
Expected<mlir::func::FuncOp> openEntry(mlir::ModuleOp module, StringRef entry);

} // namespace quantopt

#endif // QUANTOPT_LIB_PIPELINES_LOADEDMODEL_H
