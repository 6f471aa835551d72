foreach(tool quant-opt quant-run quant-translate)
  quantopt_add_executable(${tool} ${tool}.cpp PRIVATE QuantOptPipelines)
endforeach()
