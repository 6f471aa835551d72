quantopt_add_library(QuantOptInterpreter
  CoreEvaluators.cpp
  ElementwiseEvaluators.cpp
  EvaluatorRegistry.cpp
  Evaluators.cpp
  IntegerEvaluators.cpp
  Interpreter.cpp
  LinearEvaluators.cpp
  Plan.cpp
  PlanBuilder.cpp
  RescaleEvaluators.cpp
  ShapeEvaluators.cpp
  SpatialEvaluators.cpp

  USES_MLIR
  PUBLIC QuantOptNetDialect
)
