quantopt_add_library(QuantOptQuantization
  Calibrate.cpp
  ChannelClasses.cpp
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
