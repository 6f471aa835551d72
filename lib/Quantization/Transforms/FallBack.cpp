//===- FallBack.cpp - A scheme for layers without statistics --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Reach.h"
#include "Transforms/Transforms.h"
#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Interpreter/PlanBuilder.h"
#include "quantopt/Support/Names.h"
#include <set>

using namespace mlir;
using namespace quantopt;

void quantopt::fallBackOnWeights(QuantizeState &state) {
  NodeSet unobserved = findUnobserved(state);
  std::vector<std::string> layers;
  for (Operation *op : net::getAllOps(state.getBody())) {
    if (!unobserved.contains(op))
      continue;
    NodeConfig config = state.getNodeConfig(op->getResult(0));
    if (isa<net::WeightedOpInterface>(op) &&
        net::isConstant(op->getOperand(1)) && !config.keepsFloatTensors() &&
        !config.staysFloat && !state.getTarget().isIntegerOnly)
      layers.push_back(net::getResultName(op));
    state.setNodeConfig(op->getResult(0), withoutStatistics(config));
  }
  if (layers.empty())
    return;
  std::set<std::string> kinds;
  for (Operation *op : net::getAllOps(state.getBody()))
    if (net::isNode(op) && !hasEvaluator(op) &&
        (op->getNumOperands() != 0 || kinds.empty()))
      kinds.insert(net::getKindName(op));
  emitRemark(state.getModule().getLoc())
      << formatNames(llvm::to_vector_of<StringRef>(layers), 3)
      << (layers.size() == 1 ? " gets" : " get")
      << " quantized weights only, which need no statistics: calibration stops "
         "at an op that cannot run"
      << (kinds.empty()
              ? ""
              : ", such as " +
                    formatNames(llvm::to_vector_of<StringRef>(kinds), 3))
      << "; in Python with onnxruntime installed, or with an evaluator, it "
         "goes on";
}
