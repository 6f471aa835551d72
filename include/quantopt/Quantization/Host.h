//===- Host.h - What the embedding program provides -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_QUANTIZATION_HOST_H
#define QUANTOPT_QUANTIZATION_HOST_H

#include "mlir/IR/BuiltinOps.h"
#include "quantopt/Calibration/Calibrator.h"
#include "quantopt/Support/InstalledRuntime.h"
#include "quantopt/Support/Progress.h"
#include "quantopt/Support/SampleFiles.h"
#include <chrono>

namespace mlir {
class MLIRContext;
} // namespace mlir

namespace quantopt {

/// What the passes use but no pass option can hold. Each context has one.
struct Host {
  CalibratorRegistry calibrators;
  /// Without it, calibration is silent.
  ProgressCallback progress;
  /// Whether the remarks go to a person, who wants few. A program gets all.
  bool printsRemarks = false;
  /// Without it, ONNX test-data folders are refused.
  TensorProtoReader readTensorProto;
  /// Without it, samples cannot be prompts for an encoder.
  std::function<Expected<mlir::OwningOpRef<mlir::ModuleOp>>(
      StringRef path, mlir::MLIRContext &)>
      loadPart;
  /// Scores a float or quantized module on the user's own task, where more is
  /// better. If it is set, the grade and the goals follow it.
  std::function<Expected<double>(mlir::ModuleOp)> evaluate;

  /// What the check needs to run a model in a real runtime.
  struct Deployment {
    /// Without it, no runtime can be found.
    RuntimeFinder findRuntime;
    /// Writes a module as the runtime's file, which lasts for one call.
    std::function<Error(mlir::ModuleOp, const InstalledRuntime &,
                        llvm::function_ref<void(const RuntimeFile &)> use)>
        withFile;
    /// Whether the result may be written as such a file. If not, the runtime is
    /// used only on request.
    bool isExpected = false;
    /// The path of the float model, if it was read from a file.
    std::string floatFile;
    /// Timing takes a share of the time that has passed since.
    std::chrono::steady_clock::time_point start =
        std::chrono::steady_clock::now();
  } deployment;

  /// Change it only while no pass runs in the context.
  static Host &get(mlir::MLIRContext &context);
};

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_HOST_H
