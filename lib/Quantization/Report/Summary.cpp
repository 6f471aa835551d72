//===- Summary.cpp - Sizes, work, and what stays in float -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Report/Summary.h"
#include "Analysis/Costs.h"
#include "Analysis/Obstacles.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Support/Names.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

Summary Summary::of(func::FuncOp network) {
  Summary summary{countBytes(network)};
  double all = 0;
  for (Operation *op : getAllOps(network.front())) {
    if (auto reason = op->getAttrOfType<StringAttr>(kFloatReasonAttr))
      summary.floatNodes[reason.getValue()].push_back(op);
    if (auto weighted = dyn_cast<WeightedOpInterface>(op)) {
      all += countMultiplyAdds(weighted);
      summary.integerShare += isQuantized(weighted.getInput().getType())
                                  ? countMultiplyAdds(weighted)
                                  : 0;
    }
  }
  summary.integerShare /= std::max(all, 1.0);
  return summary;
}

void quantopt::reportFloatNodes(ArrayRef<Operation *> nodes, StringRef reason) {
  auto names = llvm::map_to_vector(nodes, [](Operation *node) {
    return getScope(node) + getNodeName(node).str();
  });
  Location loc = nodes.front()->getLoc();
  (reason == kUnreached ? emitWarning(loc) : emitRemark(loc))
      << formatNames(llvm::to_vector_of<StringRef>(names), 3)
      << (names.size() == 1 ? " stays" : " stay") << " in float: " << reason;
}

void quantopt::reportOutcome(QuantizeState &state) {
  for (Operation *node : getAllOps(state.getBody())) {
    auto figures = node->getAttrOfType<DenseF32ArrayAttr>(kSqnrAttr);
    if (!figures || figures.empty())
      continue;
    InFlightDiagnostic remark = emitRemark(node->getLoc());
    remark << llvm::formatv("'{0}': SQNR {1:f1} dB",
                            getTensorName(node->getResult(0)), figures[0])
                  .str();
    if (figures.size() > 1)
      remark << llvm::formatv(", and {0:f1} dB with only its own error",
                              figures[1])
                    .str();
  }
  Summary summary = Summary::of(state.getNetwork());
  for (const auto &[reason, nodes] : summary.floatNodes)
    reportFloatNodes(nodes, reason);
  if (state.getConfig().showsSummary ||
      Host::get(*state.getModule().getContext()).progress)
    emitRemark(state.getModule().getLoc())
        << llvm::formatv("the weights went from {0:f2} MB to {1:f2} MB, and "
                         "{2:P1} of the multiply-adds are on integers",
                         countBytes(*state.getReference()) / 1e6,
                         summary.bytes / 1e6, summary.integerShare)
               .str();
}

std::optional<QuantParams> quantopt::findParams(Value value) {
  if (isQuantized(value.getType()))
    return getQuantParams(value.getType());
  Operation *first = nullptr;
  for (Operation *user : value.getUsers())
    if (isa<QuantizeOp>(user) && (!first || user->isBeforeInBlock(first)))
      first = user;
  return first ? std::optional(getQuantParams(first->getResult(0).getType()))
               : std::nullopt;
}
