quantopt_add_library(QuantOptKernels
  Binary.cpp
  Bitwise.cpp
  Blocks.cpp
  Encoding.cpp
  FloatLinear.cpp
  Gemm.cpp
  Indexing.cpp
  IntegerLinear.cpp
  Normalize.cpp
  OneDnn.cpp
  Pool.cpp
  Quantize.cpp
  Reduce.cpp
  Resample.cpp
  Rescale.cpp
  RescaleBytes.cpp
  RoundedLinear.cpp
  Scan.cpp
  Signal.cpp
  Unary.cpp
  Window.cpp
  Winograd.cpp

  PUBLIC QuantOptSupport
  PRIVATE DNNL::dnnl hwy::hwy ${CMAKE_DL_LIBS}
)

# Highway compiles each source once per instruction set by including it again.
target_include_directories(QuantOptKernels PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})

quantopt_optimize_fully(Blocks.cpp Encoding.cpp)
