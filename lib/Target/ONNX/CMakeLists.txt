# A package name of our own keeps these classes apart from those of a host
# program that links ONNX too.
file(READ ${ONNX_SCHEMA} schema)
string(REPLACE "package onnx;" "package quantopt.onnx;" schema "${schema}")
set(generated ${CMAKE_CURRENT_BINARY_DIR})
file(CONFIGURE OUTPUT ${generated}/schema.proto CONTENT "${schema}" @ONLY)
add_custom_command(OUTPUT ${generated}/schema.pb.cc ${generated}/schema.pb.h
  COMMAND protobuf::protoc --cpp_out=${generated} -I${generated} schema.proto
  DEPENDS ${generated}/schema.proto)
set_source_files_properties(${generated}/schema.pb.cc
  PROPERTIES COMPILE_OPTIONS -w)

quantopt_add_library(QuantOptONNX
  Export.cpp
  ExportOps.cpp
  GraphWriter.cpp
  Import.cpp
  ImportElementwise.cpp
  ImportLinear.cpp
  ImportQuantized.cpp
  ImportShape.cpp
  ImportSpatial.cpp
  NodeReader.cpp
  Tensors.cpp
  ${generated}/schema.pb.cc

  USES_MLIR
  PUBLIC QuantOptNetTransforms
  PRIVATE protobuf::libprotobuf-lite
)
target_include_directories(QuantOptONNX SYSTEM PRIVATE ${generated})
