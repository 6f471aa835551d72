//===- Summary.cpp - Sizes, work, and what stays in float -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Verdict/Summary.h"
#include "Analysis/Costs.h"
#include "Analysis/Describing.h"
#include "Analysis/Obstacles.h"
#include "Analysis/Speed.h"
#include "Analysis/Work.h"
#include "State/Parts.h"
#include "Targets/TargetRules.h"
#include "Verdict/Verdict.h"
#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/Entries.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Quantization/Cuts.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Quantization/Verdict.h"
#include "quantopt/Support/Names.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// Counts the multiply-adds of the module's other functions, which no pass
/// touches.
static double countOtherMultiplyAdds(func::FuncOp network) {
  double count = 0;
  for (auto other : network->getParentOfType<ModuleOp>().getOps<func::FuncOp>())
    if (other != network && !other->hasAttr(kParkedAttr))
      other.walk([&](Operation *op) {
        count += isa<CompositeOp>(op) ? 0 : countMultiplyAdds(op);
      });
  return count;
}

/// `cpu` is the target if that is a CPU with costs. If it is null, every
/// quantized op counts as running on integers.
static bool runsOnIntegers(Operation *op, const Target *cpu) {
  if (auto composite = dyn_cast<CompositeOp>(op))
    return llvm::any_of(composite.getBody().getOps(), [](Operation &inner) {
      return countMultiplyAdds(&inner) > 0 &&
             runsOnIntegers(&inner, /*cpu=*/nullptr);
    });
  return roundsDynamically(op) ||
         (cpu ? hasIntegerKernel(op, *cpu)
              : isQuantized(op->getOperand(0).getType()));
}

Summary Summary::of(func::FuncOp network,
                    const llvm::StringMap<double> &multiplyAdds) {
  Summary summary{countBytes(network)};
  std::optional<Target> target = llvm::expectedToOptional(
      findRecordedTarget(network->getParentOp(), "onnxruntime"));
  bool isOnCpu = target && !target->costs.empty() && !target->isIntegerOnly;
  double all = countOtherMultiplyAdds(network);
  for (Operation *op : getAllOps(network.front())) {
    if (auto reason = op->getAttrOfType<StringAttr>(kFloatReasonAttr))
      summary.floatNodes[reason.getValue()].push_back(op);
    double count = countMultiplyAdds(op);
    if (count == 0)
      continue;
    if (auto seen = multiplyAdds.find(getResultName(op));
        seen != multiplyAdds.end())
      count = seen->second;
    all += count;
    summary.integerShare +=
        runsOnIntegers(op, isOnCpu ? &*target : nullptr) ? count : 0;
  }
  summary.integerShare /= std::max(all, 1.0);
  return summary;
}

double quantopt::countBytesBefore(QuantizeState &state) {
  // In the reference, equalization has given each layer weights of its own.
  const auto &origin = state.getParts().subject.origin;
  return getSourceBytes(origin ? origin->getNetwork() : *state.getReference());
}

static bool showsSummary(const QuantizeState &state) {
  const QuantConfig &config = state.getConfig();
  bool hasTerminal = bool(Host::get(*state.getModule().getContext()).progress);
  return config.showsSummary || (hasTerminal && !config.isExplicit("summary"));
}

void quantopt::reportFileSizes(QuantizeState &state, uint64_t before,
                               uint64_t after) {
  // A small file always grows, since the new nodes take more bytes than the
  // weights save.
  constexpr uint64_t kSmallFile = 100'000;
  if (state.getStage() < QuantizeState::Stage::Quantized ||
      !state.getReference() ||
      !(showsSummary(state) || (after > before && before > kSmallFile)))
    return;
  // A file that is too small for the weights has external data, so its size
  // says nothing.
  if (static_cast<double>(std::min(before, after)) <
          countBytes(state.getNetwork()) / 2 &&
      countBytes(state.getNetwork()) > kSmallFile)
    return;
  auto format = [](uint64_t bytes) {
    auto real = static_cast<double>(bytes);
    return real < 1e6 ? llvm::formatv("{0:f1} kB", real / 1e3).str()
                      : llvm::formatv("{0:f2} MB", real / 1e6).str();
  };
  emitRemark(state.getModule().getLoc())
      << "the file " << (after > before ? "grew" : "shrank") << " from "
      << format(before) << " to " << format(after);
}

void quantopt::reportFloatNodes(ArrayRef<Operation *> nodes, StringRef reason,
                                size_t maxNames) {
  auto names = llvm::map_to_vector(nodes, [](Operation *node) {
    return getScope(node) + getNodeName(node).str();
  });
  Location loc = nodes.front()->getLoc();
  (reason == kUnreached ? emitWarning(loc) : emitRemark(loc))
      << formatNames(llvm::to_vector_of<StringRef>(names), maxNames)
      << (names.size() == 1 ? " stays" : " stay") << " in float: " << reason;
}

static bool explainsFloatNodes(const QuantizeState &state) {
  const QuantConfig &config = state.getConfig();
  return config.listsFloatNodes ||
         (!Host::get(*state.getModule().getContext()).printsRemarks &&
          !config.isExplicit("explain_float"));
}

/// Returns the commonest ops of `counts`, as in "3 Softmax, 2 Add and 1 more".
static std::string
listCommonest(SmallVector<std::pair<StringRef, size_t>, 0> counts) {
  constexpr size_t kMostOps = 4;
  SmallVector<std::string> parts;
  while (!counts.empty() && parts.size() < kMostOps) {
    auto *most = llvm::max_element(counts, llvm::less_second());
    parts.push_back(llvm::formatv("{0} {1}", most->second, most->first));
    counts.erase(most);
  }
  size_t others = 0;
  for (size_t count : llvm::make_second_range(counts))
    others += count;
  return llvm::join(parts, ", ") +
         (others ? llvm::formatv(" and {0} more", others).str() : "");
}

static void summarizeFloatNodes(const QuantizeState &state,
                                const Summary &summary) {
  bool explains = explainsFloatNodes(state);
  llvm::StringSet<> names;
  llvm::MapVector<StringRef, size_t> counts;
  size_t total = 0;
  for (const auto &[reason, nodes] : summary.floatNodes) {
    if (explains || reason == kUnreached)
      reportFloatNodes(nodes, reason,
                       state.getConfig().listsFloatNodes ? nodes.size()
                                                         : kFewNames);
    total += nodes.size();
    for (Operation *node : nodes)
      ++counts[names.insert(getFamiliarName(node)).first->getKey()];
  }
  if (!explains && total != 0)
    emitRemark(state.getModule().getLoc())
        << total << (total == 1 ? " node stays" : " nodes stay")
        << " in float (" << listCommonest(counts.takeVector())
        << "); set 'explain_float' to see which, and why";
}

static void reportSpeed(QuantizeState &state) {
  const auto &check = state.getParts().subject.check;
  std::optional<double> speed =
      estimateSpeed(state, check ? check->shapes : SeenShapes());
  if (!speed)
    return;
  const QuantConfig &config = state.getConfig();
  std::string text = llvm::formatv(
      "the expected speed is {0:f2} times that of float, with cpu={1}", *speed,
      config.cpu);
  if (!CostModel::of(state)->isMeasured())
    text += ", whose costs are unmeasured";
  if (!check && llvm::any_of(getInputSpecs(state.getNetwork()),
                             [](const InputSpec &input) {
                               return !isStatic(input.shape);
                             }))
    text += ", if each dynamic extent is 1";
  const auto &origin = state.getParts().subject.origin;
  if (*speed < 0.995 && Summary::of(state.getNetwork(), {}).integerShare > 0 &&
      !(origin && origin->getConfig().goal.speed == true))
    text += "; so expect it to be slower than float, and set 'goal.speed' to "
            "run only the layers that gain on integers";
  emitRemark(state.getModule().getLoc(), text);
}

static void suggestCutOfFloats(const QuantizeState &state,
                               const Summary &summary) {
  if (state.getTarget().hasFloats || summary.floatNodes.empty())
    return;
  SmallVector<Operation *> nodes;
  for (const auto &[reason, group] : summary.floatNodes)
    for (Operation *node : group)
      nodes.push_back(state.getBody().findAncestorOpInBlock(*node));
  emitWarning(state.getModule().getLoc())
      << "target '" << state.getTarget().name
      << "' cannot run the nodes that stay in float; "
      << suggestCut(state.getNetwork(), nodes);
}

static void reportOtherNetworks(func::FuncOp network) {
  for (func::FuncOp other : listFunctions(getOutermostModule(network)))
    if (other != network && holdsNodes(other) && !other->hasAttr(kParkedAttr))
      emitRemark(other.getLoc())
          << "function '" << other.getName()
          << "' stays in float; quantize it in its turn, with entry="
          << other.getName();
}

Error quantopt::reportOutcome(QuantizeState &state) {
  for (Operation *node : getAllOps(state.getBody())) {
    auto figures = node->getAttrOfType<DenseF32ArrayAttr>(kSqnrAttr);
    if (!figures || figures.empty())
      continue;
    InFlightDiagnostic remark = emitRemark(node->getLoc());
    remark << llvm::formatv("'{0}': SQNR {1:f1} dB", getResultName(node),
                            figures[0])
                  .str();
    if (figures.size() > 1)
      remark << llvm::formatv(", and {0:f1} dB with only its own error",
                              figures[1])
                    .str();
  }
  const auto &check = state.getParts().subject.check;
  Summary summary =
      Summary::of(state.getNetwork(),
                  check ? check->multiplyAdds : llvm::StringMap<double>());
  summarizeFloatNodes(state, summary);
  suggestCutOfFloats(state, summary);
  reportOtherNetworks(state.getNetwork());
  if (showsSummary(state)) {
    emitRemark(state.getModule().getLoc())
        << llvm::formatv("the weights went from {0:f2} MB to {1:f2} MB, and "
                         "{2:P1} of the multiply-adds are on integers",
                         countBytesBefore(state) / 1e6, summary.bytes / 1e6,
                         summary.integerShare)
               .str();
    reportSpeed(state);
  }
  return reportCheck(state, showsSummary(state));
}
