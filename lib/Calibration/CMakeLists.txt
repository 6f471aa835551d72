quantopt_add_library(QuantOptCalibration
  BlockRounding.cpp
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
  QuantScheme.cpp
  RangeSearch.cpp
  SecondOrder.cpp
  Statistics.cpp
  StatisticsFile.cpp
  TableClustering.cpp
  TableDistances.cpp
  TableFitter.cpp
  Thinning.cpp
  WeightRounding.cpp
  Witnesses.cpp

  PUBLIC QuantOptKernels
)

quantopt_optimize_fully(BlockRounding.cpp)
