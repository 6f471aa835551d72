//===- TableChains.cpp - Elementwise ops that one table can replace -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Quantization/TableChains.h"

#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/IntegerOps.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "quantopt/Kernels/Quantize.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// Returns the real number that `value` stands for, if it is a constant of one
/// element.
static std::optional<double> getScalar(Value value) {
  if (auto cast = value.getDefiningOp<DequantizeOp>())
    value = cast.getInput();
  Tensor stored = getConstant(value);
  if (!stored || stored.getNumElements() != 1)
    return std::nullopt;
  if (isQuantized(value.getType()))
    stored = dequantize(stored, getQuantParams(value.getType()));
  return stored.toVector<double>().front();
}

static bool holdsRealsPerTensor(Value value) {
  if (!isQuantized(value.getType()))
    return isF32Tensor(value);
  QuantParams params = getQuantParams(value.getType());
  return params.isPerTensor() && params.type.bits <= 16;
}

TableUse quantopt::getTableUse(Operation *op, bool leakyReluUsesTable) {
  bool isCast = isa<QuantizeOp, DequantizeOp, RequantizeOp>(op);
  if ((!isCast && !isa<UnaryOpInterface, BinaryOpInterface>(op)) ||
      !holdsRealsPerTensor(op->getResult(0)) ||
      !llvm::all_of(op->getOperands(), holdsRealsPerTensor))
    return TableUse::Never;
  if (isCast || isa<ClampOp>(op))
    return TableUse::Joins;
  if (isa<LeakyReluOp>(op))
    return leakyReluUsesTable ? TableUse::Needs : TableUse::Never;
  auto binary = dyn_cast<BinaryOpInterface>(op);
  if (!binary)
    return TableUse::Needs;

  // A constant must neither vary nor add axes.
  size_t numScalars = 0;
  for (Value operand : op->getOperands()) {
    if (getScalar(operand))
      ++numScalars;
    else if (isConstant(operand) ||
             getTensorType(operand).getRank() !=
                 getTensorType(op->getResult(0)).getRank())
      return TableUse::Never;
  }
  if (numScalars == 2)
    return TableUse::Never;
  BinaryKind kind = binary.getBinaryKind();
  bool isCurved =
      llvm::is_contained({BinaryKind::Pow, BinaryKind::Mod, BinaryKind::Rem},
                         kind) ||
      (kind == BinaryKind::Div && !getScalar(op->getOperand(1)));
  return isCurved ? TableUse::Needs : TableUse::Joins;
}

/// Grows a chain backwards from `root`, through producers that nothing outside
/// the chain reads. Returns the longest such chain that reads a single tensor
/// and needs a table.
static std::optional<TableChain>
growChain(Operation *root, function_ref<TableUse(Operation *)> getUse,
          function_ref<bool(Value)> isEnd) {
  constexpr size_t kMaxOps = 32;
  llvm::SmallSetVector<Operation *, 8> members;
  llvm::SmallSetVector<Value, 4> incoming;
  bool needsTable = false;
  std::optional<TableChain> best;
  for (Operation *next = root; next && members.size() < kMaxOps;) {
    members.insert(next);
    incoming.remove(next->getResult(0));
    for (Value operand : next->getOperands())
      if (!getScalar(operand))
        incoming.insert(operand);
    needsTable |= getUse(next) == TableUse::Needs;
    if (needsTable && incoming.size() == 1 && isEnd(incoming.front()))
      best = TableChain{incoming.front(), {members.rbegin(), members.rend()}};
    next = nullptr;
    for (Value value : incoming) {
      Operation *producer = value.getDefiningOp();
      if (producer && getUse(producer) != TableUse::Never &&
          llvm::all_of(
              value.getUsers(),
              [&](Operation *user) { return members.contains(user); }) &&
          (!next || next->isBeforeInBlock(producer)))
        next = producer;
    }
  }
  return best;
}

std::vector<TableChain>
quantopt::findTableChains(Block &body,
                          function_ref<TableUse(Operation *)> getUse,
                          function_ref<bool(Value)> isEnd) {
  std::vector<TableChain> chains;
  DenseSet<Operation *> taken;
  for (Operation &root : llvm::reverse(body)) {
    if (taken.contains(&root) || getUse(&root) == TableUse::Never ||
        !isEnd(root.getResult(0)))
      continue;
    if (std::optional<TableChain> chain = growChain(&root, getUse, isEnd)) {
      taken.insert_range(chain->ops);
      chains.push_back(std::move(*chain));
    }
  }
  std::ranges::reverse(chains);
  return chains;
}

std::optional<TableChain> TableChain::of(ArrayRef<Operation *> ops) {
  auto isMember = [&](Operation *op) { return llvm::is_contained(ops, op); };
  llvm::SmallSetVector<Value, 2> incoming;
  for (Operation *op : ops) {
    if (op != ops.back() && !llvm::all_of(op->getUsers(), isMember))
      return std::nullopt;
    for (Value operand : op->getOperands())
      if (!getScalar(operand) && !isMember(operand.getDefiningOp()))
        incoming.insert(operand);
  }
  if (incoming.size() != 1 || isConstant(incoming.front()))
    return std::nullopt;
  return TableChain{incoming.front(), {ops.begin(), ops.end()}};
}

namespace {
/// A step computes one op of a chain, and holds no reference to the IR.
struct Step {
  SmallVector<size_t, 2> operands;
  std::function<double(double, double)> apply = [](double x, double) {
    return x;
  };
  Clamp fused, saturation;
};
} // namespace

ScalarFunction TableChain::getFunction() const {
  // Register 0 is the source, and register i + 1 the result of step i.
  std::vector<Step> steps;
  DenseMap<Value, size_t> registers{{source, 0}};
  for (Operation *op : ops) {
    Step step;
    for (Value operand : op->getOperands()) {
      if (!registers.contains(operand)) {
        steps.push_back({{0}, [scalar = *getScalar(operand)](double, double) {
                           return scalar;
                         }});
        registers[operand] = steps.size();
      }
      step.operands.push_back(registers[operand]);
    }
    if (auto unary = dyn_cast<UnaryOpInterface>(op))
      step.apply = [fn = unary.getScalarFunction()](double x, double) {
        return fn(x);
      };
    else if (auto binary = dyn_cast<BinaryOpInterface>(op))
      step.apply = [kind = binary.getBinaryKind()](double x, double y) {
        return applyBinary(kind, x, y);
      };
    if (auto clampable = dyn_cast<ClampableOpInterface>(op))
      step.fused = clampable.getFusedClamp();
    if (Type type = op->getResult(0).getType(); isQuantized(type))
      step.saturation = getRepresentable(getQuantParams(type));
    steps.push_back(std::move(step));
    registers[op->getResult(0)] = steps.size();
  }
  return [steps = std::move(steps)](double x) {
    SmallVector<double, 8> values{x};
    for (const Step &step : steps) {
      double y = step.apply(values[step.operands.front()],
                            values[step.operands.back()]);
      for (Clamp clamp : {step.fused, step.saturation})
        y = std::clamp<double>(y, clamp.min, clamp.max);
      values.push_back(y);
    }
    return values.back();
  };
}

Expected<Value> quantopt::createTable(OpBuilder &builder,
                                      const TableChain &chain,
                                      const LookupTable &table, Value input) {
  RankedTensorType like = getTensorType(chain.getResult());
  QO_ASSIGN(Type type, getQuantizedType(builder.getContext(), table.output,
                                        like.getShape()));
  Operation *last = *llvm::find_if(llvm::reverse(chain.ops), isNode);
  Value entries =
      createConstant(builder, last->getLoc(),
                     Tensor::vectorOf<int32_t>(table.entries)
                         .convertTo(table.input.type.getStorageType()),
                     getNodeName(last) + ".entries");
  auto op =
      TableOp::create(builder, last->getLoc(), like.clone(type), input, entries,
                      builder.getStringAttr(getNodeName(last)), nullptr);
  for (Operation *member : chain.ops)
    inheritNames(op, member);
  return op.getResult();
}
