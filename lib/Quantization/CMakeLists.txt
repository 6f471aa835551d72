quantopt_add_library(QuantOptQuantization
  Calibrate.cpp
  ChannelClasses.cpp
  ChannelFactors.cpp
  Config.cpp
  ConfigKeys.cpp
  ConfigParser.cpp
  ConfigValues.cpp
  Configure.cpp
  Equalize.cpp
  Fingerprint.cpp
  Grouping.cpp
  Host.cpp
  NodeConfigs.cpp
  Passes.cpp
  Placement.cpp
  Quantize.cpp
  QuantizeState.cpp
  ScaleGroups.cpp
  Target.cpp
  Weights.cpp

  USES_MLIR
  PUBLIC QuantOptCalibration QuantOptNetTransforms
)

# These loop over every weight.
quantopt_optimize_fully(ChannelFactors.cpp Equalize.cpp)
