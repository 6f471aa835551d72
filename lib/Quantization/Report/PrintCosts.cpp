//===- PrintCosts.cpp - The expected time of each node --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Report/Printing.h"

#include "Analysis/Speed.h"
#include "Search/Check.h"
#include "State/Parts.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Support/Quoting.h"

using namespace mlir;
using namespace quantopt;

static void printLine(const Twine &name, const Work &work,
                      const CostModel &costModel, raw_ostream &os) {
  os << escapeName(name.str())
     << llvm::formatv(": {0:f1} us for", costModel.getTime(work) / 1000);
  for (auto [kind, amount] : llvm::zip_equal(kWorkNames, work.amounts))
    if (amount > 0)
      os << llvm::formatv(" {0}={1:f0}", kind, amount);
  os << '\n';
}

Expected<std::string> quantopt::describeCosts(QuantizeState &state) {
  std::optional<CostModel> costModel = CostModel::of(state);
  if (!costModel)
    return makeError("target '{0}' has no 'costs' for a CPU of class '{1}'; "
                     "change 'target' or 'cpu'",
                     state.getTarget().name, state.getConfig().cpu);
  if (state.getStage() != QuantizeState::Stage::Quantized)
    return makeError(
        "--print-costs needs the quantized form; put it after --quantize");
  const auto &check = state.getParts().subject.check;
  SeenShapes seen = check ? check->shapes : SeenShapes();
  std::string text;
  llvm::raw_string_ostream os(text);
  Work total;
  for (const auto &[op, work] :
       countWork(state, state.getNetwork(), seen, Spelling::Ours)) {
    total += work;
    // A cast has no name, so it is listed under the tensor that it converts.
    Value named = op->getResult(0);
    while (net::getTensorName(named).empty() && named.getDefiningOp() &&
           named.getDefiningOp()->getNumOperands() != 0)
      named = named.getDefiningOp()->getOperand(0);
    printLine(net::getTensorName(named) + " (" + op->getName().stripDialect() +
                  ")",
              work, *costModel, os);
  }
  printLine("total", total, *costModel, os);
  if (!state.getReference())
    return text;
  total = {};
  for (const auto &[op, work] :
       countWork(state, *state.getReference(), seen, Spelling::Source))
    total += work;
  printLine("total in float", total, *costModel, os);
  return text;
}
