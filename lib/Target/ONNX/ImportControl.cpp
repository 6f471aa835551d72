//===- ImportControl.cpp - If and Loop ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Annotations.h"
#include "GraphImporter.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/NestedOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/Verify.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;
using net::getTensorType;

static Expected<GraphProto *> getGraph(NodeReader &node, StringRef name) {
  AttributeProto *attribute = node.find(name);
  if (!attribute || !attribute->has_g())
    return makeError("has no graph '{0}'", name);
  return attribute->mutable_g();
}

/// Imports `graph` into a new region of `state`, and returns what it yields.
static Expected<SmallVector<Value>> importRegion(GraphProto &graph,
                                                 TypeRange arguments,
                                                 OperationState &state,
                                                 ImportContext &context) {
  if (std::cmp_not_equal(graph.input_size(), arguments.size()))
    return makeError("its graph needs {0} inputs, not {1}", arguments.size(),
                     graph.input_size());
  OpBuilder::InsertionGuard guard(context.builder);
  Block *block = context.builder.createBlock(
      state.addRegion(), {}, arguments,
      SmallVector<Location>(arguments.size(), state.location));
  GraphImporter importer(graph, context);
  for (auto [input, argument] :
       llvm::zip_equal(graph.input(), block->getArguments()))
    importer.define(input.name(), argument);
  QO_ASSIGN(SmallVector<Value> outputs, importer.run());
  for (Operation &op : *block)
    for (Value operand : op.getOperands())
      if (operand.getParentBlock() != block && !net::isHeld(operand.getType()))
        return unsupported("its graph reads a value of unknown type");
  if (!llvm::all_of(ValueRange(outputs).getTypes(), net::isHeld))
    return unsupported("its graph returns a value of unknown type");
  net::YieldOp::create(context.builder, state.location, outputs);
  return outputs;
}

/// Creates the op, and passes in the outer values that its regions read.
static Expected<Value> createIsolated(NodeReader &node, OperationState &state) {
  state.addAttribute("node_name", node.builder.getStringAttr(node.getName()));
  Operation *op = node.builder.create(state);
  // MLIR's region utilities need the enclosing ops, which do not exist yet.
  llvm::SetVector<Value> captured;
  auto forEachOuterUse = [&](Region &region, auto visit) {
    for (Operation &user : region.front())
      for (OpOperand &use : user.getOpOperands())
        if (use.get().getParentBlock() != &region.front())
          visit(use);
  };
  for (Region &region : op->getRegions())
    forEachOuterUse(region,
                    [&](OpOperand &use) { captured.insert(use.get()); });
  op->insertOperands(op->getNumOperands(), captured.getArrayRef());
  for (Region &region : op->getRegions()) {
    DenseMap<Value, Value> arguments;
    for (Value value : captured)
      arguments[value] = region.addArgument(value.getType(), state.location);
    forEachOuterUse(region,
                    [&](OpOperand &use) { use.set(arguments[use.get()]); });
  }
  net::sinkConstants(op);
  QO_TRY(net::verifyQuietly(op));
  return node.takeOutputs(op->getResults());
}

/// Returns a type that fits both values, or null if their ranks differ.
static RankedTensorType unite(Value a, Value b) {
  Shape shape(getTensorType(a).getShape());
  if (getRank(a) != getRank(b))
    return nullptr;
  for (auto [extent, other] :
       llvm::zip_equal(shape, getTensorType(b).getShape()))
    extent = extent == other ? extent : kDynamic;
  return getTensorType(a).clone(shape);
}

/// Whether `graph` holds only nodes of `opType`, besides constants.
static bool onlyDoes(const GraphProto &graph, StringRef opType) {
  auto count = [&](StringRef type) {
    return llvm::count_if(graph.node(), [&](const NodeProto &node) {
      return node.op_type() == type;
    });
  };
  return count(opType) != 0 &&
         count(opType) + count("Constant") == graph.node_size();
}

/// Whether the axis that an If tests is meant to have other extents than 1.
/// That is so for an open batch, and where the If gives an output of the model.
/// Elsewhere, the layers that follow need a fixed rank.
static bool testsOpenExtent(NodeReader &node) {
  Value extent = node.getInput(0);
  while (isa_and_nonnull<net::CastOp, net::CompareOp, net::ReshapeOp,
                         net::SqueezeOp, net::UnsqueezeOp>(
      extent.getDefiningOp())) {
    Operation *op = extent.getDefiningOp();
    extent = op->getOperand(isa<net::CompareOp>(op) &&
                            net::isConstant(op->getOperand(0)));
  }
  Operation *pick = extent.getDefiningOp();
  auto shape = isa_and_nonnull<net::GatherOp, net::SliceOp>(pick)
                   ? pick->getOperand(0).getDefiningOp<net::ShapeOp>()
                   : nullptr;
  std::optional<double> axis =
      shape ? net::getSplat(pick->getOperand(1)) : std::nullopt;
  GraphImporter &scope = *node.context.scope;
  return scope.givesResult(node.getOutputName(0)) ||
         (axis && scope.hasOpenBatch() &&
          wrapAxis(static_cast<int64_t>(*axis), getRank(shape.getInput())) ==
              0);
}

/// PyTorch squeezes an axis only if its extent is 1, but our ranks are static.
/// Returns whether to squeeze. If so, any other extent is an error at run time.
static Expected<bool> decideSqueeze(NodeReader &node) {
  if (!testsOpenExtent(node))
    return true;
  if (!node.context.options.readInput)
    return unsupported("the rank of its result depends on an open extent");
  // The model is imported only to be run, so the actual input decides.
  std::optional<Tensor> holds =
      llvm::expectedToOptional(node.getConstantInput(0, "cond"));
  return !holds || holds->toVector<double>() != std::vector<double>{0};
}

static Expected<Value> importIf(NodeReader &node) {
  QO_ASSIGN(GraphProto * whenTrue, getGraph(node, "then_branch"));
  QO_ASSIGN(GraphProto * whenFalse, getGraph(node, "else_branch"));
  std::optional<double> known = net::getSplat(node.getInput(0));
  if (!known && onlyDoes(*whenTrue, "Squeeze") &&
      onlyDoes(*whenFalse, "Identity")) {
    QO_ASSIGN(bool squeezes, decideSqueeze(node));
    known = squeezes;
  }
  if (known) {
    QO_ASSIGN(SmallVector<Value> outputs,
              GraphImporter(*known != 0 ? *whenTrue : *whenFalse, node.context)
                  .run());
    return node.takeOutputs(outputs);
  }

  OperationState state(node.getLoc(), net::IfOp::getOperationName(),
                       node.getInput(0), {});
  QO_ASSIGN(SmallVector<Value> first,
            importRegion(*whenTrue, {}, state, node.context));
  QO_ASSIGN(SmallVector<Value> second,
            importRegion(*whenFalse, {}, state, node.context));
  for (auto [a, b] : llvm::zip(first, second)) {
    if (!unite(a, b))
      return unsupported("the rank of a result depends on the branch");
    state.addTypes(unite(a, b));
  }
  return createIsolated(node, state);
}

/// A carried value may change its extents, unless the body declares them.
static Type getCarriedType(Value initial, const ValueInfoProto &port) {
  Shape declared = readExtents(port.type());
  if (!areCompatible(declared, getTensorType(initial).getShape()))
    declared.assign(getRank(initial), kDynamic);
  return getTensorType(initial).clone(declared);
}

static Expected<Value> importLoop(NodeReader &node) {
  QO_ASSIGN(GraphProto * body, getGraph(node, "body"));
  ArrayRef<Value> carried =
      node.getInputs().drop_front(std::min<size_t>(node.getInputs().size(), 2));
  if (llvm::is_contained(carried, Value()) ||
      std::cmp_less(body->output_size(), carried.size() + 1) ||
      body->output_size() < 2)
    return makeError("its inputs and outputs do not go with those of its body");
  Value trips =
      node.getInput(0)
          ? node.getInput(0)
          : node.createConstant(Tensor::copyOf<int64_t>({}, INT64_MAX));
  Value condition = node.getInput(1)
                        ? node.getInput(1)
                        : node.createConstant(Tensor::copyOf<bool>({}, true));
  OperationState state(node.getLoc(), net::LoopOp::getOperationName(),
                       {trips, condition}, {},
                       node.makeInt("carried", std::ssize(carried)));
  state.addOperands(carried);
  SmallVector<Type> arguments{getTensorType(trips).clone(ShapeRef()),
                              getTensorType(condition).clone(ShapeRef())};
  for (auto [initial, port] :
       llvm::zip(carried, llvm::drop_begin(body->input(),
                                           std::min(body->input_size(), 2))))
    arguments.push_back(getCarriedType(initial, port));
  QO_ASSIGN(SmallVector<Value> yielded,
            importRegion(*body, arguments, state, node.context));
  for (auto [index, value] : llvm::enumerate(llvm::drop_begin(yielded))) {
    Shape stacked{kDynamic};
    llvm::append_range(stacked, getTensorType(value).getShape());
    Type type = index < carried.size() ? unite(carried[index], value)
                                       : getTensorType(value).clone(stacked);
    if (!type)
      return unsupported("a carried value changes its rank");
    state.addTypes(type);
  }
  return createIsolated(node, state);
}

void onnx::addControlImporters(ImporterTable &table) {
  table["If"] = {1, 1, importIf};
  table["Loop"] = {0, kVariadic, importLoop};
}
