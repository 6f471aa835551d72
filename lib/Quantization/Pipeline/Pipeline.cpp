//===- Pipeline.cpp - The passes of --quantize ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// `--quantize` stands for the list of passes in `addAllPasses`. The passes that
// run one after the other form a *series*:
//
// 1. The first pass opens the series. It takes the statistics out of the
//    module, since writing them back after each pass would be slow.
// 2. Each pass does its work, and records its name in `net.last_step`.
// 3. The rewrite finishes the series.
//
// A pass that is named alone first runs the earlier passes that are missing.
// Then it suspends the series, or, from `--fit-weights` on, runs the rest.
//
// A search quantizes copies, by running the later passes on them. If it settles
// on a copy, the later passes reuse their results from that copy.

#include "Pipeline/Pipeline.h"
#include "Pipeline/Progress.h"
#include "Planner/Planner.h"
#include "Rewrite/RewriteQuantized.h"
#include "Search/Check.h"
#include "Search/Search.h"
#include "State/Parts.h"
#include "Transforms/FitWeights.h"
#include "Transforms/Plan.h"
#include "Transforms/Transforms.h"
#include "Verdict/RuntimeCheck.h"
#include "Verdict/Summary.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Support/Names.h"
#include "llvm/Support/SaveAndRestore.h"

namespace quantopt {
#define GEN_PASS_DEF_CHECKQUANTIZEDPASS
#define GEN_PASS_DEF_CHOOSEPRECISIONPASS
#define GEN_PASS_DEF_CHOOSESCALESPASS
#define GEN_PASS_DEF_EQUALIZECHANNELSPASS
#define GEN_PASS_DEF_FITWEIGHTSPASS
#define GEN_PASS_DEF_PLACENODESPASS
#define GEN_PASS_DEF_REWRITEQUANTIZEDPASS
#define GEN_PASS_DEF_SHARETABLESPASS
#define GEN_PASS_DEF_STRETCHATTENTIONPASS
#define GEN_PASS_DEF_TRIMFLATTAILSPASS
#define GEN_PASS_DEF_TRYHIGHEFFORTPASS
#include "quantopt/Quantization/Passes.h.inc"
} // namespace quantopt

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

using Stage = QuantizeState::Stage;

static constexpr StringRef kFirstTransform = "stretch-attention";
/// From this pass on, the module alone is not enough for the next pass, since
/// it holds neither the fitted weights nor the float network for the check.
static constexpr StringRef kFit = "fit-weights";
static constexpr StringRef kRewrite = "rewrite-quantized";

/// Adds the passes from the position `begin` up to `end`.
static void addPassRange(OpPassManager &passes, size_t begin, size_t end);

static size_t findPass(StringRef name) {
  static const SmallVector<StringRef> kNames = listPasses();
  return llvm::find(kNames, name) - kNames.begin();
}

static Error checkIsPass(StringRef name) {
  SmallVector<StringRef> names = listPasses();
  if (llvm::is_contained(names, name))
    return Error::success();
  return makeError("'{0}' is no pass of --quantize{1}", name,
                   suggestNearest(name, names));
}

/// Returns the number of passes that have run, or `SIZE_MAX` if all have.
static Expected<size_t> countDone(const QuantizeState &state) {
  if (state.getStage() >= Stage::Quantized)
    return state.getParts().progress.awaitsCheck ? findPass(kRewrite) + 1
                                                 : SIZE_MAX;
  auto name = state.getModule()->getAttrOfType<StringAttr>(kLastStepAttr);
  if (!name)
    return 0;
  if (findPass(name) < findPass(kFit))
    return findPass(name) + 1;
  QO_TRY(inContext(kLastStepAttr, checkIsPass(name)));
  return makeError("'{0}' cannot be '{1}'", kLastStepAttr, name.getValue());
}

namespace {
/// Hands a state that the caller holds to the passes of a new pass manager.
struct SeedPass final : PassWrapper<SeedPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SeedPass)

  explicit SeedPass(const QuantizeState &state) : state(state) {}

  void runOnOperation() override {
    getAnalysis<QuantizeState>() = state;
    markAllAnalysesPreserved();
  }

  QuantizeState state;
};
} // namespace

static Error runPassRange(QuantizeState &state, size_t begin, size_t end) {
  ModuleOp root = state.getParts().subject.root;
  auto passes = PassManager::on<ModuleOp>(root.getContext());
  passes.enableVerifier(false);
  passes.addPass(std::make_unique<SeedPass>(state));
  addPassRange(passes, begin, end);
  Error error = Error::success();
  llvm::SaveAndRestore sink(state.getParts().progress.failure, &error);
  std::ignore = passes.run(root);
  return error;
}

//===----------------------------------------------------------------------===//
// The kinds of work. Each returns whether it may have changed the network.
//===----------------------------------------------------------------------===//

Error quantopt::quantizeTrial(QuantizeState &copy) {
  copy.getParts().progress.isTrial = true;
  return runPassRange(copy, findPass(kFirstTransform), findPass(kRewrite) + 1);
}

template <Error (*Work)(Search &)>
static Expected<bool> search(QuantizeState &state, StringRef name) {
  PassLog log(name, state.getModule().getLoc());
  Search search(state, quantizeTrial);
  QO_TRY(Work(search));
  return search.hasSettled();
}

template <Error (*Work)(QuantizeState &)>
static Expected<bool> plan(QuantizeState &state, StringRef name) {
  QuantizeState::Parts &parts = state.getParts();
  // The report tries its remedies on the network as it is now.
  if (name == kFirstTransform && !parts.progress.isTrial) {
    QO_ASSIGN(parts.subject.origin, Trial::snapshot(state));
  }
  if (parts.progress.outcome)
    return parts.progress.outcome->replay(name, state);
  PassLog log(name, state.getModule().getLoc());
  QO_TRY(Work(state));
  if (parts.progress.snapshots && log.hasDecisions())
    (*parts.progress.snapshots)[name] = state.getModule().clone();
  return true;
}

static Expected<bool> fit(QuantizeState &state, StringRef name) {
  if (const auto &outcome = state.getParts().progress.outcome)
    return outcome->replay(name, state);
  PassLog log(name, state.getModule().getLoc());
  QO_TRY(indexPlan(state));
  QO_TRY(fitWeights(state));
  return false;
}

static Expected<bool> rewrite(QuantizeState &state, StringRef name) {
  PipelineProgress &progress = state.getParts().progress;
  // The quantized model records how to make it again.
  std::optional<QuantConfig> record;
  if (!progress.isTrial) {
    record = Search(state, quantizeTrial).spellOut({state.getConfig()});
    record->repairs = state.getConfig().repairs;
  }
  if (progress.outcome) {
    progress.outcome->replay(name, state);
    progress.outcome->moveInto(state);
  } else {
    PassLog log(name, state.getModule().getLoc());
    QO_TRY(indexPlan(state));
    QO_TRY(rewriteQuantized(state));
  }
  state.clearPlan();
  state.getModule()->removeAttr(kLastStepAttr);
  if (record) {
    QO_TRY(state.setConfig(std::move(*record)));
    finishSeries(state);
  }
  return true;
}

static Expected<bool> check(QuantizeState &state, StringRef /*name*/) {
  PipelineProgress &progress = state.getParts().progress;
  progress.awaitsCheck = false;
  QO_TRY(checkNetwork(state, quantizeTrial));
  if (!progress.isCopy) {
    QO_TRY(checkInRuntime(state));
    QO_TRY(reportOutcome(state));
  }
  return false;
}

using Work = Expected<bool> (*)(QuantizeState &, StringRef name);

static Expected<bool> runInSeries(QuantizeState &state, StringRef name,
                                  Work work) {
  QO_ASSIGN(size_t done, countDone(state));
  size_t position = findPass(name);
  if (done > position)
    return false;
  const PipelineProgress &progress = state.getParts().progress;
  bool opens = !progress.isOpen && state.getStage() < Stage::Quantized;
  // Only the searches and the check run the witnesses.
  if (opens)
    QO_TRY(openSeries(state, position < findPass(kFirstTransform) ||
                                 !progress.endsEarly));
  QO_ASSIGN(bool isChanged, work(state, name));
  state.getParts().scratch = Scratch();
  if (ModuleOp module = state.getModule(); position < findPass(kFit))
    module->setAttr(kLastStepAttr, StringAttr::get(module.getContext(), name));
  return opens || isChanged;
}

/// Runs the series that ends in the pass `name`. `run` gets the number of
/// passes that are done, and runs the missing ones.
static Error runSeriesUpTo(QuantizeState &state, StringRef name,
                           function_ref<Error(size_t done)> run) {
  QO_ASSIGN(size_t done, countDone(state));
  if (done > findPass(name))
    return Error::success();
  bool endsEarly = findPass(name) < findPass(kFit);
  state.getParts().progress.endsEarly = endsEarly;
  QO_TRY(run(done));
  if (endsEarly)
    suspendSeries(state);
  return Error::success();
}

//===----------------------------------------------------------------------===//
// The passes
//===----------------------------------------------------------------------===//

namespace {
template <typename Base, Work DoWork>
class SeriesPass : public Base {
public:
  /// Whether the pass was added together with its neighbours in the list. If
  /// not, it was named alone, and must run them itself.
  bool isListed = false;

private:
  /// The nested passes emit their own errors.
  Error runNested(size_t begin, size_t end, const QuantizeState &state) {
    OpPassManager passes(ModuleOp::getOperationName());
    addPassRange(passes, begin, end);
    if (passes.empty())
      return Error::success();
    LogicalResult result = this->runPipeline(passes, this->getOperation());
    // A pipeline drops its analyses when it ends.
    this->template getAnalysis<QuantizeState>() = state;
    hasNestedFailure = failed(result);
    return hasNestedFailure ? llvm::createStringError("") : Error::success();
  }

  Error run(QuantizeState state) {
    QO_TRY(state.loadEntry(""));
    StringRef name = this->getArgument();
    if (isListed) {
      QO_ASSIGN(bool isChanged, runInSeries(state, name, DoWork));
      // Preserving all analyses also spares the verifier a run.
      if (!isChanged)
        this->markAllAnalysesPreserved();
      return Error::success();
    }
    return runSeriesUpTo(state, name, [&](size_t done) -> Error {
      QO_TRY(runNested(done, findPass(name), state));
      QO_TRY(runInSeries(state, name, DoWork).takeError());
      return state.getParts().progress.endsEarly
                 ? Error::success()
                 : runNested(findPass(name) + 1, SIZE_MAX, state);
    });
  }

  void runOnOperation() final {
    QuantizeState state = this->template getAnalysis<QuantizeState>();
    Error error = run(state);
    if (!error)
      return this->template markAnalysesPreserved<QuantizeState>();
    this->signalPassFailure();
    if (hasNestedFailure)
      consumeError(std::move(error));
    else if (Error *failure = state.getParts().progress.failure)
      *failure = joinErrors(std::move(*failure), std::move(error));
    else
      std::ignore = report(state.getModule().getLoc(), std::move(error));
  }

  bool hasNestedFailure = false;
};
} // namespace

namespace quantopt {
namespace {

// The generated factories need each class under its own name.
struct ChoosePrecisionPass final
    : SeriesPass<impl::ChoosePrecisionPassBase<ChoosePrecisionPass>,
                 search<choosePrecision>> {};
struct TryHighEffortPass final
    : SeriesPass<impl::TryHighEffortPassBase<TryHighEffortPass>,
                 search<tryHighEffort>> {};
struct StretchAttentionPass final
    : SeriesPass<impl::StretchAttentionPassBase<StretchAttentionPass>,
                 plan<stretchAttention>> {};
struct PlaceNodesPass final
    : SeriesPass<impl::PlaceNodesPassBase<PlaceNodesPass>, plan<placeNodes>> {};
struct TrimFlatTailsPass final
    : SeriesPass<impl::TrimFlatTailsPassBase<TrimFlatTailsPass>,
                 plan<trimFlatTails>> {};
struct EqualizeChannelsPass final
    : SeriesPass<impl::EqualizeChannelsPassBase<EqualizeChannelsPass>,
                 plan<equalizeChannels>> {};
struct ChooseScalesPass final
    : SeriesPass<impl::ChooseScalesPassBase<ChooseScalesPass>,
                 plan<chooseScales>> {};
struct ShareTablesPass final
    : SeriesPass<impl::ShareTablesPassBase<ShareTablesPass>,
                 plan<shareTables>> {};
struct FitWeightsPass final
    : SeriesPass<impl::FitWeightsPassBase<FitWeightsPass>, fit> {};
struct RewriteQuantizedPass final
    : SeriesPass<impl::RewriteQuantizedPassBase<RewriteQuantizedPass>,
                 rewrite> {};
struct CheckQuantizedPass final
    : SeriesPass<impl::CheckQuantizedPassBase<CheckQuantizedPass>, check> {};

/// Adds only the passes of the list whose positions are in `[begin, end)`.
class PassRange {
public:
  PassRange(OpPassManager &passes, size_t begin, size_t end)
      : passes(passes), begin(begin), end(end) {}

  template <typename PassType>
  void addPass() {
    if (size_t position = count++; position < begin || position >= end)
      return;
    auto pass = std::make_unique<PassType>();
    pass->isListed = true;
    passes.addPass(std::move(pass));
  }

private:
  OpPassManager &passes;
  size_t begin, end, count = 0;
};

} // namespace
} // namespace quantopt

static void addAllPasses(PassRange passes) {
  // The searches come first, since they run the transforms on their copies.
  passes.addPass<ChoosePrecisionPass>();
  passes.addPass<TryHighEffortPass>();

  passes.addPass<StretchAttentionPass>();
  passes.addPass<PlaceNodesPass>();
  passes.addPass<TrimFlatTailsPass>();
  passes.addPass<EqualizeChannelsPass>();
  passes.addPass<ChooseScalesPass>();
  passes.addPass<ShareTablesPass>();

  passes.addPass<FitWeightsPass>();
  passes.addPass<RewriteQuantizedPass>();
  passes.addPass<CheckQuantizedPass>();
}

static void addPassRange(OpPassManager &passes, size_t begin, size_t end) {
  addAllPasses({passes, begin, end});
}

void quantopt::addQuantizePasses(OpPassManager &passes) {
  addPassRange(passes, 0, SIZE_MAX);
}

bool quantopt::startsWholePipeline(Pass &pass) {
  auto *first = dyn_cast<ChoosePrecisionPass>(&pass);
  return first && first->isListed;
}

bool quantopt::endsQuantized(Pass &pass) {
  SmallVector<StringRef> names = listPasses();
  return llvm::is_contained(llvm::drop_begin(names, findPass(kFit)),
                            pass.getArgument());
}

SmallVector<StringRef> quantopt::listPasses() {
  OpPassManager passes(ModuleOp::getOperationName());
  addQuantizePasses(passes);
  return llvm::map_to_vector(passes.getPasses(),
                             std::mem_fn(&Pass::getArgument));
}

Error quantopt::runAllPasses(QuantizeState &state) {
  return runPassRange(state, 0, SIZE_MAX);
}

Error quantopt::runPassesUpTo(QuantizeState &state, StringRef last) {
  if (llvm::is_contained(kPlannerNames, last))
    last = ChoosePrecisionPass().getArgument();
  QO_TRY(checkIsPass(last));
  if (findPass(last) >= findPass(kFit))
    return runAllPasses(state);
  return runSeriesUpTo(state, last, [&](size_t done) {
    return runPassRange(state, done, findPass(last) + 1);
  });
}

Error quantopt::completePlan(QuantizeState &copy) {
  PipelineProgress &progress = copy.getParts().progress;
  progress.endsEarly = true;
  QO_TRY(runPassRange(copy, 0, findPass(kFit)));
  // No pass has opened the series if the plan was complete already.
  if (!progress.isOpen)
    QO_TRY(openSeries(copy, /*needsWitnesses=*/false));
  return indexPlan(copy);
}
