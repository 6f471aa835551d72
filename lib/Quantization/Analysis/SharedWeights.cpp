//===- SharedWeights.cpp - Weights of several layers ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/SharedWeights.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/NestedOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

using Group = SmallVector<Operation *, 2>;

/// More 8-bit copies than this would be larger than the one float original.
static constexpr size_t kMaxCopies = 4;

/// Sharing smaller weights saves too little for the accuracy that it costs.
static constexpr int64_t kLeastElements = 256;

/// Returns the constant f32 weights of `op` if they are large enough, or null.
static Attribute getWeights(Operation *op) {
  auto layer = dyn_cast<WeightedOpInterface>(op);
  auto constant =
      layer ? layer.getWeights().getDefiningOp<ConstantOp>() : nullptr;
  return constant && isF32Tensor(constant) &&
                 constant.getType().getNumElements() >= kLeastElements
             ? constant.getValue()
             : nullptr;
}

static bool usesAlike(WeightedOpInterface a, WeightedOpInterface b) {
  auto describe = [](WeightedOpInterface op) {
    FilterLayout filters = op.getFilterLayout().value_or(FilterLayout());
    return std::tuple(op->getName(), op.getWeights().getType(), filters.groups,
                      filters.isInputMajor);
  };
  return describe(a) == describe(b) &&
         getConstant(a.getWeights()).getBytes() ==
             getConstant(b.getWeights()).getBytes();
}

std::vector<Group> quantopt::findSharedWeights(func::FuncOp network) {
  llvm::MapVector<uint64_t, Group> byHash;
  SmallVector<Operation *> ops = getAllOps(network.front());
  DenseMap<Attribute, size_t> numUses;
  for (Operation *op : ops)
    if (Attribute weights = getWeights(op))
      ++numUses[weights];
  for (Operation *op : ops) {
    auto layer = dyn_cast<WeightedOpInterface>(op);
    if (!getWeights(op) ||
        (!op->getParentOfType<IfOp>() && numUses[getWeights(op)] <= kMaxCopies))
      continue;
    Tensor weights = getConstant(layer.getWeights());
    // The shift avoids the two largest values, which `DenseMap` reserves.
    Group &group = byHash[llvm::xxh3_64bits(StringRef(
                              weights.getData(), weights.getBytes().size())) >>
                          1];
    if (group.empty() ||
        usesAlike(cast<WeightedOpInterface>(group.front()), layer))
      group.push_back(op);
  }
  std::vector<Group> groups;
  for (Group &group : llvm::make_second_range(byHash))
    if (group.size() > kMaxCopies ||
        !llvm::all_equal(
            llvm::map_range(group, std::mem_fn(&Operation::getBlock))))
      groups.push_back(std::move(group));
  return groups;
}
