quantopt_add_library(QuantOptTOSA
  Export.cpp
  Import.cpp
  Schema.cpp

  USES_MLIR
  PUBLIC QuantOptNetDialect
)
target_include_directories(QuantOptTOSA SYSTEM PRIVATE ${FLATBUFFERS_INCLUDE_DIR})
