//===- SlowStates.cpp - The states that samples leave unsettled -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/SlowStates.h"

#include "Analysis/Roles.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// Whether `op` accumulates so slowly that calibration has seen few independent
/// values. A sum that remembers n steps has about n times the power of what one
/// step adds, and takes a new value about every n samples.
static bool isSlowSum(Operation *op, const QuantizeState &state) {
  constexpr double kLeastMemory = 8;
  constexpr double kEnoughValues = 64;
  const TensorStatistics *sum =
      isa<AddOp, SubOp>(op) ? state.findStatistics(op->getResult(0)) : nullptr;
  return sum && llvm::any_of(op->getOperands(), [&](Value operand) {
           const TensorStatistics *term = state.findStatistics(operand);
           auto steps = static_cast<double>(sum->getNumSamples());
           return term && sum->getTotal().getMeanSquare() >
                              term->getTotal().getMeanSquare() *
                                  std::max(kLeastMemory, steps / kEnoughValues);
         });
}

DenseSet<Value> quantopt::findUnsettledValues(const StatePaths &paths,
                                              const QuantizeState &state) {
  DenseSet<Value> unsettled;
  for (Operation *node : paths.nodes)
    if (isSlowSum(node, state))
      unsettled.insert(node->getResult(0));
  auto follows = [&](Value value) {
    return unsettled.contains(getOrigin(value));
  };
  auto spread = [&](Operation *op) {
    if (op->hasTrait<OpTrait::IsTerminator>()) {
      ResultRange results = op->getParentOp()->getResults();
      for (auto [yielded, result] :
           llvm::zip(op->getOperands().take_back(results.size()), results))
        if (follows(yielded))
          unsettled.insert(result);
      return;
    }
    auto data = llvm::filter_to_vector(op->getOperands(), [](Value operand) {
      return isF32Tensor(operand) && !isConstant(operand);
    });
    // Outside the state's path, a result that mixes in other data does not grow
    // with the state.
    if (isa<NodeOpInterface>(op) && !boundsResult(op) &&
        llvm::any_of(data, follows) &&
        (paths.nodes.contains(op) || llvm::all_of(data, follows)))
      unsettled.insert(op->getResult(0));
  };
  for (size_t known = 0; known != unsettled.size();) {
    known = unsettled.size();
    llvm::for_each(getAllOps(state.getNetwork().front()), spread);
    for (auto [input, output] : paths.ports)
      if (follows(output))
        unsettled.insert(input);
  }
  for (Value value : llvm::to_vector(unsettled))
    if (state.getNodeConfig(value).calibration != NodeConfig().calibration)
      unsettled.erase(value);
  return unsettled;
}
