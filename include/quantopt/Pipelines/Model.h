//===- Model.h - Quantization without touching MLIR -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_PIPELINES_MODEL_H
#define QUANTOPT_PIPELINES_MODEL_H

#include "quantopt/Calibration/StatisticsFile.h"
#include "quantopt/Support/InstalledRuntime.h"
#include "quantopt/Support/Samples.h"
#include "quantopt/Target/ONNX/Runner.h"
#include "llvm/Support/JSON.h"
#include <map>

namespace quantopt {

/// Runs the float or the quantized form of a model. Use it on one thread at a
/// time.
class RunnableModel {
public:
  virtual ~RunnableModel() = default;
  virtual std::vector<InputSpec> getInputs() const = 0;
  virtual Expected<std::vector<NamedTensor>>
  run(ArrayRef<NamedTensor> inputs) = 0;
  virtual Expected<std::string> toOnnx() const = 0;
};

/// Holds one model in an MLIR context of its own. Different models may work in
/// parallel, but each on one thread at a time. After a step has failed, load
/// the model again.
class Model {
public:
  /// A warning or a remark. Errors are returned instead.
  struct Message {
    bool isWarning;
    std::string text;
  };

  /// Scores a model on the caller's task, where more is better. The model lasts
  /// only for that call.
  using Evaluator = std::function<Expected<double>(RunnableModel &)>;

  struct LoadOptions {
    /// These are the keys that `configure` will get. Loading needs them early,
    /// since `entry`, `inputs` and `outputs` select what is read.
    std::map<std::string, std::string> keys;
    /// Runs the ops that we lack.
    OnnxRunner runner;
    /// Takes the place of the search for a runtime's library, unless the key
    /// `check.runtime` names one.
    std::function<Expected<InstalledRuntime>(StringRef name)> findRuntime;
    /// If this function is set, the grade and the goals follow its scores.
    Evaluator evaluate;
  };
  /// Reads what `loadModel` reads.
  static Expected<Model> load(StringRef path, const LoadOptions &options = {});
  static Expected<Model> fromOnnx(StringRef bytes,
                                  const LoadOptions &options = {});

  Model(Model &&) noexcept;
  ~Model();

  // Call these steps in this order.

  /// `keys` are spelled as pass options.
  Error configure(const std::map<std::string, std::string> &keys = {});
  /// Fails if `check.runtime` asks for a runtime that cannot be found. This
  /// step is optional, since `quantize` would fail in the same way at its end.
  Error checkRuntimeIsFound();
  /// Runs `samples`, or else the samples that the key `data` names. Without
  /// either, it chooses a scheme that needs no samples, if the target has one.
  Error calibrate(const SampleProvider &samples = nullptr);
  /// Takes statistics in place of a run. Some settings need `samples` too.
  Error calibrate(StatisticsFile statistics,
                  const SampleProvider &samples = nullptr);
  Error quantize();

  /// Returns the result of the check in `quantize`, or null if nothing was
  /// checked.
  llvm::json::Value getCheck() const;
  /// Fails unless the model is calibrated and not yet quantized.
  Expected<StatisticsFile> getStatistics();
  /// Builds the report of a calibrated or quantized model. Without `samples`,
  /// it measures on the calibration samples.
  Expected<llvm::json::Value>
  buildReport(const SampleProvider &samples = nullptr, size_t maxSamples = 32);

  /// Returns the samples at `path`, with images prepared as configured.
  SampleProvider readSamples(StringRef path) const;
  std::vector<InputSpec> getInputs() const;
  Expected<std::vector<NamedTensor>> run(ArrayRef<NamedTensor> inputs);
  /// The extension selects the format, as for `saveModel`.
  Error save(StringRef path) const;
  /// Writes the folder `path`. `models` were loaded from the files that
  /// `findModelFiles` finds in the folder `source`.
  static Error saveAll(ArrayRef<const Model *> models, StringRef path,
                       StringRef source);
  Expected<std::string> toOnnx() const;

  /// Returns the warnings and remarks since the last call.
  std::vector<Message> takeMessages();

private:
  struct Impl;
  Model();
  std::unique_ptr<Impl> impl;
};

} // namespace quantopt

#endif // QUANTOPT_PIPELINES_MODEL_H
