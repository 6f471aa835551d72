//===- TosaToNet.cpp - Converts TOSA to a network -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Conversion/Tosa.h"

#include "TosaReader.h"
#include "mlir/IR/Matchers.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Entries.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Dialect/Net/IR/Traversal.h"
#include "quantopt/Dialect/Net/IR/Verify.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"
#include "quantopt/Interpreter/PlanBuilder.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using Result = TosaReader::Result;

static bool canHold(Type type) {
  return isa<RankedTensorType>(type) && isPlain(getHeldType(type));
}

static Result readConstant(ElementsAttr value) {
  Type held = getHeldType(value.getType());
  auto dense = dyn_cast<DenseIntElementsAttr>(value);
  if (!dense || held == value.getElementType()) {
    std::optional<Tensor> tensor =
        llvm::expectedToOptional(readElementsAttr(value));
    return tensor ? Result(Placed::of(*tensor)) : std::nullopt;
  }
  auto numbers = llvm::map_to_vector(
      dense, [](const APInt &number) { return number.getSExtValue(); });
  return Placed::of(Tensor::copyOf<int64_t>(dense.getType().getShape(), numbers)
                        .convertTo(getStorageType(held)));
}

static Result convertOp(Operation *op, NetBuilder &net) {
  TosaReader reader(op, net);
  for (auto read : {readMove, readLayer, readResize, readElementwise})
    if (Result result = read(reader))
      return result;
  return std::nullopt;
}

/// Indices fold however large they get, so that gathers can be understood.
static bool isWorthFolding(Operation *op, const NetBuilder &net) {
  RankedTensorType type = getTensorType(op->getResult(0));
  int64_t limit = 1 << 8;
  for (Value operand : op->getOperands()) {
    if (!isa<ShapedType>(operand.getType()))
      continue;
    Tensor constant = net.lookUp(operand).constant;
    if (!constant)
      return false;
    limit += constant.getNumElements();
  }
  return op->getNumResults() == 1 && type.hasStaticShape() &&
         (type.getElementType().isInteger() || type.getNumElements() <= limit);
}

/// Folds `op` by converting it into a scratch block and evaluating that block.
static Expected<Result> fold(Operation *op, const NetBuilder &net) {
  Block nodes;
  NetBuilder aside(op->getContext());
  aside.builder.setInsertionPointToEnd(&nodes);
  for (Value operand : op->getOperands())
    if (isa<ShapedType>(operand.getType()))
      aside.define(operand, net.lookUp(operand));
  Result result = convertOp(op, aside);
  QO_TRY(aside.takeError());
  if (!result || !result->value)
    return result;
  DenseMap<Value, Tensor> known;
  for (Operation &node : nodes) {
    Tensor value = getConstant(node.getResult(0));
    if (!value) {
      QO_TRY(verifyQuietly(&node));
      QO_ASSIGN(Results results,
                evaluateNode(&node, llvm::map_to_vector(
                                        node.getOperands(), [&](Value operand) {
                                          return known.at(operand);
                                        })));
      value = results.front().convertTo(Layout::RowMajor);
    }
    known[node.getResult(0)] = value;
  }
  Placed folded{nullptr, result->order, known.at(result->value).clone()};
  for (Operation &node : nodes)
    llvm::for_each(getResources(&node), releaseResource);
  return folded;
}

static Expected<Result> convertOrFold(Operation *op, NetBuilder &net) {
  if (op->getNumResults() == 0 ||
      !llvm::all_of(op->getResultTypes(), canHold) ||
      !llvm::all_of(op->getOperandTypes(), [](Type type) {
        return canHold(type) || !isa<ShapedType>(type);
      }))
    return std::nullopt;
  if (ElementsAttr value; matchPattern(op, m_Constant(&value)))
    return value.getType() == op->getResult(0).getType() ? readConstant(value)
                                                         : std::nullopt;
  if (op->getName().getDialectNamespace() != "tosa" ||
      op->getNumOperands() == 0)
    return std::nullopt;
  if (isWorthFolding(op, net))
    return fold(op, net);
  Operation *before = op->getPrevNode();
  Result result = convertOp(op, net);
  QO_TRY(net.takeError());
  // TOSA's verifier lets values pass that the standard rules out.
  for (Operation *node = op->getPrevNode(); node != before;
       node = node->getPrevNode())
    QO_TRY(verifyQuietly(node));
  // Converters keep a layer's name in its location.
  auto name = op->getLoc()->findInstanceOf<NameLoc>();
  if (name && result && result->value && op->getPrevNode() != before &&
      result->value.getDefiningOp() == op->getPrevNode() &&
      isNode(op->getPrevNode()))
    setNodeName(op->getPrevNode(), name.getName().getValue());
  return result;
}

/// Whether `value` may feed a norm or a softmax along its last axis. Such a
/// value must keep its logical order, or the pattern would not be recognized.
static bool isReducedAlongRows(Value value) {
  auto sumsRows = [&](Operation *user) {
    return user->getName().getStringRef() == "tosa.reduce_sum" &&
           user->getAttrOfType<IntegerAttr>("axis").getInt() ==
               getTensorType(value).getRank() - 1;
  };
  return llvm::any_of(value.getUsers(), sumsRows) &&
         llvm::any_of(value.getUsers(), [](Operation *user) {
           return user->getName().getStringRef() == "tosa.sub" ||
                  user->getName().getStringRef() == "tosa.mul";
         });
}

static Error convertBody(Block &body, NetBuilder &net) {
  // Folded indices can be large, so each value is freed after its last reader.
  DenseMap<Value, unsigned> unread;
  for (Operation &op : body) {
    net.enter(&op);
    Expected<Result> result = convertOrFold(&op, net);
    if (!result)
      return atNode(&op, result.takeError());
    if (!*result) {
      for (Block *nested : getNestedNets(&op))
        QO_TRY(convertBody(*nested, net));
      net.enter(&op);
      net.keepAsTyped(&op);
      continue;
    }
    Value original = op.getResult(0);
    Placed placed = **result;
    if (placed.value && isReducedAlongRows(original))
      placed = Placed::of(net.straighten(placed));
    if (op.getName().getDialectNamespace() == "tosa")
      logDecision("converted", original, "leaves TOSA");
    net.define(original, placed);
    unread[original] = original.getNumUses();
    for (Value operand : op.getOperands())
      if (auto count = unread.find(operand);
          count != unread.end() && --count->second == 0)
        net.forget(operand);
  }
  return Error::success();
}

Error quantopt::convertTosaToNet(func::FuncOp network) {
  PassLog log("convert-tosa-to-net", network.getLoc());
  QO_TRY(expandCalls(network));
  pinEntry(network);
  if (usesDialect(network, "tosa")) {
    adoptControlFlow(network);
    NetBuilder net(network.getContext());
    QO_TRY(convertBody(network.front(), net));
  }
  eraseDeadNodes(network.front());
  updateSignature(network);
  assignNodeNames(network);
  return Error::success();
}
