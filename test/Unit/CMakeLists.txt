find_package(GTest REQUIRED)

quantopt_add_executable(quantopt-unit-tests
  BackwardTest.cpp
  BlocksTest.cpp
  CalibratorTest.cpp
  CgroupTest.cpp
  ElementwiseKernelTest.cpp
  InterpreterTest.cpp
  LinearKernelTest.cpp
  MethodsTest.cpp
  QuantSchemeTest.cpp
  QuantizeStateTest.cpp
  StatisticsTest.cpp
  SupportTest.cpp
  TableTest.cpp
  TraversalTest.cpp
  WitnessesTest.cpp

  PRIVATE QuantOptPipelines GTest::gtest_main hwy::hwy
)
