# A package name of our own keeps these classes apart from those of a host
# program that links ONNX too.
file(READ ${ONNX_SCHEMA} schema)
string(REPLACE "package onnx;" "package quantopt.onnx;" schema "${schema}")
# Older schemas lack the fields that inlining a function needs.
if(NOT schema MATCHES "attribute_proto = 11")
  string(REPLACE "\nmessage FunctionProto {"
    "\nmessage FunctionProto { repeated AttributeProto attribute_proto = 11;"
    schema "${schema}")
endif()
if(NOT schema MATCHES "overload = 8")
  string(REPLACE "\nmessage FunctionProto {"
    "\nmessage FunctionProto { optional string overload = 13;" schema "${schema}")
  string(REPLACE "\nmessage NodeProto {"
    "\nmessage NodeProto { optional string overload = 8;" schema "${schema}")
endif()
set(generated ${CMAKE_CURRENT_BINARY_DIR})
file(CONFIGURE OUTPUT ${generated}/schema.proto CONTENT "${schema}" @ONLY)
add_custom_command(OUTPUT ${generated}/schema.pb.cc ${generated}/schema.pb.h
  COMMAND protobuf::protoc --cpp_out=${generated} -I${generated} schema.proto
  DEPENDS ${generated}/schema.proto)
set_source_files_properties(${generated}/schema.pb.cc
  PROPERTIES COMPILE_OPTIONS -w)

quantopt_add_library(QuantOptONNX
  Annotations.cpp
  Attention.cpp
  Composer.cpp
  Composites.cpp
  CutGraph.cpp
  Export.cpp
  ExportFunctions.cpp
  ExportLayers.cpp
  ExportOps.cpp
  ExportedValues.cpp
  GraphExporter.cpp
  GraphImporter.cpp
  GraphWriter.cpp
  Graphs.cpp
  Import.cpp
  ImportAttention.cpp
  ImportControl.cpp
  ImportCrop.cpp
  ImportEinsum.cpp
  ImportElementwise.cpp
  ImportForeign.cpp
  ImportFused.cpp
  ImportFusedAttention.cpp
  ImportGroupQuery.cpp
  ImportIndex.cpp
  ImportInteger.cpp
  ImportLinear.cpp
  ImportNorm.cpp
  ImportQuantized.cpp
  ImportRecurrent.cpp
  ImportReduce.cpp
  ImportShape.cpp
  ImportSignal.cpp
  ImportSpatial.cpp
  InlineFunctions.cpp
  ModelParser.cpp
  ModelSerializer.cpp
  NodeReader.cpp
  Opsets.cpp
  SparseTensors.cpp
  Tensors.cpp
  UpgradeNodes.cpp
  ${generated}/schema.pb.cc

  USES_MLIR
  PUBLIC QuantOptNetTransforms
  PRIVATE protobuf::libprotobuf-lite
)
target_include_directories(QuantOptONNX SYSTEM PRIVATE ${generated})
