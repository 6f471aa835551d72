//===- Costs.cpp - The work and the size of a network ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Costs.h"

#include "Analysis/Matrices.h"
#include "Analysis/Roles.h"
#include "Targets/TargetRules.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/SymbolTable.h"
#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/xxhash.h"

#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

Shape quantopt::getSeenShape(Value value, const SeenShapes &seen) {
  Shape shape(getTensorType(value).getShape());
  // Casts and adapters were added after the run, and have their operand's
  // shape.
  while (!isStatic(shape)) {
    value = getOrigin(value);
    if (auto found = seen.find(getTensorName(value));
        found != seen.end() && areCompatible(found->second, shape))
      return found->second;
    Operation *op = value.getDefiningOp();
    if (!op || !(isa<QuantizeOp, DequantizeOp, RequantizeOp, ObserveOp, CastOp,
                     RoundDynamicOp>(op) ||
                 isAdapter(op)))
      break;
    value = op->getOperand(0);
  }
  llvm::replace(shape, kDynamic, int64_t(1));
  return shape;
}

double quantopt::countElements(Value value, const SeenShapes &seen) {
  return isa<RankedTensorType>(value.getType())
             ? static_cast<double>(getNumElements(getSeenShape(value, seen)))
             : 0;
}

double quantopt::countMultiplyAdds(Operation *node, const SeenShapes &seen) {
  auto getShape = [&](Value value) { return getSeenShape(value, seen); };
  auto count = [&](Value value) { return countElements(value, seen); };
  if (auto cell = dyn_cast<RecurrentOp>(node))
    return static_cast<double>(getNumElements(
               ShapeRef(getShape(cell.getInput())).drop_back())) *
           (count(cell.getWeights()) + count(cell.getRecurrence()));
  if (auto composite = dyn_cast<CompositeOp>(node)) {
    double sum = 0;
    for (Operation &inner : composite.getBody().getOps())
      sum += countMultiplyAdds(&inner, seen);
    return sum;
  }
  auto op = dyn_cast<WeightedOpInterface>(node);
  if (!op)
    return 0;
  std::optional<FilterLayout> filters = op.getFilterLayout();
  if (!filters)
    return count(op->getResult(0)) *
           static_cast<double>(getShape(op.getInput()).back());
  return filters->isInputMajor
             ? count(op.getInput()) *
                   static_cast<double>(filters->outputs * filters->taps)
             : count(op->getResult(0)) *
                   static_cast<double>(filters->inputs * filters->taps);
}

bool quantopt::packsWeights(Operation *op) {
  auto module = op->getParentOfType<ModuleOp>();
  auto config =
      module ? module->getAttrOfType<DictionaryAttr>(kConfigAttr) : nullptr;
  if (!config)
    return false;
  if (auto request = config.getAs<BoolAttr>("pack_weights");
      request && request.getValue())
    return true;
  // A target with tables takes the integer form, whose TOSA files always pack.
  std::optional<Target> target =
      llvm::expectedToOptional(findRecordedTarget(module, "onnxruntime"));
  return target && target->hasTables;
}

/// Returns the op that decodes the constant `part`, unless it reads packed
/// blocks, whose parts are stored as they are.
static DecodeOp findDecoding(Value part) {
  auto decode = dyn_cast<DecodeOp>(*part.user_begin());
  return decode && !decode.getFormat().isPacked && isFixed(decode) ? decode
                                                                   : nullptr;
}

/// Returns the bytes of a constant or of decoded weights, with the parameters.
static double countStoredBytes(Value value, function_ref<bool()> packs) {
  RankedTensorType type = getTensorType(value);
  auto elements = static_cast<double>(type.getNumElements());
  std::optional<QuantParams> params = findQuantParams(value);
  if (!params)
    return elements * static_cast<double>(getByteWidth(getStorageType(type)));
  bool isPacked =
      params->type.bits <= 4 &&
      (value.getDefiningOp<DecodeOp>() ||
       llvm::all_of(value.getUsers(), llvm::IsaPred<DequantizeOp>) || packs());
  double width =
      isPacked
          ? 0.5
          : static_cast<double>(getByteWidth(params->type.getStorageType()));
  return elements * width +
         static_cast<double>(params->scales.size()) * (sizeof(float) + width);
}

namespace {
/// Finds the constants that a file stores once, because they are equal.
class EqualConstants {
public:
  /// Returns false if an equal constant has been inserted.
  bool insert(ConstantOp constant) {
    // The writer of ONNX merges integer matrices, and what inner graphs hold.
    bool isMerged =
        getNestingDepth(constant) != 0 ||
        (constant.getType().getRank() > 1 && !isF32Tensor(constant));
    if (!isMerged)
      return true;
    Tensor held = getHeldElements(constant);
    if (!held)
      return true;
    constexpr size_t kHashedBytes = 256;
    ArrayRef<char> bytes = held.getBytes();
    SmallVector<Tensor, 1> &similar =
        seen[{constant.getValue().getType(),
              llvm::xxh3_64bits(StringRef(bytes.data(), bytes.size())
                                    .take_front(kHashedBytes))}];
    if (llvm::any_of(similar, [&](const Tensor &other) {
          return other.getData() == held.getData() || other.getBytes() == bytes;
        }))
      return false;
    similar.push_back(held);
    return true;
  }

private:
  DenseMap<std::pair<Type, uint64_t>, SmallVector<Tensor, 1>> seen;
};
} // namespace

/// Counts the bytes of the constants whose values are not in `counted`.
static double countNewBytes(func::FuncOp network, DenseSet<Attribute> counted) {
  std::optional<bool> isPacking;
  auto packs = [&] {
    if (!isPacking)
      isPacking = packsWeights(network);
    return *isPacking;
  };
  EqualConstants stored;
  double bytes = 0;
  for (Operation *op : getAllOps(network.front())) {
    auto constant = dyn_cast<ConstantOp>(op);
    if (!constant || op->use_empty() || counted.contains(constant.getValue()))
      continue;
    // The parameters of decoded weights are counted with their integers.
    DecodeOp decode = findDecoding(constant);
    if (decode && decode.getData() != constant.getResult())
      continue;
    // A resource is stored once, however many constants hold it.
    if (isa<DenseResourceElementsAttr>(constant.getValue())) {
      counted.insert(constant.getValue());
      if (!stored.insert(constant))
        continue;
    }
    bytes += countStoredBytes(decode ? decode->getResult(0) : op->getResult(0),
                              packs);
  }
  return bytes;
}

double quantopt::countBytes(func::FuncOp network) {
  return countNewBytes(network, {});
}

double quantopt::countGoalBytes(func::FuncOp network) {
  // This bounds the bytes of a GGUF tensor's name, table entry and padding.
  constexpr double kBytesPerTensor = 128;
  double bytes = countBytes(network);
  auto rest = network->getParentOp()->getAttrOfType<ElementsAttr>(kGgufAttr);
  if (!rest)
    return bytes;
  for (Operation &op : network.front())
    if (isa<GatherOp, LayerNormOp, MatMulOp>(op))
      bytes += kBytesPerTensor *
               static_cast<double>(llvm::count_if(op.getOperands(), isFixed));
  return bytes + static_cast<double>(rest.getNumElements());
}

/// Returns the elements that `op` holds, if it is a constant of any dialect.
static ElementsAttr findElements(Operation *op) {
  if (auto constant = dyn_cast<ConstantOp>(op))
    return constant.getValue();
  ElementsAttr value;
  return matchPattern(op, m_Constant(&value)) ? value : ElementsAttr();
}

static int64_t countHeldBytes(Operation *constant, ElementsAttr value) {
  if (!isPlain(value.getElementType()))
    return 0;
  // The IR spends a byte on each 4-bit number, but the source file packs them.
  if (auto own = dyn_cast<ConstantOp>(constant)) {
    DecodeOp decode = findDecoding(own);
    if (decode && decode.getData() != own.getResult())
      return 0;
    if (decode || isQuantized(own.getType()))
      return std::llround(
          countStoredBytes(decode ? decode->getResult(0) : own->getResult(0),
                           [] { return true; }));
  }
  return value.getNumElements() * static_cast<int64_t>(getByteWidth(
                                      getStorageType(value.getElementType())));
}

void quantopt::recordSourceBytes(func::FuncOp network) {
  int64_t bytes = 0;
  DenseSet<Attribute> resources;
  llvm::SetVector<Operation *> functions;
  functions.insert(network);
  auto visit = [&](Operation *op) {
    if (auto call = dyn_cast<func::CallOp>(op))
      if (Operation *callee =
              SymbolTable::lookupNearestSymbolFrom(op, call.getCalleeAttr()))
        functions.insert(callee);
    if (ElementsAttr value = findElements(op);
        value && !op->use_empty() &&
        (!isa<DenseResourceElementsAttr>(value) ||
         resources.insert(value).second))
      bytes += countHeldBytes(op, value);
    // The body of a composite is no part of the source.
    return isa<CompositeOp>(op) ? WalkResult::skip() : WalkResult::advance();
  };
  for (size_t next = 0; next < functions.size(); ++next)
    functions[next]->walk<WalkOrder::PreOrder>(visit);
  network->setAttr(kSourceBytesAttr,
                   Builder(network.getContext()).getI64IntegerAttr(bytes));
}

double quantopt::getSourceBytes(func::FuncOp network) {
  if (auto bytes = network->getAttrOfType<IntegerAttr>(kSourceBytesAttr))
    return static_cast<double>(bytes.getValue().getLimitedValue());
  SmallVector<Operation *> ops = getAllOps(network.front());
  DenseMap<Attribute, Operation *> tables;
  for (Operation *op : llvm::make_filter_range(ops, isEmbedding))
    if (getHeldElements(op->getOperand(0)))
      tables[op->getOperand(0).getDefiningOp<ConstantOp>().getValue()] = op;

  DenseSet<Attribute> copies;
  for (Operation *op : llvm::make_filter_range(ops, llvm::IsaPred<MatMulOp>)) {
    auto weights = op->getOperand(1).getDefiningOp<ConstantOp>();
    if (weights && isF32Tensor(weights) && weights.getType().getRank() == 2 &&
        !tables.contains(weights.getValue()) && getHeldElements(weights) &&
        llvm::any_of(tables.values(), [&](Operation *embedding) {
          return Matrix(embedding) == Matrix(op);
        }))
      copies.insert(weights.getValue());
  }
  return countNewBytes(network, std::move(copies));
}
