//===- ChannelClasses.cpp - Channels that must scale together -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/ChannelClasses.h"
#include "Analysis/SharedWeights.h"

#include "Analysis/Roles.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// Returns the channel axis of a weighted op that writes or reads `value`.
static std::optional<size_t> findWeightedAxis(Value value) {
  size_t rank = getTensorType(value).getRank();
  if (auto producer = value.getDefiningOp<WeightedOpInterface>())
    return producer.getChannelAxis(rank);
  // The order of the uses is no part of the graph, so take the lowest.
  std::optional<size_t> axis;
  for (Operation *user : value.getUsers())
    if (auto reader = dyn_cast<WeightedOpInterface>(user))
      axis = std::min(axis.value_or(rank), reader.getChannelAxis(rank));
  return axis;
}

void ChannelClasses::track(Value value, const DenseSet<Operation *> &adapters) {
  // Wider axes are positions or vocabularies rather than channels.
  constexpr int64_t kMaxChannels = 1 << 16;
  if (!isF32Tensor(value) || getTensorType(value).getRank() < 2)
    return;
  ShapeRef shape = getTensorType(value).getShape();
  std::optional<size_t> axis = findWeightedAxis(value);
  // Weighted readers that stand behind an adapter tell the axis too.
  for (Operation *user : value.getUsers())
    if (!axis && adapters.contains(user))
      axis = findWeightedAxis(user->getResult(0));
  if (adapters.contains(value.getDefiningOp()))
    axis = getAxis(value.getDefiningOp()->getOperand(0));
  if (Operation *node = value.getDefiningOp();
      !axis && isa_and_nonnull<NodeOpInterface>(node) &&
      node->getNumOperands() != 0 &&
      getTensorType(node->getOperand(0)).getRank() == std::ssize(shape))
    axis = getAxis(node->getOperand(0));
  size_t chosen = axis.value_or(shape.size() == 3 ? 2 : 1);
  if (shape[chosen] < 1 || shape[chosen] > kMaxChannels)
    return;
  tensors[value] = {chosen, numChannels, static_cast<unsigned>(shape[chosen])};
  numChannels += shape[chosen];
  classes.grow(numChannels);
}

bool ChannelClasses::hasScalableWeights(Operation *node) const {
  auto op = cast<WeightedOpInterface>(node);
  return !sharesWeights.contains(node) && op.getFilterLayout() &&
         isConstant(op.getWeights()) && isF32Tensor(op.getWeights()) &&
         (!op.getBias() || isConstant(op.getBias()));
}

bool ChannelClasses::passesFactors(OpOperand &use) const {
  std::optional<size_t> axis = getAxis(use.get());
  if (auto weighted = dyn_cast<WeightedOpInterface>(use.getOwner()))
    return use.getOperandNumber() == 0 && hasScalableWeights(weighted) &&
           axis == weighted.getChannelAxis(getTensorType(use.get()).getRank());
  auto equivariant = dyn_cast<EquivariantOpInterface>(use.getOwner());
  return equivariant && axis && axis == getAxis(equivariant->getResult(0)) &&
         llvm::is_contained(llvm::map_range(equivariant.getChannelLinks(*axis),
                                            std::mem_fn(&ChannelLink::operand)),
                            use.getOperandNumber());
}

/// Joins the classes that `node` links, and adds the tensors that it cannot
/// rescale to `toPin`. Returns false if it can rescale none of its tensors.
bool ChannelClasses::connect(Operation *node, SmallVector<Value> &toPin) {
  if (node->hasTrait<ReadsShapeOnly>())
    return true;
  // Factors pass in and out of a subgraph.
  auto holder = dyn_cast<NestingOpInterface>(
      node->hasTrait<OpTrait::IsTerminator>() ? node->getParentOp() : node);
  if (holder)
    return holder.runsBodyOnce();
  if (auto weighted = dyn_cast<WeightedOpInterface>(node)) {
    for (Value value : {Value(weighted.getInput()), Value(node->getResult(0))})
      if (getAxis(value) !=
          weighted.getChannelAxis(getTensorType(value).getRank()))
        toPin.push_back(value);
    // `Equalizer` pins the channels that reach the top of a ReLU6.
    if (!isScaleFree({.min = net::getFusedClamp(node).min}))
      toPin.push_back(node->getResult(0));
    return hasScalableWeights(weighted);
  }

  if (auto parameters = findAffineOperands(node); !parameters.empty()) {
    Value result = node->getResult(0);
    size_t rank = getTensorType(result).getRank();
    auto affine = dyn_cast<AffineTailOpInterface>(node);
    llvm::append_range(toPin, node->getOperands());
    llvm::append_range(toPin, node->getResults().drop_front());
    return llvm::all_of(parameters,
                        [](OpOperand *parameter) {
                          return isConstant(parameter->get()) &&
                                 isF32Tensor(parameter->get());
                        }) &&
           getAxis(result) == (affine ? affine.getChannelAxis(rank) : rank - 1);
  }
  auto equivariant = dyn_cast<EquivariantOpInterface>(node);
  if (!equivariant || !tensors.contains(node->getResult(0)))
    return false;
  Channels to = tensors.at(node->getResult(0));
  SmallVector<ChannelLink, 2> links = equivariant.getChannelLinks(to.axis);
  SmallVector<Value> unlinked(node->getOperands());
  for (auto [operand, offset] : links) {
    auto from = tensors.find(getOrigin(node->getOperand(operand)));
    if (from == tensors.end() || from->second.axis != to.axis ||
        offset + from->second.count > to.count)
      return false;
    for (unsigned channel : llvm::seq(from->second.count))
      classes.join(from->second.first + channel, to.first + offset + channel);
    unlinked[operand] = nullptr;
  }
  toPin.append(unlinked);
  return !links.empty();
}

ChannelClasses::ChannelClasses(func::FuncOp network,
                               const DenseSet<Operation *> &adapters) {
  for (ArrayRef<Operation *> group : findSharedWeights(network))
    sharesWeights.insert_range(group);
  for (Value value : getNamedValues(network))
    track(value, adapters);
  SmallVector<Value> toPin;
  for (Operation *node : getAllOps(network.front())) {
    if (adapters.contains(node) || connect(node, toPin))
      continue;
    llvm::append_range(toPin, node->getOperands());
    llvm::append_range(toPin, node->getResults());
  }
  classes.compress();
  pinned.resize(classes.getNumClasses());
  // One channel has nothing to be evened out against.
  for (const auto &[value, channels] : tensors)
    if (channels.count == 1 || isa<BlockArgument>(value))
      toPin.push_back(value);
  for (Value value : toPin)
    if (value)
      pin(value);
}

std::optional<size_t> ChannelClasses::getAxis(Value value) const {
  auto found = tensors.find(getOrigin(value));
  if (found == tensors.end())
    return std::nullopt;
  return found->second.axis;
}

SmallVector<unsigned, 0> ChannelClasses::getClasses(Value value) const {
  SmallVector<unsigned, 0> result;
  if (auto found = tensors.find(getOrigin(value)); found != tensors.end())
    for (unsigned channel : llvm::seq(found->second.count))
      result.push_back(classes[found->second.first + channel]);
  return result;
}

bool ChannelClasses::canRescale(Value value) const {
  return !llvm::all_of(getClasses(value),
                       [&](unsigned each) { return isPinned(each); });
}

void ChannelClasses::pin(Value value) {
  for (unsigned channelClass : getClasses(value))
    pinned[channelClass] = true;
}
