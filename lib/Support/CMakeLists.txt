quantopt_add_library(QuantOptSupport
  ArrayFile.cpp
  Files.cpp
  Hooks.cpp
  ImageDecoding.cpp
  ImagePreprocessing.cpp
  Json.cpp
  Limits.cpp
  Metrics.cpp
  Names.cpp
  Npy.cpp
  Parallel.cpp
  Progress.cpp
  QuantParams.cpp
  SampleFiles.cpp
  Samples.cpp
  Shape.cpp
  StridedLoop.cpp
  Tensor.cpp

  PUBLIC LLVM Threads::Threads
  PRIVATE JPEG::JPEG PkgConfig::LibZip PNG::PNG
)
