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

/// Holds what the passes need but no pass option can carry, such as callbacks.
/// Each context has one host.
struct Host {
  CalibratorRegistry calibrators;
  /// If this is null, the passes show no progress.
  ProgressCallback progress;
  /// Whether a person reads the remarks, so that they should be few. A program
  /// gets all of them.
  bool printsRemarks = false;
  /// Whether a pipeline has had `--quant-report`, which reads all statistics.
  bool expectsReport = false;
  /// If this is null, ONNX test-data folders are refused as samples.
  TensorProtoReader readTensorProto;
  /// Loads another part of the model, such as a decoder's encoder. If this is
  /// null, samples cannot be prompts for an encoder.
  std::function<Expected<mlir::OwningOpRef<mlir::ModuleOp>>(
      StringRef path, mlir::MLIRContext &)>
      loadPart;
  /// Scores a float or quantized module on the user's own task, where more is
  /// better. If this is set, the grade and the goals follow its scores.
  std::function<Expected<double>(mlir::ModuleOp)> evaluate;

  /// What the check needs to run a model in a real runtime.
  struct Deployment {
    /// If this is null, no runtime can be found.
    RuntimeFinder findRuntime;
    /// Writes a module as a file for the runtime, which lasts only while `use`
    /// runs.
    std::function<Error(mlir::ModuleOp, const InstalledRuntime &,
                        llvm::function_ref<void(const RuntimeFile &)> use)>
        withFile;
    /// Whether the result may be written as a runtime's file. If not, the check
    /// uses a runtime only on request.
    bool isExpected = false;
    /// The path of the float model, if it was read from a file.
    std::string floatFile;
    /// The check times the runtime for a small share of the time that has
    /// passed since this moment.
    std::chrono::steady_clock::time_point start =
        std::chrono::steady_clock::now();
  } deployment;

  /// Returns the host of `context`. Change the host only while no pass runs
  /// there.
  static Host &get(mlir::MLIRContext &context);
};

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_HOST_H
