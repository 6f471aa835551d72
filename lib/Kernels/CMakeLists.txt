quantopt_add_library(QuantOptKernels
  Binary.cpp
  FloatLinear.cpp
  Indexing.cpp
  IntegerGemm.cpp
  IntegerLinear.cpp
  Normalize.cpp
  Pool.cpp
  Quantize.cpp
  Reduce.cpp
  Resample.cpp
  Rescale.cpp
  Scan.cpp
  Unary.cpp
  Window.cpp

  PUBLIC QuantOptSupport
  PRIVATE DNNL::dnnl hwy::hwy ${CMAKE_DL_LIBS}
)

# Highway compiles each source once per instruction set by including it again.
target_include_directories(QuantOptKernels PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
