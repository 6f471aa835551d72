quantopt_add_library(QuantOptKernels
  Binary.cpp
  Bitwise.cpp
  BlockTypes.cpp
  Blocks.cpp
  Encoding.cpp
  ErrorProducts.cpp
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
  StreamedLinear.cpp
  Unary.cpp
  Window.cpp
  Winograd.cpp

  PUBLIC QuantOptSupport
  PRIVATE DNNL::dnnl hwy::hwy ${CMAKE_DL_LIBS}
)

# Highway compiles each source once per instruction set by including it again.
target_include_directories(QuantOptKernels PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})

# The kernels keep vectors in arrays, which Arm's scalable ones do not allow.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_compile_definitions(QuantOptKernels PRIVATE
    "HWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
endif()

quantopt_optimize_fully(Blocks.cpp BlockTypes.cpp Encoding.cpp
  StreamedLinear.cpp)
