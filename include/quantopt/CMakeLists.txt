add_subdirectory(Dialect/Net/IR)
add_subdirectory(Interpreter)
add_subdirectory(Dialect/Net/Transforms)
add_subdirectory(Quantization)
