//===- StatisticsFuzzer.cpp - Reads statistics, and uses them -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuzzing.h"

#include "quantopt/Calibration/Bytes.h"
#include "quantopt/Calibration/StatisticsFile.h"
#include "llvm/Support/xxhash.h"

using namespace quantopt;

static void use(const TensorStatistics &statistics) {
  static const CalibratorRegistry calibrators;
  QuantScheme scheme{.mode = QuantScheme::Mode::Affine, .qType = {4}};
  for (const char *name :
       {"headroom", "mean_extremes", "percentile", "histogram_percentile",
        "entropy", "distribution", "sigmoid"})
    fuzz::accept(calibrators.calibrate(
        {"x", scheme},
        {.histogram = {.numBins = 32, .numSearch = 4}, .calibrator = name},
        statistics));
}

/// The input is the body of a file, as no mutation would get the checksum
/// right.
void fuzz::tryInput(StringRef bytes) {
  accept(StatisticsFile::deserialize(bytes));
  ByteWriter writer{"QOSTATS\n\x01"};
  writer.writeString(bytes);
  writer.write(llvm::xxh3_64bits(bytes));
  std::optional<StatisticsFile> file =
      accept(StatisticsFile::deserialize(writer.bytes));
  if (!file)
    return;
  consumeError(
      file->merge(cantFail(StatisticsFile::deserialize(file->serialize()))));
  std::ignore = file->findMissingShard();
  for (TensorStatistics &statistics :
       llvm::make_second_range(file->statistics.getLayers())) {
    use(statistics);
    statistics.clip({-1, 1});
    if (statistics.getLayout().hasHistograms) {
      use(statistics.extractChannel(0));
      use(statistics.rescale(std::vector(statistics.getLayout().count, 3.0F)));
    }
  }
}
