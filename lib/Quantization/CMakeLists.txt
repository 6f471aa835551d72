quantopt_add_library(QuantOptQuantization
  Attention.cpp
  Calibrate.cpp
  ChannelClasses.cpp
  ChannelFactors.cpp
  Config.cpp
  ConfigKeys.cpp
  ConfigParser.cpp
  ConfigSchema.cpp
  ConfigValues.cpp
  Configure.cpp
  Embeddings.cpp
  Equalize.cpp
  Execution.cpp
  Fingerprint.cpp
  FlatTails.cpp
  Grouping.cpp
  HighEffort.cpp
  Host.cpp
  Integer/Casts.cpp
  Integer/IntegerBuilder.cpp
  Integer/LowerElementwise.cpp
  Integer/LowerLinear.cpp
  Integer/LowerNormalize.cpp
  Integer/LowerToInteger.cpp
  Judge.cpp
  LayerErrors.cpp
  Legalize.cpp
  MixedPrecision.cpp
  NodeConfigs.cpp
  NodeRewriter.cpp
  Obstacles.cpp
  Padding.cpp
  PassOptions.cpp
  Passes.cpp
  Placement.cpp
  Quantize.cpp
  QuantizeState.cpp
  Report.cpp
  SampleSets.cpp
  ScaleGroups.cpp
  ShareTables.cpp
  Summary.cpp
  TableChains.cpp
  Target.cpp
  TargetRules.cpp
  Trial.cpp
  WeightRefiner.cpp
  Weights.cpp
  WeightsAhead.cpp

  USES_MLIR
  PUBLIC QuantOptCalibration QuantOptNetTransforms
)

# These loop over every weight.
quantopt_optimize_fully(ChannelFactors.cpp Equalize.cpp)

# The built-in targets are files like a user's, compiled in as text.
set(built_in "")
foreach(name onnxruntime openvino tensorrt tosa)
  file(READ Targets/${name}.yaml text)
  set_property(DIRECTORY APPEND
    PROPERTY CMAKE_CONFIGURE_DEPENDS Targets/${name}.yaml)
  string(APPEND built_in "{\"${name}\", R\"yaml(${text})yaml\"},\n")
endforeach()
file(CONFIGURE OUTPUT BuiltInTargets.inc CONTENT "${built_in}" @ONLY)

file(READ ReportPage.html page)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ReportPage.html)
file(CONFIGURE OUTPUT ReportPage.inc CONTENT "R\"html(@page@)html\"" @ONLY)
target_include_directories(QuantOptQuantization
  PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
