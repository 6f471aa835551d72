//===- PlanBuilder.cpp - What evaluators plan with ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Interpreter/PlanBuilder.h"

#include "mlir/IR/Matchers.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Interpreter/Evaluator.h"
#include "quantopt/Interpreter/EvaluatorRegistry.h"
#include "quantopt/Kernels/Quantize.h"

using namespace mlir;
using namespace quantopt;
using Storage = Plan::Storage;

Slot PlanBuilder::addSlot(Storage storage, TensorDesc desc) {
  Slot slot{static_cast<unsigned>(plan.slots.size())};
  plan.slots.push_back({storage, std::move(desc), slot});
  plan.constants.emplace_back();
  return slot;
}

Slot PlanBuilder::addTensor(TensorDesc desc) {
  return addSlot(Storage::Arena, std::move(desc));
}

Slot PlanBuilder::addConstant(Tensor tensor) {
  Slot slot = addSlot(Storage::Constant, tensor.getDesc());
  plan.constants.back() = std::move(tensor);
  return slot;
}

Slot PlanBuilder::addView(Slot slot, TensorDesc desc) {
  if (Tensor constant = getConstant(slot))
    return addConstant(constant.viewAs(std::move(desc)));
  Slot view = addSlot(Storage::View, std::move(desc));
  plan.slots.back().root = plan.slots[slot.index].root;
  return view;
}

void PlanBuilder::bindInput(Value value, const TensorDesc &desc) {
  plan.inputs.push_back(slotOf[value] = addSlot(Storage::Input, desc));
}

void PlanBuilder::bindConstant(Value value, Tensor stored) {
  slotOf[value] = addConstant(std::move(stored));
}

Tensor PlanBuilder::getConstant(Slot slot) const {
  return plan.constants[slot.index];
}

Tensor PlanBuilder::getConstant(Value value) const {
  auto found = slotOf.find(value);
  return found == slotOf.end() ? Tensor() : getConstant(found->second);
}

bool PlanBuilder::isDynamic(Value value) const {
  return plan.slots[getStored(value).index].storage == Storage::Dynamic;
}

Shape PlanBuilder::getShape(Value value) const {
  if (slotOf.contains(value) && !isDynamic(value))
    return describe(getStored(value)).shape;
  if (value.getDefiningOp() == current && isa<net::NodeOpInterface>(current))
    return resultShape;
  return ShapeQuery::getShape(value);
}

Slot PlanBuilder::convert(Slot slot, Layout layout) {
  TensorDesc desc = describe(slot);
  if (desc.layout == layout)
    return slot;
  if (desc.isLayoutNeutral())
    return addView(slot, desc.with(layout));
  return addMap(slot, desc.with(layout), convertLayout);
}

Slot PlanBuilder::convert(Slot slot, ElementType type) {
  TensorDesc desc = describe(slot);
  if (desc.elementType == type)
    return slot;
  return addMap(slot, desc.with(type), convertElements);
}

Slot PlanBuilder::reshape(Slot slot, ShapeRef shape) {
  return addView(convert(slot, Layout::RowMajor),
                 {describe(slot).elementType, Shape(shape)});
}

Slot PlanBuilder::getReal(Value value, ElementType type) {
  Slot slot = getStored(value);
  if (net::isQuantized(value.getType())) {
    QuantParams params = net::getQuantParams(value.getType());
    if (params.granularity.blockSize)
      slot = convert(slot, Layout::RowMajor);
    slot = addMap(slot, describe(slot).with(ElementType::F32),
                  [params](const Tensor &stored, const Tensor &real) {
                    dequantizeInto(stored, params, real);
                  });
  }
  return convert(slot, type);
}

void PlanBuilder::setReal(Value result, Slot slot) {
  ElementType storage = net::getStorageType(result.getType());
  if (!net::isQuantized(result.getType()))
    return setStored(result, convert(slot, storage));
  QuantParams params = net::getQuantParams(result.getType());
  slot = convert(slot, ElementType::F32);
  if (params.granularity.blockSize)
    slot = convert(slot, Layout::RowMajor);
  setStored(result, addMap(slot, describe(slot).with(storage),
                           [params](const Tensor &real, const Tensor &stored) {
                             quantizeInto(real, params, stored);
                           }));
}

Error PlanBuilder::runNow(ArrayRef<Slot> writes, const Kernel &kernel) {
  for (Slot slot : writes) {
    QO_ASSIGN(plan.constants[slot.index], Tensor::allocate(describe(slot)));
    plan.slots[slot.index].storage = Storage::Constant;
  }
  return kernel(Frame(plan.constants));
}

void PlanBuilder::addStep(ArrayRef<Slot> reads, ArrayRef<Slot> writes,
                          Kernel kernel) {
  if (failure)
    return;
  auto isConstant = [&](Slot slot) { return bool(getConstant(slot)); };
  if (!llvm::all_of(reads, isConstant)) {
    plan.steps.push_back(
        {current, SmallVector<Slot, 4>(reads), std::move(kernel)});
    llvm::append_range(plan.steps.back().uses, writes);
  } else if (Error error = runNow(writes, kernel)) {
    failure = toString(std::move(error));
  }
}

void PlanBuilder::addHookPoints(ValueRange values) {
  for (Value value : values)
    if (std::string name = net::getTensorName(value); !name.empty())
      plan.steps.push_back(
          {nullptr, {getStored(value)}, nullptr, std::move(name)});
}

Error PlanBuilder::addNet(Block &body) {
  addHookPoints(body.getArguments());
  for (Operation &node : body.without_terminator()) {
    QO_TRY(addNode(&node));
    addHookPoints(node.getResults());
  }
  return Error::success();
}

Error PlanBuilder::inlineNet(Operation *node) {
  Block &body = node->getRegion(0).front();
  for (auto [argument, operand] :
       llvm::zip_equal(body.getArguments(), node->getOperands()))
    setStored(argument, getStored(operand));
  QO_TRY(addNet(body));
  for (auto [result, yielded] :
       llvm::zip_equal(node->getResults(), body.getTerminator()->getOperands()))
    setStored(result, getStored(yielded));
  return Error::success();
}

/// Leaves the planning of `node` to each run, when its operands are known.
void PlanBuilder::defer(Operation *node) {
  SmallVector<Slot, 4> uses;
  for (Value operand : node->getOperands())
    uses.push_back(getStored(operand));
  for (Value result : node->getResults())
    uses.push_back(slotOf[result] = addSlot(Storage::Dynamic, {}));

  auto kernel = [node, uses, &nodeCache = cache](Frame frame) -> Error {
    SmallVector<Tensor> operands;
    for (Slot slot : ArrayRef(uses).take_front(node->getNumOperands()))
      operands.push_back(frame[slot]);
    QO_ASSIGN(auto results, evaluateNode(node, operands, &nodeCache));
    // A result may be a view of an operand, whose memory will be reused.
    for (auto [slot, result] :
         llvm::zip_equal(ArrayRef(uses).drop_front(operands.size()), results))
      frame[slot] = result.clone();
    return Error::success();
  };
  plan.steps.push_back({nullptr, uses, kernel});
}

Error PlanBuilder::planExternal(Operation *node) {
  if (ElementsAttr value; matchPattern(node, m_Constant(&value))) {
    QO_ASSIGN(Tensor tensor, net::readElementsAttr(value));
    bindConstant(node->getResult(0), std::move(tensor));
    return Error::success();
  }
  QO_TRY(EvaluatorRegistry::checkTypes(node));
  const EvaluatorRegistry &registry =
      EvaluatorRegistry::get(*node->getContext());
  auto known = llvm::map_to_vector(
      node->getOperands(), [&](Value operand) { return getConstant(operand); });
  if (llvm::all_of(known, llvm::identity())) {
    QO_ASSIGN(auto results, registry.evaluate(node, known));
    for (auto [result, tensor] : llvm::zip_equal(node->getResults(), results))
      bindConstant(result, tensor);
    return Error::success();
  }
  if (!llvm::all_of(node->getResults(), [](Value result) {
        return net::getTensorType(result).hasStaticShape();
      })) {
    defer(node);
    return Error::success();
  }

  SmallVector<Slot> reads, writes;
  for (Value operand : node->getOperands())
    reads.push_back(getStored(operand));
  for (Value result : node->getResults())
    writes.push_back(slotOf[result] =
                         addTensor({net::getStorageType(result.getType()),
                                    ShapeQuery::getShape(result)}));
  addStep(reads, writes, [=, &registry](Frame frame) -> Error {
    QO_ASSIGN(auto results, registry.evaluate(node, llvm::map_to_vector(
                                                        reads, [&](Slot slot) {
                                                          return frame[slot];
                                                        })));
    for (auto [slot, tensor] : llvm::zip_equal(writes, results))
      convertLayout(tensor, frame[slot]);
    return Error::success();
  });
  return Error::success();
}

static bool isInlined(Operation *op) {
  auto holder = dyn_cast<net::NestingOpInterface>(op);
  return holder && holder.runsBodyOnce();
}

bool quantopt::hasEvaluator(Operation *op) {
  ElementsAttr value;
  return isa<EvaluatorOpInterface>(op) || isInlined(op) ||
         matchPattern(op, m_Constant(&value)) ||
         EvaluatorRegistry::get(*op->getContext())
             .contains(op->getName().getStringRef());
}

Error PlanBuilder::planNode(Operation *node) {
  auto evaluator = dyn_cast<EvaluatorOpInterface>(node);
  if (!evaluator && !hasEvaluator(node))
    return makeError("has no evaluator");
  if (llvm::any_of(node->getOperands(),
                   [&](Value v) { return isDynamic(v); })) {
    defer(node);
    return Error::success();
  }

  if (!evaluator)
    return planExternal(node);
  if (auto shaped = dyn_cast<net::NodeOpInterface>(node)) {
    QO_ASSIGN(resultShape, shaped.inferShape(*this));
    QO_TRY(checkShape(resultShape));
    if (!isStatic(resultShape)) {
      defer(node);
      return Error::success();
    }
    RankedTensorType type = net::getTensorType(node->getResult(0));
    if (!areCompatible(resultShape, type.getShape()))
      return makeError("the result has shape {0}, but its type says {1}",
                       formatShape(resultShape), formatShape(type.getShape()));
    if (getNumElements(resultShape) == 0) {
      bindConstant(node->getResult(0),
                   Tensor({net::getStorageType(type), resultShape}));
      return Error::success();
    }
  }
  QO_TRY(evaluator.plan(*this));
  if (failure)
    return llvm::createStringError(*failure);
  return Error::success();
}

Error PlanBuilder::addNode(Operation *node) {
  if (isInlined(node))
    return inlineNet(node);
  current = node;
  if (Error error = planNode(node))
    return inContext(net::describeNode(node), std::move(error));
  return Error::success();
}

Plan PlanBuilder::finish(ValueRange outputs) && {
  for (Value output : outputs)
    plan.outputs.push_back(getStored(output));
  plan.assignStorage();
  return std::move(plan);
}

Expected<SmallVector<Tensor, 1>>
quantopt::evaluateNode(Operation *node, ArrayRef<Tensor> operands,
                       NodeCache *cache) {
  NodeCache ownCache;
  PlanBuilder builder(cache ? *cache : ownCache);
  for (auto [value, tensor] : llvm::zip_equal(node->getOperands(), operands))
    builder.bindConstant(value, tensor);
  QO_TRY(builder.addNode(node));
  SmallVector<Tensor, 1> results;
  for (Value result : node->getResults()) {
    results.push_back(builder.getConstant(result));
    if (!results.back())
      return makeError("{0}: the shape of the result cannot be determined",
                       net::describeNode(node));
  }
  return results;
}
