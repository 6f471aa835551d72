//===- Calibrate.cpp - The work of --calibrate ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Attention.h"
#include "Analysis/ChannelClasses.h"
#include "Analysis/Describing.h"
#include "Analysis/Fingerprint.h"
#include "Analysis/Reach.h"
#include "State/Parts.h"
#include "State/SampleSets.h"
#include "State/Threads.h"
#include "Transforms/Rules.h"
#include "Transforms/SampleWatch.h"
#include "Transforms/StoredWitnesses.h"
#include "Transforms/Transforms.h"
#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Interpreter/Interpreter.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Support/Memory.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace quantopt;
using Stage = QuantizeState::Stage;

/// What to keep for `value`. It follows from the graph, not the method, so that
/// any method can work from the same statistics.
static ChannelLayout chooseLayout(Value value, const ChannelClasses &classes,
                                  const QuantizeState &state) {
  constexpr size_t kMaxResultChannels = 4096;
  std::optional<size_t> axis = classes.getAxis(value);
  if (!axis)
    return {};
  size_t count = net::getTensorType(value).getDimSize(*axis);
  bool mayLeavePerChannel =
      state.isResult(value) &&
      (count <= kMaxResultChannels ||
       state.getNodeConfig(value).output == NodeConfig::Output::Ch);
  // With an adapter, these can be rescaled even if they are pinned.
  bool mayAdapt =
      axis == 1 || llvm::any_of(value.getUses(), [&](OpOperand &use) {
        return isa<net::WeightedOpInterface>(use.getOwner()) &&
               classes.passesFactors(use);
      });
  return {axis, count,
          mayLeavePerChannel || (mayAdapt && count <= 4 * kMaxResultChannels) ||
              classes.canRescale(value)};
}

namespace {

struct Watcher {
  Value value;
  std::unique_ptr<FakeQuantizer> quantizer;
  std::unique_ptr<Calibrator> calibrator;
};

} // namespace

/// The tensor that has the very elements of `value`, if nothing needs to know
/// more of `value` than those.
static Value findTwin(Value value, const ChannelClasses &classes,
                      const QuantizeState &state) {
  Operation *node = value.getDefiningOp();
  if (!node || !node->hasTrait<net::Rearranges>() || state.isResult(value) ||
      classes.canRescale(value) ||
      llvm::any_of(value.getUses(), [&](OpOperand &use) {
        auto reader = dyn_cast<net::WeightedOpInterface>(use.getOwner());
        return classes.passesFactors(use) ||
               (reader && net::isConstant(reader.getWeights()));
      }))
    return nullptr;
  Value source = node->getOperand(0);
  return source.getDefiningOp<net::NodeOpInterface>() ? source : nullptr;
}

/// A NaN spreads through the network, so each sample is named only once.
static void warnOfNonFinite(ArrayRef<Watcher> watchers, func::FuncOp network) {
  // These are meant to hold infinities.
  DenseSet<Value> masks;
  for (const MaskedAttention &attention : findMaskedAttention(network)) {
    masks.insert_range(attention.masks);
    masks.insert_range(attention.masked);
  }
  llvm::StringSet<> named;
  for (const Watcher &watcher : watchers)
    for (const std::string &sample : watcher.calibrator->getNonFiniteSamples())
      if (!masks.contains(watcher.value) && named.insert(sample).second)
        emitWarning(watcher.value.getLoc())
            << sample << ": tensor '" << watcher.quantizer->getTensorName()
            << "' holds NaN or infinity, which is left out of the ranges";
}

bool quantopt::observesLayersOnly(const QuantConfig &config) {
  return config.observesLayersOnly && config.node.hasDynamicBlocks() &&
         config.savePath.empty();
}

static bool mattersToBlocks(Value value, const ChannelClasses &classes,
                            const QuantizeState &state) {
  auto needsRange = [&](Operation *op) {
    return op && net::isNode(op) && op->getNumResults() != 0 &&
           !state.getNodeConfig(op->getResult(0)).keepsFloatTensors();
  };
  return isa<BlockArgument>(value) || classes.canRescale(value) ||
         state.getNodeConfig(value).output ||
         needsRange(value.getDefiningOp()) ||
         llvm::any_of(value.getUsers(), [&](Operation *user) {
           return needsRange(user) || (isa<net::WeightedOpInterface>(user) &&
                                       net::isConstant(user->getOperand(1)));
         });
}

/// Statistics that are stored or reported must serve any configuration.
static TensorStatistics::Detail
chooseDetail(const QuantizeState &state,
             const CalibratorRegistry &calibrators) {
  using enum TensorStatistics::Detail;
  const QuantConfig &config = state.getConfig();
  if (!state.getParts().evidence.hasOneUse || !config.savePath.empty())
    return ChannelHistograms;
  bool readsHistograms = config.goal.isSet() || config.tables.maxTables ||
                         config.tables.tolerance || state.getTarget().maxTables;
  bool rescales = false;
  for (Value value : net::getNamedValues(state.getNetwork())) {
    const NodeConfig &node = state.getNodeConfig(value);
    if (node.output)
      return ChannelHistograms;
    rescales |= node.crossLayer;
    readsHistograms |= !node.keepsFloatTensors() &&
                       calibrators.readsHistogram(node.calibration);
  }
  return !readsHistograms ? Totals : rescales ? ChannelHistograms : Histogram;
}

static Error gatherStatistics(QuantizeState &state, StatisticsFile &file) {
  DynamicRangeCalibrator &statistics = file.statistics;
  func::FuncOp network = state.getNetwork();
  const Host &host = Host::get(*network.getContext());
  NodeSet skipped = findUncalibrated(state);
  QO_ASSIGN(std::unique_ptr<Interpreter> interpreter,
            Interpreter::create(network, skipped));
  interpreter->getProgram().getCache().allowRounding(NodeCache::Rounding::All);
  QO_ASSIGN(SampleSourcePtr samples, streamCalibrationSamples(state));

  QO_ASSIGN(samples,
            hidePadding(samples, network, *interpreter, getNumThreads(state)));
  ChannelClasses classes(network);
  TensorStatistics::Detail detail = chooseDetail(state, host.calibrators);
  std::vector<Watcher> watchers;
  SmallVector<std::pair<Value, Value>> twins;
  for (Value value : net::getNamedValues(network)) {
    Operation *owner = value.getDefiningOp()
                           ? value.getDefiningOp()
                           : value.getParentBlock()->getParentOp();
    if (!net::isF32Tensor(value) || skipped.contains(owner))
      continue;
    bool isSparse = observesLayersOnly(state.getConfig());
    if (isSparse && !mattersToBlocks(value, classes, state))
      continue;
    if (Value twin = isSparse ? nullptr : findTwin(value, classes, state)) {
      twins.emplace_back(value, twin);
      continue;
    }
    const NodeConfig &config = state.getNodeConfig(value);
    Watcher &watcher = watchers.emplace_back(
        value, std::make_unique<FakeQuantizer>(net::getTensorName(value),
                                               config.getActivationScheme()));
    QO_ASSIGN(watcher.calibrator,
              host.calibrators.create(*watcher.quantizer, config.calibration));
    watcher.calibrator->setDetail(detail);
    QO_TRY(watcher.calibrator
               ->prepare(interpreter->getHooks(),
                         chooseLayout(value, classes, state))
               .takeError());
  }

  SampleWatch watch(*samples, state);
  QO_TRY(runSamples(*interpreter, watch,
                    {getNumThreads(state), "Calibrating", host.progress}));

  const SampleSource &given = *state.getGivenSamples();
  if (StringRef model = net::getSourceFile(network);
      !model.empty() && (given.readsImages() || given.runsModel()))
    state.getModule()->setAttr(net::kSourceAttr,
                               StringAttr::get(network.getContext(), model));
  warnOfNonFinite(watchers, network);
  watch.warnOfOutliers();
  file.witnesses = watch.takeWitnesses();
  file.witnesses->areGenerated = state.getParts().evidence.areSamplesGenerated;
  for (Watcher &watcher : watchers) {
    QO_ASSIGN(TensorStatistics tensor, watcher.calibrator->takeStatistics());
    QO_TRY(statistics.merge(watcher.quantizer->getTensorName(),
                            std::move(tensor)));
  }
  for (auto [value, twin] : twins)
    QO_TRY(statistics.merge(
        net::getTensorName(value),
        statistics.find(net::getTensorName(twin))->withoutChannels()));
  return Error::success();
}

Error quantopt::recalibrate(QuantizeState &copy, SampleSourcePtr samples) {
  Evidence &evidence = copy.getParts().evidence;
  evidence.samples = std::move(samples);
  evidence.hasOneUse = true;
  StatisticsFile file;
  QO_TRY(gatherStatistics(copy, file));
  evidence.statistics = std::move(file.statistics);
  evidence.witnesses = std::make_shared<Witnesses>(std::move(*file.witnesses));
  return Error::success();
}

static Error loadStatistics(const QuantizeState &state,
                            StatisticsFile &merged) {
  for (const std::string &path : state.getConfig().loadPaths) {
    QO_ASSIGN(StatisticsFile file, StatisticsFile::load(path));
    QO_TRY(inContext(path, merged.merge(std::move(file))));
  }
  if (std::optional<Shard> missing = merged.findMissingShard())
    emitWarning(state.getModule().getLoc())
        << "the statistics lack shard " << missing->index << "/"
        << missing->count << "; add its file to 'statistics.load_path'";
  return Error::success();
}

/// Nothing but NaN would give an input the range of a constant zero.
static Error checkHasValues(const QuantizeState &state,
                            const DynamicRangeCalibrator &statistics) {
  for (const InputSpec &input : net::getInputSpecs(state.getNetwork())) {
    const TensorStatistics *tensor = statistics.find(input.name);
    if (tensor && tensor->getRange().isEmpty() &&
        tensor->getNumNonFinite() != 0)
      return makeError("input '{0}' is never finite; check the samples",
                       input.name);
  }
  return Error::success();
}

Error quantopt::checkGoalIsMeasurable(const QuantizeState &state) {
  const Goal &goal = state.getConfig().goal;
  if (!goal.sqnr && !goal.topOneDrop)
    return Error::success();
  NodeSet unrunnable = findUnrunnable(state.getNetwork());
  for (Operation *op : net::getAllOps(state.getBody()))
    if (unrunnable.contains(op) && isa<net::WeightedOpInterface>(op) &&
        net::isConstant(op->getOperand(1)) &&
        !state.getNodeConfig(op->getResult(0)).staysFloat)
      return makeError(
          "{0}: the goal cannot be measured, since {1} is behind an op that "
          "cannot run; add the layers behind that op to 'float_node_list', or "
          "quantize in Python with onnxruntime installed",
          state.getConfig().locate(goal.sqnr ? "goal.sqnr" : "goal.top1_drop"),
          net::describeNode(op));
  return Error::success();
}

Error quantopt::calibrateNetwork(QuantizeState &state,
                                 std::optional<StatisticsFile> given) {
  if (state.getStage() == Stage::Float || state.getStage() >= Stage::Quantized)
    return makeError("only a configured float network can be calibrated");
  QO_TRY(checkNoStepHasRun(state));
  QO_TRY(checkGoalIsMeasurable(state));
  net::PassLog log("calibrate", state.getModule().getLoc());
  state.removeObservers();
  const QuantConfig &config = state.getConfig();
  Evidence &evidence = state.getParts().evidence;
  evidence.witnesses = nullptr;
  StatisticsFile file;
  if (given || !config.loadPaths.empty() || !config.savePath.empty())
    file.fingerprint = computeFingerprint(state.getNetwork());
  state.hasImportedStatistics() = given.has_value();
  if (given)
    QO_TRY(file.merge(std::move(*given)));
  if (!given && config.loadPaths.empty()) {
    file.shards = {config.shard};
    QO_TRY(gatherStatistics(state, file));
    trimHeap();
  } else {
    QO_TRY(loadStatistics(state, file));
    // A later pass may run them, so a mistake in them shows now.
    if (!state.getGivenSamples() && !config.data.empty() &&
        !config.wantsNoise()) {
      QO_ASSIGN(state.getGivenSamples(), openSamples(config.data, state));
    }
  }
  QO_TRY(checkHasValues(state, file.statistics));
  if (file.witnesses) {
    evidence.witnesses = adoptWitnesses(std::move(*file.witnesses), config);
    file.witnesses = *evidence.witnesses;
  }
  if (!config.savePath.empty())
    QO_TRY(file.save(config.savePath));

  state.getStatistics() = std::move(file.statistics);
  for (Value value : net::getNamedValues(state.getNetwork()))
    if (const TensorStatistics *tensor = state.findStatistics(value))
      net::logDecision("observed", value, "has the range {0}",
                       formatRange(tensor->getRange()));
  state.setStage(Stage::Calibrated);
  fallBackOnWeights(state);
  // The statistics may have shown further states.
  QO_TRY(widenStates(state));
  state.insertObservers();
  return Error::success();
}
