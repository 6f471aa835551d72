quantopt_add_library(QuantOptNetTransforms
  AbsorbCasts.cpp
  Cut.cpp
  FoldConstants.cpp
  Fuse.cpp
  GatherIntegers.cpp
  Passes.cpp
  PromoteHalves.cpp
  RecognizeActivations.cpp
  RecognizeGathers.cpp
  RecognizeNormalizations.cpp
  RestoreHalves.cpp
  Signature.cpp

  USES_MLIR
  PUBLIC QuantOptInterpreter
)

# It loops over every weight.
quantopt_optimize_fully(Fuse.cpp)
