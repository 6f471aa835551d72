quantopt_add_library(QuantOptCalibration
  Calibrator.cpp
  CalibratorRegistry.cpp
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
  Statistics.cpp
  StatisticsFile.cpp
  TableClustering.cpp
  TableDistances.cpp
  TableFitter.cpp

  PUBLIC QuantOptKernels
)
