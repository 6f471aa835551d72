//===- Taps.cpp - Where two networks are compared -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Taps.h"
#include "Analysis/Reach.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/Decoder.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/Traversal.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static bool holdsFloats(Value value) {
  return isa<FloatType>(getElementTypeOrSelf(value));
}

namespace {

struct Descent {
  /// These values depend on the result of a weighted op.
  DenseSet<Value> products;
  /// These values depend on indices that were computed from products, as by a
  /// top-k, with no weighted op since.
  DenseSet<Value> chosen;
};

} // namespace

static bool makesChoice(Operation *op) {
  return !op->hasTrait<ReadsShapeOnly>() &&
         !isa<QuantizeOp, RequantizeOp, StorageCastOp>(op) &&
         llvm::any_of(op->getResultTypes(), [](Type type) {
           Type element = getElementTypeOrSelf(type);
           return element.isInteger(32) || element.isInteger(64);
         });
}

static Descent findDescent(Block &body) {
  Descent descent;
  for (Operation &op : body) {
    auto reads = [&](const DenseSet<Value> &values) {
      return llvm::any_of(op.getOperands(),
                          [&](Value each) { return values.contains(each); });
    };
    if (op.walk([](WeightedOpInterface) {
            return WalkResult::interrupt();
          }).wasInterrupted()) {
      descent.products.insert_range(op.getResults());
      continue;
    }
    bool readsProducts =
        !op.hasTrait<ReadsShapeOnly>() && reads(descent.products);
    if (readsProducts)
      descent.products.insert_range(op.getResults());
    if (reads(descent.chosen) || (readsProducts && makesChoice(&op)))
      descent.chosen.insert_range(op.getResults());
  }
  return descent;
}

std::vector<Tap> quantopt::findTaps(func::FuncOp network) {
  Descent descent = findDescent(network.front());
  NodeSet unrunnable = findUnrunnable(network);
  auto isComparable = [&](Value value) {
    return holdsFloats(value) && !descent.chosen.contains(value) &&
           !unrunnable.contains(value.getDefiningOp());
  };
  std::vector<Tap> taps;
  llvm::SetVector<Value> seen;
  for (auto [index, name, output] :
       llvm::enumerate(getOutputNames(network),
                       network.front().getTerminator()->getOperands())) {
    size_t next = seen.size();
    seen.insert(output);
    if (isComparable(output)) {
      taps.push_back({name, "", static_cast<unsigned>(index)});
      continue;
    }
    for (; next < seen.size(); ++next) {
      Operation *op = seen[next].getDefiningOp();
      if (!op || isComparable(seen[next]) || op->hasTrait<ReadsShapeOnly>())
        continue;
      for (auto [position, operand] : llvm::enumerate(op->getOperands())) {
        if (!descent.products.contains(operand) ||
            (isComparable(operand) &&
             (!isNode(op) ||
              isa<EquivariantOpInterface, NestingOpInterface>(op))))
          continue;
        if (seen.insert(operand) && isComparable(operand))
          taps.push_back({getTensorName(getOrigin(operand)), getResultName(op),
                          static_cast<unsigned>(position)});
      }
    }
  }
  return taps;
}

std::vector<Tap> quantopt::findTokenTaps(func::FuncOp network) {
  std::vector<Tap> taps = findTaps(network);
  std::optional<size_t> scores = findScores(network);
  auto found = llvm::find_if(taps, [&](const Tap &tap) {
    return tap.reader.empty() && tap.operand == scores;
  });
  if (found == taps.end())
    return taps;
  std::rotate(taps.begin(), found, found + 1);
  taps.front().scoresTokens = true;
  llvm::erase_if(taps, [](const Tap &tap) {
    return !tap.scoresTokens && isCacheOutput(tap.name);
  });
  return taps;
}

std::vector<std::optional<Tap>> quantopt::findBaselines(func::FuncOp network,
                                                        ArrayRef<Tap> taps) {
  Descent descent = findDescent(network.front());
  std::vector<std::optional<Tap>> baselines(taps.size());
  for (auto [tap, baseline] : llvm::zip_equal(taps, baselines)) {
    if (!tap.reader.empty())
      continue;
    Operation *op = network.front()
                        .getTerminator()
                        ->getOperand(tap.operand)
                        .getDefiningOp();
    while (isa_and_nonnull<ClampOp, ReshapeOp, FlattenOp, SqueezeOp,
                           UnsqueezeOp, CastOp>(op))
      op = op->getOperand(0).getDefiningOp();
    if (!isa_and_nonnull<AddOp, SubOp>(op) ||
        !descent.products.contains(op->getResult(0)))
      continue;
    for (unsigned position : llvm::seq(isa<AddOp>(op) ? 2U : 1U))
      if (Value operand = op->getOperand(position);
          !descent.products.contains(operand) && !isConstant(operand))
        baseline = {"", getResultName(op), position};
  }
  return baselines;
}

llvm::StringMap<Operation *> quantopt::indexNodes(func::FuncOp network) {
  llvm::StringMap<Operation *> nodes;
  for (Operation *op : getAllOps(network.front()))
    if (isNode(op) && op->getNumResults() > 0 && !isa<NestingOpInterface>(op))
      nodes[getResultName(op)] = op;
  return nodes;
}

OwningOpRef<func::FuncOp> quantopt::cutAt(func::FuncOp network,
                                          ArrayRef<Tap> taps) {
  OwningOpRef<func::FuncOp> copy = network.clone();
  Operation *end = copy->front().getTerminator();
  llvm::StringMap<Operation *> nodes = indexNodes(*copy);
  OpBuilder builder(end);
  SmallVector<Value> results;
  for (const Tap &tap : taps) {
    Operation *reader = tap.reader.empty() ? end : nodes.lookup(tap.reader);
    // A reader that a shared table has replaced leaves nothing to compare.
    Value value = reader ? reader->getOperand(tap.operand)
                         : createConstant(builder, end->getLoc(),
                                          Tensor::vectorOf<float>({}));
    if (isQuantized(value.getType()))
      value = DequantizeOp::create(
          builder, value.getLoc(),
          getTensorType(value).clone(builder.getF32Type()), value);
    results.push_back(value);
  }
  end->setOperands(results);
  // Another dialect's op may not count as dead.
  NodeSet unrunnable = findUnrunnable(*copy);
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(copy->front())))
    if (unrunnable.contains(&op))
      op.erase();
  eraseDeadNodes(copy->front());
  return copy;
}
