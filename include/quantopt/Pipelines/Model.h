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

/// A float or quantized form of a model, for one thread at a time.
class RunnableModel {
public:
  virtual ~RunnableModel() = default;
  virtual std::vector<InputSpec> getInputs() const = 0;
  virtual Expected<std::vector<NamedTensor>>
  run(ArrayRef<NamedTensor> inputs) = 0;
  virtual Expected<std::string> toOnnx() const = 0;
};

/// One model, with a context of its own. Several may work at once, but each on
/// one thread at a time. After a step has failed, load the model again.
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
    /// Those that `configure` will get. `inputs` and `outputs` act while an
    /// ONNX model is read.
    std::map<std::string, std::string> keys;
    /// Runs the ops that we lack.
    OnnxRunner runner;
    /// Takes the place of the search for a runtime's library, unless the key
    /// `check.runtime` names one.
    std::function<Expected<InstalledRuntime>(StringRef name)> findRuntime;
    /// If it is set, the grade and the goals follow its scores.
    Evaluator evaluate;
  };
  /// Reads what `loadModel` reads.
  static Expected<Model> load(StringRef path, const LoadOptions &options = {});
  static Expected<Model> fromOnnx(StringRef bytes,
                                  const LoadOptions &options = {});

  Model(Model &&) noexcept;
  ~Model();

  // The steps, in this order.

  /// `keys` are spelled as pass options.
  Error configure(const std::map<std::string, std::string> &keys = {});
  /// Fails now, and not at the end of `quantize`, if `check.runtime` asks for a
  /// runtime that cannot be had. It may be left out.
  Error checkRuntimeIsFound();
  /// Without `samples`, it reads those of the key `data`. Without either, it
  /// chooses a scheme that needs none, if the target has one.
  Error calibrate(const SampleProvider &samples = nullptr);
  /// Takes statistics in place of a run. Some settings need `samples` too.
  Error calibrate(StatisticsFile statistics,
                  const SampleProvider &samples = nullptr);
  Error quantize();

  /// What `quantize` has found on checking its result; null if nothing.
  llvm::json::Value getCheck() const;
  /// Of a calibrated model.
  Expected<StatisticsFile> getStatistics();
  /// Of a calibrated or quantized one. Without `samples`, on those of
  /// calibration.
  Expected<llvm::json::Value>
  buildReport(const SampleProvider &samples = nullptr, size_t maxSamples = 32);

  /// The samples at `path`, with images prepared as configured.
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

  /// What has been said since the last call.
  std::vector<Message> takeMessages();

private:
  struct Impl;
  Model();
  std::unique_ptr<Impl> impl;
};

} // namespace quantopt

#endif // QUANTOPT_PIPELINES_MODEL_H
