//===- Costs.cpp - The work and the size of a network ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Costs.h"

#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

double quantopt::countMultiplyAdds(WeightedOpInterface op) {
  std::optional<FilterLayout> filters = op.getFilterLayout();
  bool scatters = filters && filters->isInputMajor;
  double count =
      filters
          ? static_cast<double>(
                (scatters ? filters->outputs : filters->inputs) * filters->taps)
          : static_cast<double>(std::max<int64_t>(
                op.getInput().getType().getShape().back(), 1));
  for (int64_t extent :
       getTensorType(scatters ? Value(op.getInput()) : op->getResult(0))
           .getShape())
    count *= isDynamic(extent) ? 1 : static_cast<double>(extent);
  return count;
}

double quantopt::countBytes(func::FuncOp network) {
  double bytes = 0;
  for (Operation *op : getAllOps(network.front())) {
    if (op->getNumResults() != 1 || !isConstant(op->getResult(0)) ||
        op->use_empty())
      continue;
    RankedTensorType type = getTensorType(op->getResult(0));
    auto width = static_cast<double>(getByteWidth(getStorageType(type)));
    if (isQuantized(type)) {
      QuantParams params = getQuantParams(type);
      width = params.type.bits / 8.0;
      bytes +=
          static_cast<double>(params.scales.size()) * (sizeof(float) + width);
    }
    bytes += static_cast<double>(type.getNumElements()) * width;
  }
  return bytes;
}
