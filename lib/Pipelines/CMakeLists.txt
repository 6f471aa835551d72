quantopt_add_library(QuantOptPipelines
  FileFormats.cpp
  LoadedModel.cpp
  MlirFiles.cpp
  Model.cpp
  ModelFiles.cpp
  ModelFolders.cpp
  ModelOutput.cpp
  NodeList.cpp
  OnnxRuntimeLibrary.cpp
  OptimizeFile.cpp
  Pipeline.cpp
  Registration.cpp
  ResultFiles.cpp
  Run.cpp
  RuntimeFiles.cpp
  RuntimeLibraries.cpp
  TokenMetrics.cpp

  USES_MLIR
  PUBLIC QuantOptConversion QuantOptGGUF QuantOptLiteRT QuantOptONNX
    QuantOptQuantization QuantOptTOSA
)
set_source_files_properties(Registration.cpp PROPERTIES
  COMPILE_DEFINITIONS QUANTOPT_VERSION="${PROJECT_VERSION}"
  SKIP_PRECOMPILE_HEADERS ON)
