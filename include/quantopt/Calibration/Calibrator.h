//===- Calibrator.h - From values to step sizes ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CALIBRATION_CALIBRATOR_H
#define QUANTOPT_CALIBRATION_CALIBRATOR_H

#include "quantopt/Calibration/FakeQuantizer.h"
#include "quantopt/Calibration/Statistics.h"
#include "quantopt/Support/Hooks.h"

#include "llvm/ADT/StringSet.h"
#include <map>
#include <mutex>
#include <set>

namespace quantopt {

/// Watches one tensor and sets the parameters of its quantizer, which must
/// outlive it. A method is a subclass that overrides `computeRange`.
///
///   calibrator->prepare(interpreter.getHooks());
///   runSamples(interpreter, samples);
///   calibrator->update();
class Calibrator {
public:
  Calibrator(FakeQuantizer &quantizer, CalibrationConfig config)
      : quantizer(quantizer), config(std::move(config)) {}
  Calibrator(const Calibrator &) = delete;
  virtual ~Calibrator() { handle.remove(); }

  /// Whether a finite value has been seen, so that `update` can succeed.
  bool checkCalibReady() const;

  /// Registers the hook that gathers statistics, from any number of threads.
  /// Fails while an earlier hook is in place. `layout` defaults to what the
  /// quantizer needs.
  Expected<HookHandle> prepare(HookRegistry &hooks,
                               std::optional<ChannelLayout> layout = {});

  /// Makes the hook gather less, for a caller who knows what will be read.
  void setDetail(TensorStatistics::Detail needed) { detail = needed; }

  /// Removes the hook and hands over what it gathered, for a later `update`.
  Expected<TensorStatistics> takeStatistics();
  /// Returns the first few, by name, of the samples that had a NaN or infinity.
  const std::set<std::string> &getNonFiniteSamples() const {
    return nonFiniteSamples;
  }

  /// Sets the step size and the zero point, and removes the hook.
  Error update();
  /// Works like `update()`, but from statistics that were gathered earlier.
  Error update(const TensorStatistics &statistics);

  /// Sets the step size and the zero point by `QuantScheme::computeQParams`,
  /// from bounds of the quantizer's shape. An affine quantizer needs `min`.
  Error updateWithMaxMin(const Tensor &max,
                         const std::optional<Tensor> &min = {});

  /// Returns the result of `computeRange`, widened as `minClipRatio` demands.
  Range chooseRange(const TensorStatistics &statistics) const;

protected:
  /// Returns the range to keep. `statistics` holds at least one finite value.
  virtual Range computeRange(const TensorStatistics &statistics) const = 0;

  const QuantScheme &getScheme() const { return quantizer.getScheme(); }
  const CalibrationConfig &getConfig() const { return config; }

private:
  void observe(const Tensor &tensor, const RunInfo &info);

  FakeQuantizer &quantizer;
  CalibrationConfig config;
  HookHandle handle;
  ChannelLayout channelLayout;
  TensorStatistics::Detail detail = TensorStatistics::Detail::ChannelHistograms;

  std::mutex mutex;
  /// The statistics of one worker, or of a few. Each share has its own lock, so
  /// that the workers do not all wait for `mutex`.
  struct Share {
    explicit Share(ChannelLayout layout) : statistics(layout) {}
    std::mutex mutex;
    TensorStatistics statistics;
  };
  std::map<unsigned, Share> shares;
  std::set<std::string> nonFiniteSamples;
  std::string failure;
};

/// Holds calibrators by name, at first the built-in ones of docs/Numerics.md.
class CalibratorRegistry {
public:
  using Factory = std::function<std::unique_ptr<Calibrator>(
      FakeQuantizer &, const CalibrationConfig &)>;

  CalibratorRegistry();

  /// Fails if the name is taken.
  Error add(StringRef name, Factory factory);
  template <typename Subclass>
  Error add(StringRef name) {
    return add(name,
               [](FakeQuantizer &quantizer, const CalibrationConfig &config) {
                 return std::make_unique<Subclass>(quantizer, config);
               });
  }

  /// Fails, with the nearest name, if there is no such calibrator.
  Error checkKnown(StringRef name) const;

  /// Whether the calibrator that `config` selects may read a histogram.
  bool readsHistogram(const CalibrationConfig &config) const;
  /// Creates the calibrator that `config` selects.
  Expected<std::unique_ptr<Calibrator>>
  create(FakeQuantizer &quantizer, const CalibrationConfig &config) const;

  /// Calibrates `quantizer` from `statistics`, and returns its parameters.
  Expected<QuantParams> calibrate(FakeQuantizer quantizer,
                                  const CalibrationConfig &config,
                                  const TensorStatistics &statistics) const;

private:
  llvm::StringMap<Factory> factories;
  /// The names of the calibrators that read no histogram.
  llvm::StringSet<> readTotals;
};

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_CALIBRATOR_H
