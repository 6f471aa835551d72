# The Python module holds the tools too.
add_library(QuantOptTools STATIC
  Tool.cpp quant-lsp-server.cpp quant-opt.cpp quant-run.cpp quant-translate.cpp)
quantopt_configure_target(QuantOptTools)
target_include_directories(QuantOptTools PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(QuantOptTools PUBLIC QuantOptPipelines)
target_compile_options(QuantOptTools PRIVATE $<$<CONFIG:Release>:-O1>)
target_compile_definitions(QuantOptTools PRIVATE
  $<$<BOOL:${QUANTOPT_STATIC}>:QUANTOPT_STATIC>)

foreach(tool quant-opt quant-run quant-translate quant-lsp-server)
  quantopt_add_executable(${tool} Main.cpp PRIVATE QuantOptTools)
  target_compile_definitions(${tool} PRIVATE QUANTOPT_TOOL="${tool}")
  if(SKBUILD)
    set_target_properties(${tool} PROPERTIES EXCLUDE_FROM_ALL ON)
  else()
    quantopt_install(${tool} ${CMAKE_INSTALL_BINDIR})
  endif()
endforeach()

if(NOT QUANTOPT_STATIC)
  add_library(QuantOptPlugin MODULE Plugin.cpp)
  quantopt_configure_target(QuantOptPlugin)
  target_link_libraries(QuantOptPlugin PRIVATE QuantOptPipelines)
  quantopt_install(QuantOptPlugin ${CMAKE_INSTALL_LIBDIR})
endif()

set(onnx_ops ${PROJECT_BINARY_DIR}/reference/OnnxOps.md)
add_custom_command(OUTPUT ${onnx_ops}
  COMMAND quant-translate --list-onnx-ops -o ${onnx_ops}
  DEPENDS quant-translate QuantOptONNX)
set(schema ${PROJECT_BINARY_DIR}/reference/config.schema.json)
add_custom_command(OUTPUT ${schema}
  COMMAND quant-opt --print-config-schema -o ${schema}
  DEPENDS quant-opt QuantOptQuantization)
add_custom_target(quantopt-listings DEPENDS ${onnx_ops} ${schema})
add_dependencies(quantopt-reference quantopt-listings)
