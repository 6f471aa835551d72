//===- Threads.cpp - How much a pass does at once -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "State/Threads.h"

#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Support/Parallel.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

unsigned quantopt::getNumThreads(const QuantizeState &state) {
  if (state.getConfig().threads != 0)
    return state.getConfig().threads;
  return state.getModule().getContext()->isMultithreadingEnabled() ? 0 : 1;
}

unsigned quantopt::getNumWeightThreads(const QuantizeState &state) {
  constexpr int64_t kMaxElementsAtOnce = 1 << 25;
  int64_t largest = 1;
  for (Operation *node : getAllOps(state.getBody()))
    if (auto op = dyn_cast<WeightedOpInterface>(node);
        op && isConstant(op.getWeights()))
      largest = std::max(largest, op.getWeights().getType().getNumElements());
  return getNumWorkers(getNumThreads(state), kMaxElementsAtOnce / largest);
}
