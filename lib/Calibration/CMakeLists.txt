quantopt_add_library(QuantOptCalibration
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
  QuantScheme.cpp
  RangeSearch.cpp
  SecondOrder.cpp
  Statistics.cpp
  StatisticsFile.cpp
  TableClustering.cpp
  TableDistances.cpp
  TableFitter.cpp
  WeightRounding.cpp
  Witnesses.cpp

  PUBLIC QuantOptKernels
)
