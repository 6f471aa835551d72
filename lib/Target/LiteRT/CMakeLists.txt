quantopt_add_library(QuantOptLiteRT
  Export.cpp
  Import.cpp
  PackedFiles.cpp
  Schema.cpp
  Tensors.cpp

  USES_MLIR
  PUBLIC QuantOptNetDialect
)
target_include_directories(QuantOptLiteRT SYSTEM PRIVATE ${FLATBUFFERS_INCLUDE_DIR})
