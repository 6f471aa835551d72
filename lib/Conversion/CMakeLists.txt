quantopt_add_library(QuantOptConversion
  LayoutTracker.cpp
  NetBuilder.cpp
  NetToTosa.cpp
  NetToTosaLinear.cpp
  NetToTosaMoves.cpp
  Passes.cpp
  TosaBuilder.cpp
  TosaToNet.cpp

  USES_MLIR
  PUBLIC QuantOptNetTransforms
)
