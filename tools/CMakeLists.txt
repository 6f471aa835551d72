foreach(tool quant-opt quant-run quant-translate)
  quantopt_add_executable(${tool} ${tool}.cpp PRIVATE QuantOptPipelines)
endforeach()

set(onnx_ops ${PROJECT_BINARY_DIR}/reference/OnnxOps.md)
add_custom_command(OUTPUT ${onnx_ops}
  COMMAND quant-translate --list-onnx-ops ${CMAKE_CURRENT_LIST_FILE} -o ${onnx_ops}
  DEPENDS quant-translate)
add_custom_target(quantopt-onnx-ops DEPENDS ${onnx_ops})
add_dependencies(quantopt-reference quantopt-onnx-ops)
