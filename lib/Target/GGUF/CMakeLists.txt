quantopt_add_library(QuantOptGGUF
  Architecture.cpp
  Container.cpp
  Decoder.cpp
  Export.cpp
  Import.cpp

  USES_MLIR
  PUBLIC QuantOptNetDialect
)
