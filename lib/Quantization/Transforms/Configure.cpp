//===- Configure.cpp - The work of --configure ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Costs.h"
#include "Config/ConfigKeys.h"
#include "Judge/OutputParts.h"
#include "State/Parts.h"
#include "Transforms/StoredWitnesses.h"
#include "Transforms/Transforms.h"
#include "mlir/Transforms/RegionUtils.h"
#include "quantopt/Dialect/Net/IR/CutNames.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"
#include "quantopt/Dialect/Net/Transforms/Cut.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Support/Names.h"

using namespace mlir;
using namespace quantopt;
using Stage = QuantizeState::Stage;

/// Fails if a region reads a float tensor from outside, because the rewrite
/// casts only operands.
static Error checkNoCaptures(func::FuncOp network) {
  for (Operation *op : net::getAllOps(network.front())) {
    llvm::SetVector<Value> captured;
    getUsedValuesDefinedAbove(op->getRegions(), captured);
    if (llvm::any_of(captured, net::isF32Tensor))
      return makeError(
          "{0} reads a tensor inside its region; pass that as an operand",
          net::describeNode(op));
  }
  return Error::success();
}

/// Applies "SHAPE" to the input at `position`, or "NAME:SHAPE" to that input.
/// Returns whether that changed anything.
static Expected<bool> fixInputShape(func::FuncOp network, StringRef entry,
                                    size_t position) {
  std::vector<InputSpec> inputs = net::getInputSpecs(network);
  size_t separator = entry.find_last_of(":=");
  if (separator != StringRef::npos) {
    auto names = llvm::map_to_vector(
        inputs, [](const InputSpec &input) { return StringRef(input.name); });
    StringRef name = entry.take_front(separator);
    position = llvm::find(names, name) - names.begin();
    if (position == inputs.size())
      return makeError("no input is named '{0}'{1}", name,
                       suggestNearest(name, names));
    entry = entry.drop_front(separator + 1);
  }
  if (position >= inputs.size())
    return makeError("the model has only {0} inputs", inputs.size());
  std::optional<Shape> shape = parseShape(entry);
  if (!shape)
    return makeError("'{0}' is no shape; write one like 1x3x224x224", entry);
  QO_TRY(checkShape(*shape));
  const InputSpec &input = inputs[position];
  if (!areCompatible(*shape, input.shape))
    return makeError("input '{0}' has shape {1}, which cannot become {2}",
                     input.name, formatShape(input.shape), entry);

  for (auto [extent, known] : llvm::zip_equal(*shape, input.shape))
    extent = std::max(extent, known);
  Value argument = network.getArgument(position);
  argument.setType(net::getTensorType(argument).clone(*shape));
  return *shape != input.shape;
}

/// Drops the symbols of the extents that have become static.
static void forgetFixedSymbols(func::FuncOp network) {
  auto update = [&](Attribute declared, Type type) {
    SmallVector<Attribute> dims(cast<ArrayAttr>(declared).getValue());
    Builder builder(network.getContext());
    for (auto [dim, extent] :
         llvm::zip(dims, cast<ShapedType>(type).getShape()))
      if (!isDynamic(extent))
        dim = builder.getI64IntegerAttr(extent);
    return builder.getArrayAttr(dims);
  };
  for (auto [index, type] : llvm::enumerate(network.getArgumentTypes()))
    if (Attribute dims = network.getArgAttr(index, net::kDimsAttr))
      network.setArgAttr(index, net::kDimsAttr, update(dims, type));
  for (auto [index, type] : llvm::enumerate(network.getResultTypes()))
    if (Attribute dims = network.getResultAttr(index, net::kDimsAttr))
      network.setResultAttr(index, net::kDimsAttr, update(dims, type));
}

/// Whether statistics that were gathered under `a` also serve `b`.
static bool calibratesAlike(const QuantConfig &a, const QuantConfig &b) {
  auto getSampleKeys = [](const QuantConfig &config) {
    return std::tie(config.data, config.image, config.shard,
                    config.maxCalibDataSize, config.fastDistSamples,
                    config.loadPaths, config.savePath, config.state);
  };
  // A fit to a distribution runs only the first few samples.
  auto runsFew = [](const QuantConfig &config) {
    return config.node.calibration.getCalibratorName() == "distribution";
  };
  return getSampleKeys(a) == getSampleKeys(b) && (runsFew(b) || !runsFew(a)) &&
         (observesLayersOnly(b) || !observesLayersOnly(a));
}

Error quantopt::checkNoStepHasRun(const QuantizeState &state) {
  if (auto step =
          state.getModule()->getAttrOfType<StringAttr>(net::kLastStepAttr))
    return makeError("--{0} has run already; start from the module before "
                     "--choose-precision",
                     step.getValue());
  return Error::success();
}

/// Returns whether the inputs or the outputs changed.
static Expected<bool> resolveConfig(QuantizeState &state,
                                    ArrayRef<Setting> options) {
  if (state.getStage() >= Stage::Quantized)
    return makeError(
        "the model is quantized already; start from its float form");
  QO_TRY(checkNoStepHasRun(state));
  QO_TRY(checkNoCaptures(state.getNetwork()));
  // The overrides are matched anew.
  for (Value value : net::getNamedValues(state.getNetwork()))
    state.setNodeConfig(value, state.getConfig().node);
  QO_TRY(claimFiles({}, options));
  QuantConfig config = state.getConfig();
  bool hasOpenScheme =
      state.getStage() == Stage::Float || hasDecoderDefaults(config);
  dropDecoderDefaults(config);
  QO_TRY(config.applyOptions(options));
  if (!StringRef(config.entry).ends_with(state.getNetwork().getName()) &&
      config.entry != state.getConfig().entry)
    return makeError("{0}: 'entry' cannot come through a pipe; give it as an "
                     "option of the pass",
                     config.locate("entry"));
  QO_TRY(claimFiles(config));
  QO_TRY(state.setConfig(config));
  // Rounding such weights again would add a second error to theirs.
  if (BlockType layout = net::findLayout(state.getNetwork());
      layout != BlockType::None)
    return makeError(
        "the model has weights in {0} already; start from its F16 or BF16 file",
        getName(layout));
  if (hasOpenScheme)
    QO_TRY(chooseDecoderDefaults(state));

  state.removeObservers();
  QO_ASSIGN(bool reshaped,
            net::cutNetwork(state.getNetwork(), config.inputs, config.outputs));
  if (state.getStage() == Stage::Float || reshaped)
    recordSourceBytes(state.getNetwork());
  for (auto [position, entry] : llvm::enumerate(config.inputShapes)) {
    QO_ASSIGN(bool changed,
              inContext(config.locate("input_shapes") + ": 'input_shapes'",
                        fixInputShape(state.getNetwork(), entry, position)));
    reshaped |= changed;
  }
  return reshaped;
}

static Error dumpConfig(const QuantConfig &config, ArrayRef<Setting> options) {
  for (const Setting &option : options) {
    if (option.key != "dump_config")
      continue;
    StringRef path = option.values.front();
    return writeConfig(config, path == "true" ? "-" : path);
  }
  return Error::success();
}

/// Records the names at which a target without floats may be cut, before the
/// clean-up merges nodes. The ONNX importer has recorded its tensors' names
/// already.
static void rememberCutNames(const QuantizeState &state) {
  if (state.getTarget().hasFloats ||
      llvm::any_of(state.getBody(),
                   [](Operation &op) { return !net::getCutName(&op).empty(); }))
    return;
  net::assignNodeNames(state.getNetwork());
  for (Operation &op : state.getBody())
    net::setCutName(&op, net::getNodeName(&op));
}

/// Checks the keys for the judge, so that a mistake shows before any sample
/// runs.
static Error checkJudgingKeys(const QuantizeState &state) {
  const QuantConfig &config = state.getConfig();
  const Goal &goal = config.goal;
  bool evaluates = bool(Host::get(*state.getModule().getContext()).evaluate);
  if (goal.labels.empty() ? goal.topOneDrop && !evaluates : !goal.topOneDrop)
    return makeError(
        "{0}: 'goal.top1_drop' and 'goal.labels' need each other",
        config.locate(goal.topOneDrop ? "goal.top1_drop" : "goal.labels"));
  if (config.checkKinds.empty())
    return Error::success();
  return parseKinds(config, findTokenTaps(state.getNetwork())).takeError();
}

LogicalResult quantopt::configureNetwork(QuantizeState &state,
                                         ArrayRef<Setting> options) {
  Location loc = state.getModule().getLoc();
  QuantConfig before = state.getConfig();
  Expected<bool> reshaped = resolveConfig(state, options);
  if (!reshaped)
    return net::report(loc, reshaped.takeError());
  if (state.getStage() == Stage::Float) {
    rememberCutNames(state);
    net::promoteHalves(state.getNetwork());
  }
  // A file with block formats, such as GGUF, implies its graph, so the graph
  // must not change.
  if ((state.getStage() == Stage::Float || *reshaped) &&
      !state.getTarget().hasOnlyFormats() &&
      failed(net::cleanUp(state.getNetwork())))
    return failure();
  if (*reshaped)
    forgetFixedSymbols(state.getNetwork());
  FailureOr<bool> respelled = legalizeForTarget(state);
  if (failed(respelled))
    return failure();
  net::PassLog log("configure", loc);
  if (failed(net::report(loc, checkJudgingKeys(state))) ||
      failed(net::report(loc, attachNodeConfigs(state))) ||
      failed(net::report(loc, placeNodes(state))))
    return failure();
  // At this stage, only the reasons to stay in float are kept.
  state.clearPlan();
  bool hasSameGraph =
      state.getStage() == Stage::Calibrated && !*reshaped && !*respelled;
  if (hasSameGraph && haveSamplesMoved(state, before.data))
    before.data = state.getConfig().data;
  bool keepsStatistics =
      hasSameGraph && calibratesAlike(before, state.getConfig());
  std::shared_ptr<const Witnesses> &witnesses =
      state.getParts().evidence.witnesses;
  if (!keepsStatistics) {
    state.getStatistics().reset();
    witnesses = nullptr;
  } else if (witnesses) {
    witnesses = adoptWitnesses(*witnesses, state.getConfig());
  }
  if (!calibratesAlike(before, state.getConfig()) || *reshaped)
    state.getGivenSamples() = nullptr;
  state.insertObservers();
  state.setStage(keepsStatistics ? Stage::Calibrated : Stage::Configured);
  return net::report(loc, dumpConfig(state.getConfig(), options));
}
