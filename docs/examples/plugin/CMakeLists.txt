cmake_minimum_required(VERSION 3.25)
project(Acme LANGUAGES CXX)
if(NOT TARGET QuantOpt::Quantization)
  find_package(QuantOpt REQUIRED)
endif()

set(includes ${QUANTOPT_INCLUDE_DIR} ${MLIR_INCLUDE_DIRS})
list(TRANSFORM includes PREPEND -I)
foreach(part dialect-decls dialect-defs op-decls op-defs)
  add_custom_command(OUTPUT ${part}.inc DEPENDS Acme.td
    COMMAND mlir-tblgen -gen-${part} -dialect=acme ${includes}
      ${PROJECT_SOURCE_DIR}/Acme.td -o ${part}.inc)
  list(APPEND generated ${part}.inc)
endforeach()

add_library(Acme MODULE Acme.cpp ${generated})
target_include_directories(Acme SYSTEM PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(Acme PRIVATE QuantOpt::Quantization)
