# Without QUANTOPT_BUILD_FUZZERS these targets exist only for utils/lint.
add_library(QuantOptFuzzing OBJECT EXCLUDE_FROM_ALL Exercise.cpp Fuzzing.cpp)
quantopt_configure_target(QuantOptFuzzing)
target_link_libraries(QuantOptFuzzing PUBLIC QuantOptPipelines)

foreach(subject Array Config Gguf Interpreter LiteRt Onnx Statistics Tosa)
  string(TOLOWER quantopt-${subject}-fuzzer name)
  quantopt_add_executable(${name} ${subject}Fuzzer.cpp PRIVATE QuantOptFuzzing)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer
    LINKER:--export-dynamic-symbol=__asan_default_options)
  if(NOT QUANTOPT_BUILD_FUZZERS)
    set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endforeach()
