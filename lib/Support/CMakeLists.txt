quantopt_add_library(QuantOptSupport
  ArrayFile.cpp
  FileLedger.cpp
  Files.cpp
  Hooks.cpp
  ImageDecoding.cpp
  ImageOrientation.cpp
  ImagePreprocessing.cpp
  Job.cpp
  Json.cpp
  Labels.cpp
  Limits.cpp
  Memory.cpp
  Metrics.cpp
  Names.cpp
  Npy.cpp
  OutputFiles.cpp
  Parallel.cpp
  Progress.cpp
  QuantParams.cpp
  SampleBinding.cpp
  SampleFiles.cpp
  SamplePaths.cpp
  SampleStream.cpp
  Samples.cpp
  Shape.cpp
  StridedLoop.cpp
  Tensor.cpp
  ThreadPool.cpp

  PUBLIC LLVM Threads::Threads
  PRIVATE JPEG::JPEG PkgConfig::LibZip PNG::PNG
)
