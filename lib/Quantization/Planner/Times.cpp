//===- Times.cpp - The time of each option --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Two networks tell most times: the float one, and the one that the
// configuration makes of it. Whatever the second does besides, such as casts
// and changes of layout, is charged to the integer nodes that it is done for.
//
//===----------------------------------------------------------------------===//

#include "Planner/Times.h"

#include "Analysis/Roles.h"
#include "Analysis/Speed.h"
#include "Analysis/Taps.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Dialect/Net/IR/Network.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static double getTime(Operation *op, const Work &work, const CostModel &costs) {
  bool usesIntegers = roundsDynamically(op) ||
                      llvm::any_of(op->getOperandTypes(), isQuantized) ||
                      llvm::any_of(op->getResultTypes(), isQuantized);
  return costs.getTime(work) * (usesIntegers ? Objective::kIntegerDoubt : 1);
}

double quantopt::estimateTime(const QuantizeState &state,
                              const SeenShapes &seen) {
  CostModel costs = *CostModel::of(state);
  double time = 1;
  for (const auto &[op, work] :
       countWork(state, state.getNetwork(), seen, Spelling::Ours))
    time += getTime(op, work, costs);
  return time;
}

/// Gives each option a toll in place of a time, since another runtime may need
/// the configured integers.
static void chargeTolls(std::vector<Unit> &units, const SeenShapes &seen) {
  auto getWork = [&](const Unit &unit) {
    double work = 0;
    for (Operation *node : unit.nodes)
      work += countMultiplyAdds(node, seen);
    return work;
  };
  double total = llvm::sum_of(llvm::map_range(units, getWork), 1.0);
  double change =
      Objective::kChangeToll /
      static_cast<double>(std::clamp<size_t>(units.size(), 100, 500));
  for (Unit &unit : units) {
    double share = getWork(unit) / total;
    const Option &start = unit.options.front();
    for (Option &option : llvm::drop_begin(unit.options)) {
      double toll = Objective::kFloatToll;
      if (option.kind == start.kind && option.isNarrow == start.isNarrow)
        toll = 0;
      else if (option.kind == PlacementKind::Quantized)
        toll = Objective::kWideToll;
      else if (option.kind == PlacementKind::Dynamic)
        toll = Objective::kDynamicToll;
      option.own.time = toll * share + (toll == 0 ? change / 2 : change);
    }
  }
}

namespace {
class Timer {
public:
  Timer(std::vector<Unit> &units, const QuantizeState &state,
        const QuantizeState &start, const SeenShapes &seen,
        const Leeway &leeway)
      : units(units), seen(seen), leeway(leeway), target(state.getTarget()),
        costs(*CostModel::of(state)),
        floatWork(countWork(state, state.getNetwork(), seen, Spelling::Ours)),
        startWork(countWork(start, start.getNetwork(), seen, Spelling::Ours)),
        times(units.size()) {
    // The last op has the time of the call, which no option changes.
    for (auto *counts : {&floatWork, &startWork})
      if (!counts->empty())
        counts->back().second.add(WorkKind::Call, -1);
    llvm::StringMap<Operation *> twins = indexNodes(start.getNetwork());
    for (auto [index, unit] : llvm::enumerate(units))
      for (Operation *node : unit.nodes) {
        Operation *twin = twins.lookup(getResultName(node));
        twinOf[node] = twin;
        unitOf[node] = unitOf[twin] = index;
        times[index].inFloat += costs.getTime(floatWork.lookup(node));
      }
  }

  std::vector<Link> run() {
    for (const auto &[op, work] : startWork)
      charge(op, getTime(op, work, costs));
    for (size_t index : llvm::seq(units.size()))
      followLayout(index);
    for (size_t index : llvm::seq(units.size()))
      passOnExtra(index);
    // A tie goes to the configured option.
    double total = 0;
    for (const Times &each : times)
      total += each.own + each.around;
    double toll = 1e-3 * total / static_cast<double>(units.size() + 1) + 1e-6;
    for (auto [unit, each] : llvm::zip_equal(units, times)) {
      unit.options.front().own.time = each.own + each.around;
      for (Option &option : llvm::drop_begin(unit.options))
        option.own.time = getOptionTime(unit, option, each) + toll;
    }
    return findCrossings();
  }

private:
  struct Times {
    /// The unit's own nodes take these times, as configured and in float.
    double own = 0, inFloat = 0;
    /// The casts and other ops that serve the unit take `around`, of which
    /// adapters take `adapters`.
    double around = 0, adapters = 0;
  };

  /// Returns the units that `op` leads to, past the ops that belong to none.
  SmallVector<size_t, 2> findReaders(Operation *op) const {
    SmallVector<size_t, 2> readers;
    SmallPtrSet<Operation *, 8> seen;
    for (SmallVector<Operation *> pending{op}; !pending.empty();)
      for (Operation *user : pending.pop_back_val()->getUsers())
        if (auto found = unitOf.find(user); found != unitOf.end())
          readers.push_back(found->second);
        else if (seen.insert(user).second)
          pending.push_back(user);
    llvm::sort(readers);
    return readers;
  }

  std::optional<size_t> findWriter(Value value) const {
    for (Operation *op = value.getDefiningOp(); op && op->getNumOperands() != 0;
         op = op->getOperand(0).getDefiningOp())
      if (auto found = unitOf.find(op); found != unitOf.end())
        return found->second;
    return std::nullopt;
  }

  bool usesIntegers(size_t unit) const {
    return units[unit].options.front().usesIntegers();
  }

  void charge(Operation *op, double time) {
    if (auto found = unitOf.find(op); found != unitOf.end()) {
      times[found->second].own += time;
      return;
    }
    std::optional<size_t> writer = op->getNumOperands() != 0
                                       ? findWriter(op->getOperand(0))
                                       : std::nullopt;
    SmallVector<size_t, 2> owners = findReaders(op);
    llvm::erase_if(owners, [&](size_t unit) { return !usesIntegers(unit); });
    if (writer && usesIntegers(*writer) &&
        (owners.empty() || isa<DequantizeOp>(op)))
      owners = {*writer};
    for (size_t unit : owners) {
      double share = time / static_cast<double>(owners.size());
      times[unit].around += share;
      times[unit].adapters += isAdapter(op) ? share : 0;
    }
  }

  /// A float op between integer convolutions keeps their layout, so it gets a
  /// narrow option and one that is not, as they have.
  void followLayout(size_t index) {
    Unit &unit = units[index];
    Option &start = unit.options.front();
    if (start.kind != PlacementKind::Float || unit.options.size() != 1 ||
        startWork.lookup(twinOf.lookup(unit.nodes.front())).order !=
            MemoryOrder::ChannelsLast)
      return;
    start.isNarrow = true;
    unit.options.push_back(start);
    unit.options.back().isNarrow = false;
  }

  /// Charges the extra time of any other float op to the integer unit before
  /// it.
  void passOnExtra(size_t index) {
    const Unit &unit = units[index];
    if (usesIntegers(index) || unit.options.front().isNarrow)
      return;
    for (Value operand : twinOf.lookup(unit.nodes.front())->getOperands())
      if (std::optional<size_t> writer = findWriter(operand);
          writer && units[*writer].options.front().isNarrow) {
        Times &own = times[index];
        times[*writer].around +=
            std::exchange(own.own, own.inFloat) - own.inFloat;
        return;
      }
  }

  double getDecodingTime(const Unit &unit) const {
    double time = 0;
    for (Operation *node : unit.nodes)
      for (Value weights : getConstantWeights(node))
        if (floatWork.contains(node) && !isEmbedding(node))
          time += costs.getTime(countDecoding(weights, seen));
    return time;
  }

  double getOptionTime(const Unit &unit, const Option &option,
                       const Times &known) const {
    const Option &start = unit.options.front();
    bool isPacked = option.weightBits % 8 != 0 && leeway.packsWeights;
    if (option.kind == PlacementKind::Quantized)
      // Without a kernel, the runtime computes in float between the casts.
      return known.around +
             (option.isNarrow && option.weightBits <= 8 && !isPacked &&
                      hasKernelAtStart(unit)
                  ? known.own
                  : std::max(known.own, known.inFloat + getDecodingTime(unit)));
    if (option.kind != PlacementKind::Dynamic)
      return known.inFloat + (isPacked ? getDecodingTime(unit) : 0);
    if (start.kind == PlacementKind::Dynamic)
      return known.own + known.around;
    double time = known.adapters;
    for (Operation *node : unit.nodes)
      if (floatWork.contains(node))
        time += Objective::kIntegerDoubt *
                costs.getTime(countDynamicLayer(
                    node, option.precision.getBlockSize(), seen));
    return time;
  }

  bool hasKernelAtStart(const Unit &unit) const {
    return hasIntegerKernel(twinOf.lookup(unit.nodes.front()), target);
  }

  std::vector<Link> findCrossings() const {
    std::vector<Link> links;
    for (auto [index, unit] : llvm::enumerate(units))
      for (Operation *node : unit.nodes) {
        if (!unit.options.front().isNarrow || !floatWork.contains(node))
          continue;
        Operation *twin = twinOf.lookup(node);
        llvm::SmallSetVector<size_t, 2> members;
        members.insert(index);
        for (size_t reader : findReaders(twin))
          if (units[reader].options.front().isNarrow)
            members.insert(reader);
        Value result = node->getResult(0);
        // Where a cast stands already, just the layout has to change.
        bool isUncast =
            isQuantized(twin->getResult(0).getType()) &&
            !llvm::all_of(twin->getUsers(), llvm::IsaPred<DequantizeOp>);
        double cast = costs.getTime(countCast(result, seen));
        double time = isUncast ? cast : 0;
        if (startWork.lookup(twin).order == MemoryOrder::ChannelsLast)
          time += costs.getTime(countCrossing(result, seen)) - cast;
        if (members.size() > 1 && time > 0)
          links.push_back(
              {"", members.takeVector(), 0, Objective::kCrossingDoubt * time});
      }
    return links;
  }

  std::vector<Unit> &units;
  const SeenShapes &seen;
  const Leeway &leeway;
  const Target &target;
  CostModel costs;
  llvm::MapVector<Operation *, Work> floatWork, startWork;
  /// Maps the nodes of both networks to their units.
  DenseMap<Operation *, size_t> unitOf;
  DenseMap<Operation *, Operation *> twinOf;
  std::vector<Times> times;
};
} // namespace

std::vector<Link> quantopt::estimateTimes(std::vector<Unit> &units,
                                          const QuantizeState &state,
                                          const QuantizeState &start,
                                          const SeenShapes &seen,
                                          const Leeway &leeway) {
  if (leeway.mindsSpeed)
    return Timer(units, state, start, seen, leeway).run();
  chargeTolls(units, seen);
  return {};
}
