quantopt_add_library(QuantOptCalibration
  BlockGrid.cpp
  Calibrator.cpp
  CalibratorRegistry.cpp
  ChannelHistograms.cpp
  Distribution.cpp
  DistributionFit.cpp
  DynamicRangeCalibrator.cpp
  Entropy.cpp
  ExactSum.cpp
  FakeQuantizer.cpp
  Histogram.cpp
  LookupTable.cpp
  NormalEquations.cpp
  PackedGrid.cpp
  QuantScheme.cpp
  RangeSearch.cpp
  Rounder.cpp
  Statistics.cpp
  StatisticsFile.cpp
  TableClustering.cpp
  TableDistances.cpp
  TableFitter.cpp
  Thinning.cpp
  UniformGrid.cpp
  Witnesses.cpp

  PUBLIC QuantOptKernels
)

quantopt_optimize_fully(BlockGrid.cpp PackedGrid.cpp Rounder.cpp)
