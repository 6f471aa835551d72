quantopt_add_library(QuantOptConversion
  ChipLimits.cpp
  LayoutTracker.cpp
  LiteRtBuilder.cpp
  LiteRtFilters.cpp
  LiteRtMicro.cpp
  LiteRtPasses.cpp
  LiteRtSharing.cpp
  LiteRtToNet.cpp
  LiteRtToNetElementwise.cpp
  LiteRtToNetLayers.cpp
  LiteRtToNetMoves.cpp
  NetBuilder.cpp
  NetToLiteRt.cpp
  NetToLiteRtElementwise.cpp
  NetToLiteRtLayers.cpp
  NetToLiteRtMoves.cpp
  NetToLiteRtWindows.cpp
  NetToTosa.cpp
  NetToTosaLinear.cpp
  NetToTosaLogic.cpp
  NetToTosaMoves.cpp
  NetToTosaNodes.cpp
  Passes.cpp
  StandIns.cpp
  TosaBuilder.cpp
  TosaReader.cpp
  TosaToNet.cpp
  TosaToNetControl.cpp
  TosaToNetElementwise.cpp
  TosaToNetLayers.cpp
  TosaToNetMoves.cpp
  TosaToNetResize.cpp

  USES_MLIR
  PUBLIC QuantOptNetTransforms
  PRIVATE QuantOptQuantization
)
