find_package(GTest REQUIRED)

quantopt_add_executable(quantopt-unit-tests
  BackwardTest.cpp
  BlocksTest.cpp
  CalibratorTest.cpp
  CgroupTest.cpp
  ElementwiseKernelTest.cpp
  InterpreterTest.cpp
  LinearKernelTest.cpp
  MeasureTest.cpp
  MethodsTest.cpp
  QuantSchemeTest.cpp
  QuantizeStateTest.cpp
  SolverTest.cpp
  StatisticsTest.cpp
  SupportTest.cpp
  TableTest.cpp
  TraversalTest.cpp
  WitnessesTest.cpp

  PRIVATE QuantOptPipelines GTest::gtest_main hwy::hwy
)
target_include_directories(quantopt-unit-tests PRIVATE
  ${PROJECT_SOURCE_DIR}/lib/Quantization
)
