//===- PlanBuilder.cpp - What evaluators plan with ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Interpreter/PlanBuilder.h"

#include "BlockChain.h"
#include "mlir/IR/Matchers.h"
#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Interpreter/EncodedRows.h"
#include "quantopt/Interpreter/Evaluator.h"
#include "quantopt/Interpreter/EvaluatorRegistry.h"
#include "quantopt/Kernels/Quantize.h"
#include "quantopt/Support/Limits.h"

using namespace mlir;
using namespace quantopt;
using Storage = Plan::Storage;

Slot PlanBuilder::addSlot(Storage storage, TensorDesc desc) {
  Slot slot{static_cast<unsigned>(plan.slots.size())};
  plan.slots.push_back({storage, std::move(desc), slot});
  plan.constants.emplace_back();
  return slot;
}

void PlanBuilder::keepFailure(Error error) {
  if (!error)
    return;
  std::string message = toString(std::move(error));
  failure = failure.value_or(message);
}

Slot PlanBuilder::addTensor(TensorDesc desc) {
  keepFailure(checkLimits(desc));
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

bool PlanBuilder::areConstant(ArrayRef<Slot> slots) const {
  return llvm::all_of(slots,
                      [&](Slot slot) { return bool(getConstant(slot)); });
}

bool PlanBuilder::isDynamic(Value value) const {
  return plan.slots[getStored(value).index].storage == Storage::Dynamic;
}

Shape PlanBuilder::getShape(Value value) const {
  if (isBound(value))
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
  return addElementwiseMap(slot, type, convertElements);
}

Slot PlanBuilder::reshape(Slot slot, ShapeRef shape) {
  return addView(convert(slot, Layout::RowMajor),
                 {describe(slot).elementType, Shape(shape)});
}

/// Returns the axis that no block may divide, as the scales run along it.
static std::optional<size_t> getWholeAxis(const QuantParams &params) {
  return params.granularity.blockSize ? 0 : params.granularity.axis;
}

Slot PlanBuilder::getReal(Value value, ElementType type) {
  Slot slot = getStored(value);
  if (net::isQuantized(value.getType())) {
    QuantParams params = net::getQuantParams(value.getType());
    if (params.granularity.blockSize)
      slot = convert(slot, Layout::RowMajor);
    slot = addElementwiseMap(
        slot, ElementType::F32,
        [params](const Tensor &stored, const Tensor &real) {
          dequantizeInto(stored, params, real);
        },
        getWholeAxis(params));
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
  setStored(result, addElementwiseMap(
                        slot, storage,
                        [params](const Tensor &real, const Tensor &stored) {
                          quantizeInto(real, params, stored);
                        },
                        getWholeAxis(params)));
}

Error PlanBuilder::runNow(ArrayRef<Slot> writes, const Kernel &kernel) {
  // Only a weighted op reads packed weights. For other nodes the packing stays
  // deferred, so that all threads can share it.
  if (isa_and_nonnull<net::WeightedOpInterface>(current))
    QO_TRY(cache.finishDeferred());
  for (Slot slot : writes) {
    foldedBytes += static_cast<int64_t>(describe(slot).getByteSize());
    QO_TRY(checkLimit(Limit::Memory, foldedBytes));
    QO_ASSIGN(plan.constants[slot.index], Tensor::allocate(describe(slot)));
    plan.slots[slot.index].storage = Storage::Constant;
  }
  return kernel(Frame(plan.constants, {}));
}

void PlanBuilder::appendLateSteps(ArrayRef<Slot> reads) {
  for (Slot slot : reads) {
    auto late = lateSteps.find(plan.slots[slot.index].root.index);
    if (late == lateSteps.end())
      continue;
    Plan::Step step = std::move(late->second);
    lateSteps.erase(late);
    append(std::move(step));
  }
}

void PlanBuilder::append(Plan::Step step) {
  appendLateSteps(step.uses);
  plan.steps.push_back(std::move(step));
}

void PlanBuilder::addLateStep(ArrayRef<Slot> reads, Slot write, Kernel kernel) {
  // A plan without inputs is only built for its constants.
  if (plan.inputs.empty())
    return addStep(reads, write, std::move(kernel));
  Plan::Step &step = lateSteps[write.index] = {
      current, SmallVector<Slot, 4>(reads), std::move(kernel)};
  step.uses.push_back(write);
}

void PlanBuilder::addStep(ArrayRef<Slot> reads, ArrayRef<Slot> writes,
                          Kernel kernel) {
  if (failure)
    return;
  if (!areConstant(reads)) {
    append({current, SmallVector<Slot, 4>(reads), std::move(kernel)});
    llvm::append_range(plan.steps.back().uses, writes);
  } else {
    keepFailure(runNow(writes, kernel));
  }
}

Slot PlanBuilder::addElementwise(ArrayRef<Slot> reads, TensorDesc desc,
                                 BlockKernel kernel,
                                 std::optional<size_t> wholeAxis) {
  Slot result = addTensor(desc);
  auto operands = llvm::map_to_vector(reads, [&](Slot slot) {
    return BlockChain::Operand{slot, describe(slot),
                               lateSteps.contains(slot.index)
                                   ? chains.lookup(slot.index).get()
                                   : nullptr};
  });
  std::shared_ptr<const BlockChain> chain;
  if (!failure && !areConstant(reads))
    chain = BlockChain::create(operands, desc, kernel, wholeAxis);
  if (!chain) {
    addStep(reads, result, [=, slots = SmallVector<Slot>(reads)](Frame frame) {
      return kernel(frame.read(slots), frame[result]);
    });
    return result;
  }
  chains[result.index] = chain;
  addLateStep(chain->getReads(), result,
              [=](Frame frame) { return chain->run(frame, frame[result]); });
  return result;
}

void PlanBuilder::addHookPoints(ValueRange values) {
  for (Value value : values)
    if (std::string name = net::getTensorName(value); !name.empty())
      append({nullptr, {getStored(value)}, nullptr, std::move(name)});
}

Error PlanBuilder::addNet(Block &body, const NodeSet &skipped) {
  addHookPoints(body.getArguments());
  for (Operation &node : body.without_terminator()) {
    if (skipped.contains(&node)) {
      for (Value result : node.getResults())
        bindConstant(result, Tensor::vectorOf<float>({}));
      continue;
    }
    QO_TRY(addNode(&node));
    addHookPoints(node.getResults());
  }
  return Error::success();
}

Error PlanBuilder::inlineNet(Block &body) {
  Operation *node = body.getParentOp();
  for (auto [argument, operand] :
       llvm::zip_equal(body.getArguments(),
                       node->getOperands().take_back(body.getNumArguments())))
    setStored(argument, getStored(operand));
  QO_TRY(addNet(body));
  for (auto [result, yielded] :
       llvm::zip_equal(node->getResults(), body.getTerminator()->getOperands()))
    setStored(result, getStored(yielded));
  return Error::success();
}

static Error checkResults(Operation *node, ArrayRef<Tensor> results) {
  if (results.size() != node->getNumResults())
    return makeError("it computed {0} tensors, not {1}", results.size(),
                     node->getNumResults());
  for (auto [tensor, result] : llvm::zip_equal(results, node->getResults())) {
    RankedTensorType type = net::getTensorType(result);
    if (!tensor || tensor.getElementType() != net::getStorageType(type) ||
        !areCompatible(tensor.getShape(), type.getShape()))
      return makeError("it computed {0} of shape {1} for {2}",
                       getName(tensor.getElementType()),
                       formatShape(tensor.getShape()), type);
  }
  return Error::success();
}

/// Whether one of our own evaluators has allocated `result`.
static bool isFresh(const Tensor &result, Operation *node,
                    ArrayRef<Tensor> operands) {
  return isa<net::NodeOpInterface>(node) &&
         llvm::none_of(operands, [&](const Tensor &operand) {
           return std::less_equal()(operand.getData(), result.getData()) &&
                  std::less_equal()(result.getData(), operand.getBytes().end());
         });
}

Error PlanBuilder::addOpaqueStep(OpaqueKernel kernel) {
  Operation *node = current;
  auto reads = llvm::map_to_vector(node->getOpOperands(), [&](OpOperand &use) {
    return isDecodedByRows(use) ? addConstant(Tensor::vectorOf<float>({}))
                                : getStored(use.get());
  });
  if (areConstant(reads)) {
    QO_ASSIGN(Results results,
              kernel(Frame(plan.constants, {}).read(reads), {}));
    QO_TRY(checkResults(node, results));
    for (auto [result, tensor] : llvm::zip_equal(node->getResults(), results))
      bindConstant(result, tensor);
    return Error::success();
  }

  SmallVector<Slot> writes;
  for (Value result : node->getResults()) {
    TensorDesc desc{net::getStorageType(result.getType()),
                    ShapeQuery::getShape(result)};
    writes.push_back(
        slotOf[result] = addSlot(
            isStatic(desc.shape) ? Storage::Arena : Storage::Dynamic, desc));
  }
  addStep(reads, writes, [=](Frame frame) -> Error {
    QO_ASSIGN(Results results, kernel(frame.read(reads), frame.getContext()));
    QO_TRY(checkResults(node, results));
    for (auto [slot, tensor, result] :
         llvm::zip_equal(writes, results, node->getResults())) {
      // A result may be a view of an operand, whose memory will be reused.
      if (net::getTensorType(result).hasStaticShape())
        convertLayout(tensor, frame[slot]);
      else
        frame[slot] =
            isFresh(tensor, node, frame.read(reads)) ? tensor : tensor.clone();
    }
    return Error::success();
  });
  return Error::success();
}

Error PlanBuilder::planExternal(Operation *node) {
  if (ElementsAttr value; matchPattern(node, m_Constant(&value))) {
    QO_ASSIGN(Tensor tensor, net::readElementsAttr(value));
    bindConstant(node->getResult(0), std::move(tensor));
    return Error::success();
  }
  QO_TRY(EvaluatorRegistry::checkTypes(node));
  return addOpaqueStep(
      [node, evaluate = EvaluatorRegistry::get(*node->getContext()).find(node)](
          ArrayRef<Tensor> operands, const RunContext &) {
        return evaluate(node, operands);
      });
}

static bool isInlined(Operation *op) {
  if (auto composite = dyn_cast<net::CompositeOp>(op))
    return !composite.isOpaque();
  auto holder = dyn_cast<net::NestingOpInterface>(op);
  return holder && holder.runsBodyOnce();
}

bool quantopt::hasEvaluator(Operation *op) {
  ElementsAttr value;
  return isa<EvaluatorOpInterface>(op) || isInlined(op) ||
         matchPattern(op, m_Constant(&value)) ||
         EvaluatorRegistry::get(*op->getContext()).find(op);
}

/// Leaves the planning of `node` to each run, when its operands are known.
Error PlanBuilder::defer(Operation *node) {
  QO_TRY(addOpaqueStep([node, &nodeCache = cache](ArrayRef<Tensor> operands,
                                                  const RunContext &) {
    return evaluateNode(node, operands, &nodeCache);
  }));
  // `evaluateNode` names the node itself.
  plan.steps.back().node = nullptr;
  return Error::success();
}

Error PlanBuilder::planNode(Operation *node) {
  auto evaluator = dyn_cast<EvaluatorOpInterface>(node);
  if (!evaluator && !hasEvaluator(node))
    return makeError("has no evaluator");
  if (!evaluator)
    return planExternal(node);
  // A node that holds nets is not deferred, since those are planned at run
  // time.
  if (!isa<net::NestingOpInterface>(node) &&
      llvm::any_of(node->getOperands(), [&](Value v) { return isDynamic(v); }))
    return defer(node);
  if (auto shaped = dyn_cast<net::NodeOpInterface>(node)) {
    QO_ASSIGN(resultShape, shaped.inferShape(*this));
    QO_TRY(checkLimits(
        {net::getStorageType(node->getResult(0).getType()), resultShape}));
    if (!isStatic(resultShape) &&
        !llvm::all_of(node->getOperands(),
                      [&](Value v) { return bool(getConstant(v)); }))
      return defer(node);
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
    return inlineNet(node->getRegion(0).front());
  current = node;
  if (Error error = planNode(node))
    return inContext(net::describeNode(node), std::move(error));
  for (Value result : node->getResults())
    if (Slot slot = slotOf.lookup(result);
        chains.contains(plan.slots[slot.index].root.index))
      appendLateSteps(slot);
  chains.clear();
  return Error::success();
}

Plan PlanBuilder::finish(ValueRange outputs) && {
  for (Value output : outputs)
    plan.outputs.push_back(getStored(output));
  appendLateSteps(plan.outputs);
  plan.assignStorage();
  return std::move(plan);
}

Expected<SmallVector<Tensor, 1>>
quantopt::evaluateNode(Operation *node, ArrayRef<Tensor> operands,
                       NodeCache *cache) {
  NodeCache ownCache;
  PlanBuilder builder(cache ? *cache : ownCache);
  for (auto [use, tensor] : llvm::zip_equal(node->getOpOperands(), operands)) {
    Value value = use.get();
    if (isDecodedByRows(use))
      builder.setStored(value, builder.addTensor({ElementType::F32,
                                                  builder.getShape(value)}));
    else
      builder.bindConstant(value, tensor);
  }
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
