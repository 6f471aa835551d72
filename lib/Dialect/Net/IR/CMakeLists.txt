quantopt_add_library(QuantOptNetDialect
  BinaryOps.cpp
  ChannelLinks.cpp
  Constants.cpp
  CoreOps.cpp
  IntegerOps.cpp
  JsonAttr.cpp
  LinearOps.cpp
  NestedOps.cpp
  Nesting.cpp
  NetDialect.cpp
  NetInterfaces.cpp
  NetTypes.cpp
  Network.cpp
  OpSupport.cpp
  Ports.cpp
  Resampling.cpp
  ShapeOps.cpp
  ShapeQuery.cpp
  SpatialOps.cpp
  Traversal.cpp
  UnaryOps.cpp
  Variants.cpp

  USES_MLIR
  PUBLIC QuantOptKernels
)
