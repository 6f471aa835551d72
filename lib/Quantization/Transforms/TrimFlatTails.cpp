//===- TrimFlatTails.cpp - Spends no range where it has no effect ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Transforms.h"

#include "Analysis/Describing.h"
#include "Analysis/LiveRanges.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

Error quantopt::trimFlatTails(QuantizeState &state) {
  for (Value value : getNamedValues(state.getNetwork())) {
    auto found = state.getStatistics().getLayers().find(getTensorName(value));
    const NodeConfig &config = state.getNodeConfig(value);
    if (found == state.getStatistics().getLayers().end() ||
        !config.refine.flatTails || value.use_empty() ||
        isa<BlockArgument>(value))
      continue;
    Range range = found->second.getRange();
    Range live = findLiveRange(value, range, config.activations.bits);
    if (live == range)
      continue;
    found->second.clip(live.withZero());
    logDecision("trimmed", value, "goes from {0} to {1}", formatRange(range),
                formatRange(found->second.getRange()));
  }
  return Error::success();
}
