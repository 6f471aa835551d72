quantopt_add_library(QuantOptInterpreter
  BlockChain.cpp
  ControlEvaluators.cpp
  CoreEvaluators.cpp
  ElementwiseEvaluators.cpp
  EvaluatorRegistry.cpp
  Evaluators.cpp
  Generation.cpp
  IndexEvaluators.cpp
  IntegerEvaluators.cpp
  Interpreter.cpp
  LinearEvaluators.cpp
  NodeCache.cpp
  Plan.cpp
  PlanBuilder.cpp
  Program.cpp
  RecurrentEvaluator.cpp
  RescaleEvaluators.cpp
  ShapeEvaluators.cpp
  SignalEvaluators.cpp
  SpatialEvaluators.cpp
  States.cpp
  Stepper.cpp

  USES_MLIR
  PUBLIC QuantOptNetDialect
)
