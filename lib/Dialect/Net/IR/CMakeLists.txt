quantopt_add_library(QuantOptNetDialect
  BinaryOps.cpp
  ChannelLinks.cpp
  Constants.cpp
  CoreOps.cpp
  JsonAttr.cpp
  LinearOps.cpp
  NetDialect.cpp
  NetInterfaces.cpp
  NetTypes.cpp
  Network.cpp
  OpSupport.cpp
  ShapeOps.cpp
  ShapeQuery.cpp
  SpatialOps.cpp
  Traversal.cpp
  UnaryOps.cpp

  USES_MLIR
  PUBLIC QuantOptKernels
)
