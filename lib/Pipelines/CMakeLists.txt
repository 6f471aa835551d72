quantopt_add_library(QuantOptPipelines
  ModelFiles.cpp
  Registration.cpp
  ResultFiles.cpp
  Run.cpp

  USES_MLIR
  PUBLIC QuantOptConversion QuantOptONNX QuantOptQuantization
)
