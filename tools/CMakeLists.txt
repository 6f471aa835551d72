add_library(QuantOptTool OBJECT Tool.cpp)
quantopt_configure_target(QuantOptTool)
target_link_libraries(QuantOptTool PUBLIC QuantOptPipelines)

foreach(tool quant-opt quant-run quant-translate quant-lsp-server)
  quantopt_add_executable(${tool} ${tool}.cpp PRIVATE QuantOptTool)
  quantopt_install(${tool} ${CMAKE_INSTALL_BINDIR})
endforeach()

add_library(QuantOptPlugin MODULE Plugin.cpp)
quantopt_configure_target(QuantOptPlugin)
target_link_libraries(QuantOptPlugin PRIVATE QuantOptPipelines)
quantopt_install(QuantOptPlugin ${CMAKE_INSTALL_LIBDIR})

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
