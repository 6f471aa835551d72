quantopt_add_library(QuantOptQuantization
  Config/AccuracyKeys.cpp
  Config/Config.cpp
  Config/ConfigFiles.cpp
  Config/ConfigKeys.cpp
  Config/ConfigParser.cpp
  Config/ConfigSchema.cpp
  Config/ConfigValues.cpp
  Config/ModelKeys.cpp
  Config/NodeConfig.cpp
  Config/PassOptions.cpp
  Config/SchemeKeys.cpp

  Targets/KeyTables.cpp
  Targets/Target.cpp
  Targets/TargetKeys.cpp
  Targets/TargetRules.cpp
  Targets/TargetUpgrade.cpp

  State/Configuration.cpp
  State/Graft.cpp
  State/Host.cpp
  State/Observers.cpp
  State/OwnSamples.cpp
  State/Precision.cpp
  State/QuantizeState.cpp
  State/RuntimeChoice.cpp
  State/SampleOptions.cpp
  State/SampleSets.cpp
  State/ScaleGroups.cpp
  State/TableChains.cpp
  State/Threads.cpp

  Analysis/Attention.cpp
  Analysis/ChannelClasses.cpp
  Analysis/Costs.cpp
  Analysis/Cuts.cpp
  Analysis/Describing.cpp
  Analysis/Dynamic.cpp
  Analysis/ElementWork.cpp
  Analysis/FewRows.cpp
  Analysis/Fingerprint.cpp
  Analysis/FragileNodes.cpp
  Analysis/LayerWork.cpp
  Analysis/Layouts.cpp
  Analysis/Lengths.cpp
  Analysis/LiveRanges.cpp
  Analysis/Matrices.cpp
  Analysis/Obstacles.cpp
  Analysis/Padding.cpp
  Analysis/Reach.cpp
  Analysis/ReadersView.cpp
  Analysis/Roles.cpp
  Analysis/ShapeProbe.cpp
  Analysis/SharedWeights.cpp
  Analysis/SlowStates.cpp
  Analysis/Speed.cpp
  Analysis/StatePaths.cpp
  Analysis/Taps.cpp
  Analysis/Work.cpp

  Verdict/RuntimeCheck.cpp
  Verdict/RuntimeSessions.cpp
  Verdict/Summary.cpp
  Verdict/Verdict.cpp
  Judge/Classes.cpp
  Judge/Detections.cpp
  Judge/Judge.cpp
  Judge/Judgement.cpp
  Judge/Kinds.cpp
  Judge/Measure.cpp
  Judge/Numbers.cpp
  Judge/OutputParts.cpp
  Judge/Reference.cpp
  Judge/Scenario.cpp
  Judge/Sound.cpp
  Judge/Tokens.cpp

  Weights/Fitter.cpp
  Weights/LayerGrid.cpp
  Weights/ModelWeights.cpp
  Weights/PackedRows.cpp
  Weights/Weights.cpp

  Transforms/Calibrate.cpp
  Transforms/ChannelFactors.cpp
  Transforms/ChooseScales.cpp
  Transforms/Configure.cpp
  Transforms/DecoderDefaults.cpp
  Transforms/EqualizeChannels.cpp
  Transforms/FallBack.cpp
  Transforms/FitWeights.cpp
  Transforms/LegalizeForTarget.cpp
  Transforms/MaskRanges.cpp
  Transforms/NodeConfigs.cpp
  Transforms/PlaceNodes.cpp
  Transforms/Plan.cpp
  Transforms/Rules.cpp
  Transforms/SampleWatch.cpp
  Transforms/StateScales.cpp
  Transforms/StoredWitnesses.cpp
  Transforms/ShareTables.cpp
  Transforms/StretchAttention.cpp
  Transforms/Substitutes.cpp
  Transforms/TosaOutlook.cpp
  Transforms/TrimFlatTails.cpp
  Transforms/UnusedKeys.cpp

  Rewrite/Execution.cpp
  Rewrite/Layers.cpp
  Rewrite/NodeRewriter.cpp
  Rewrite/RewriteQuantized.cpp

  Runtimes/EveryRuntime.cpp
  Runtimes/OnnxRuntime.cpp
  Runtimes/OnnxRuntimeBarriers.cpp
  Runtimes/OpenVino.cpp
  Runtimes/Qnn.cpp
  Runtimes/SpellForRuntime.cpp

  Search/Blame.cpp
  Search/Check.cpp
  Search/HighEffort.cpp
  Search/Search.cpp
  Search/Simulation.cpp
  Search/Trial.cpp

  Planner/Announce.cpp
  Planner/BlockUnits.cpp
  Planner/Estimates.cpp
  Planner/FormatTimes.cpp
  Planner/HostTimes.cpp
  Planner/MinCut.cpp
  Planner/Objective.cpp
  Planner/Options.cpp
  Planner/Planner.cpp
  Planner/Solver.cpp
  Planner/Times.cpp
  Planner/Verifier.cpp

  Pipeline/Pipeline.cpp
  Pipeline/Progress.cpp

  Report/LayerErrors.cpp
  Report/PrintCosts.cpp
  Report/PrintPlan.cpp
  Report/Remedies.cpp
  Report/Report.cpp

  Integer/Casts.cpp
  Integer/IntegerBuilder.cpp
  Integer/IntegerLowering.cpp
  Integer/LowerDecisions.cpp
  Integer/LowerElementwise.cpp
  Integer/LowerLinear.cpp
  Integer/LowerNormalize.cpp
  Integer/LowerToInteger.cpp

  Passes/Passes.cpp
  Passes/SpellForRuntimePass.cpp
  Passes/Steps.cpp

  USES_MLIR
  PUBLIC QuantOptCalibration QuantOptNetTransforms
)

# These loop over every weight.
quantopt_optimize_fully(
  Transforms/ChannelFactors.cpp Transforms/EqualizeChannels.cpp)

# The built-in targets are files like a user's, compiled in as text.
set(built_in "")
foreach(name onnxruntime openvino tensorrt tosa ethos-u55 ethos-u85 qnn gguf
    litert litert-micro)
  file(READ Targets/${name}.yaml text)
  set_property(DIRECTORY APPEND
    PROPERTY CMAKE_CONFIGURE_DEPENDS Targets/${name}.yaml)
  string(APPEND built_in "{\"${name}\", R\"yaml(${text})yaml\"},\n")
endforeach()
file(CONFIGURE OUTPUT BuiltInTargets.inc CONTENT "${built_in}" @ONLY)

file(READ Report/ReportPage.html page)
set_property(DIRECTORY APPEND
  PROPERTY CMAKE_CONFIGURE_DEPENDS Report/ReportPage.html)
file(CONFIGURE OUTPUT ReportPage.inc CONTENT "R\"html(@page@)html\"" @ONLY)
target_include_directories(QuantOptQuantization
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR})
