//===- Observers.cpp - Statistics as net.observe ops ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "State/Observers.h"

#include "State/Parts.h"
#include "State/Threads.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Support/Parallel.h"
#include "llvm/ADT/StringExtras.h"
#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static SmallVector<ObserveOp> getObservers(func::FuncOp network) {
  SmallVector<ObserveOp> observers;
  network.walk([&](ObserveOp observe) { observers.push_back(observe); });
  return observers;
}

Expected<TensorStatistics>
quantopt::makeEvenStatistics(ArrayRef<Clamp> ranges,
                             std::optional<size_t> axis) {
  // With fewer points, some steps of an 8-bit type would be empty, which a
  // search for the range could exploit.
  constexpr int64_t kPoints = 1025;
  Shape shape(axis.value_or(0), 1);
  shape.append({std::ssize(ranges), kPoints});
  Tensor sample({ElementType::F32, shape});
  for (auto [at, value] : llvm::enumerate(sample.getValues<float>()))
    value = std::lerp(ranges[at / kPoints].min, ranges[at / kPoints].max,
                      static_cast<float>(at % kPoints) / (kPoints - 1));
  TensorStatistics statistics({axis, ranges.size(), axis.has_value()});
  QO_TRY(statistics.add(sample));
  return statistics;
}

static Expected<TensorStatistics> readStatistics(ObserveOp observe) {
  if (observe.isWritten() && observe.getChannelAxis())
    return makeEvenStatistics(observe.getChannelRanges(),
                              observe.getChannelAxis());
  if (observe.isWritten())
    return makeEvenStatistics(toClamp(observe.getRangeAttr()));
  QO_ASSIGN(Tensor bytes, readElementsAttr(observe.getStatistics()));
  return TensorStatistics::deserialize(bytes.viewBytes());
}

static Error readWitnesses(QuantizeState &state) {
  auto attr = state.getModule()->getAttrOfType<ElementsAttr>(kWitnessesAttr);
  if (!attr)
    return Error::success();
  QO_TRY(checkElementsAttr(attr));
  QO_ASSIGN(Tensor bytes, readElementsAttr(attr));
  QO_ASSIGN(Witnesses witnesses, Witnesses::deserialize(bytes.viewBytes()));
  state.getParts().evidence.witnesses =
      std::make_shared<Witnesses>(std::move(witnesses));
  return Error::success();
}

Expected<bool> quantopt::readObservers(QuantizeState &state) {
  QO_TRY(inContext(kWitnessesAttr, readWitnesses(state)));
  SmallVector<ObserveOp> observers = getObservers(state.getNetwork());
  // Statistics are kept by name, and a hand-written module may have no names.
  if (llvm::any_of(observers, std::mem_fn(&ObserveOp::isWritten))) {
    assignNodeNames(state.getNetwork());
    if (auto &witnesses = state.getParts().evidence.witnesses; !witnesses)
      witnesses = std::make_shared<Witnesses>();
  }
  for (ObserveOp observe : observers) {
    std::string name = getTensorName(getOrigin(observe.getInput()));
    if (name.empty())
      return atNode(observe, makeError("it must read an input or a node's "
                                       "result; remove it"));
    QO_ASSIGN(TensorStatistics tensor,
              inContext("tensor '" + name + "'", readStatistics(observe)));
    QO_TRY(state.getStatistics().merge(name, std::move(tensor)));
  }
  return !observers.empty();
}

void QuantizeState::insertObservers() {
  auto observed =
      llvm::filter_to_vector(getNamedValues(getNetwork()), [&](Value value) {
        return isF32Tensor(value) && findStatistics(value);
      });
  std::vector<Tensor> serialized(observed.size());
  forEachInParallel(
      observed.size(), getNumThreads(*this), [&](size_t index, unsigned) {
        serialized[index] = Tensor::vectorOf(llvm::arrayRefFromStringRef(
            findStatistics(observed[index])->serialize()));
      });

  OpBuilder builder(getModule().getContext());
  Value previous;
  for (auto [value, bytes] : llvm::zip_equal(observed, serialized)) {
    const TensorStatistics *tensor = findStatistics(value);
    // The observers of one op's results, or of one block's arguments, stand in
    // their order, so the builder stays behind the previous observer.
    if (!previous || value.getDefiningOp() != previous.getDefiningOp() ||
        value.getParentBlock() != previous.getParentBlock())
      builder.setInsertionPointAfterValue(value);
    previous = value;
    while (isa<ObserveOp>(*builder.getInsertionPoint()))
      builder.setInsertionPointAfter(&*builder.getInsertionPoint());
    Range range =
        tensor->getRange().isEmpty() ? Range{0, 0} : tensor->getRange();
    auto observe = ObserveOp::create(
        builder, value.getLoc(), value.getType(), value,
        toAttr(builder.getContext(), Clamp{range.min, range.max}),
        makeElementsAttr(builder.getContext(), bytes,
                         getTensorName(value) + ".statistics"));
    value.replaceAllUsesExcept(observe, observe);
  }
  if (const auto &witnesses = parts->evidence.witnesses)
    getModule()->setAttr(
        kWitnessesAttr,
        makeElementsAttr(builder.getContext(),
                         Tensor::vectorOf(llvm::arrayRefFromStringRef(
                             witnesses->serialize())),
                         "witnesses"));
}

void QuantizeState::removeObservers() {
  getModule()->removeAttr(kWitnessesAttr);
  for (ObserveOp observe : getObservers(getNetwork())) {
    observe.replaceAllUsesWith(observe.getInput());
    observe.erase();
  }
}
