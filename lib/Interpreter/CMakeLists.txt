quantopt_add_library(QuantOptInterpreter
  CoreEvaluators.cpp
  ElementwiseEvaluators.cpp
  Evaluators.cpp
  IntegerEvaluators.cpp
  Interpreter.cpp
  LinearEvaluators.cpp
  Plan.cpp
  PlanBuilder.cpp
  ResizeEvaluator.cpp
  ShapeEvaluators.cpp
  SpatialEvaluators.cpp

  USES_MLIR
  PUBLIC QuantOptNetDialect
)
