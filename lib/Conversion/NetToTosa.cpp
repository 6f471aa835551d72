//===- NetToTosa.cpp - Converts a network to TOSA -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NetToTosa.h"

#include "Conversions.h"
#include "mlir/IR/PatternMatch.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/Entries.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Dialect/Net/IR/Ports.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/Traversal.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"
#include "quantopt/Dialect/Net/Transforms/GatherIntegers.h"
#include "quantopt/Quantization/Cuts.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// Gives a port the signed, plain form of its type and its parameters.
static Expected<DictionaryAttr> convertPort(Type type, DictionaryAttr attrs) {
  QO_ASSIGN(std::optional<QuantParams> params, getPortParams(type, attrs));
  if (!params && isPlain(type) && isUnsigned(getStorageType(type)))
    return makeError("TOSA has no unsigned types for inputs and outputs");
  if (!params)
    return attrs ? attrs : DictionaryAttr::get(type.getContext());
  for (int32_t &zeroPoint : params->zeroPoints)
    zeroPoint -= static_cast<int32_t>(TosaBuilder::getOffset(type));
  return addPortParams(type.getContext(), attrs, *params);
}

static Error convertPorts(func::FuncOp network) {
  for (auto [index, type] : llvm::enumerate(network.getArgumentTypes())) {
    QO_ASSIGN(DictionaryAttr attrs,
              convertPort(type, network.getArgAttrDict(index)));
    network.setArgAttrs(index, attrs);
  }
  for (auto [index, type] : llvm::enumerate(network.getResultTypes())) {
    QO_ASSIGN(DictionaryAttr attrs,
              convertPort(type, network.getResultAttrDict(index)));
    network.setResultAttrs(index, attrs);
  }
  return Error::success();
}

static bool isOurs(Operation *op) {
  return isa_and_nonnull<NetDialect>(op->getDialect());
}

/// Lets the conversion go on past `op`, to find the other refusals.
static void definePlaceholders(Operation *op, TosaBuilder &tosa) {
  for (Value result : op->getResults())
    if (isHeld(result.getType()))
      tosa.define(result, Placed::of(tosa.create(
                              UnrealizedConversionCastOp::getOperationName(),
                              {}, getTensorType(result).getShape(),
                              TosaBuilder::getElementType(result.getType()))));
}

/// Maps each node that the chip cannot run to the reason.
using Refusals = llvm::MapVector<Operation *, std::string>;

/// TOSA's validator knows only locations, and its complaint must name the node.
/// A cast goes by the name of the node that it follows.
static Location locateByName(Operation *op) {
  Operation *node = op;
  while (isa<QuantizeOp, DequantizeOp, RequantizeOp, StorageCastOp>(node) &&
         node->getOperand(0).getDefiningOp())
    node = node->getOperand(0).getDefiningOp();
  StringRef name = getNodeName(node);
  if (name.empty())
    return op->getLoc();
  return NameLoc::get(StringAttr::get(op->getContext(), name), op->getLoc());
}

/// Converts each op in turn, and adds those that the chip cannot run to
/// `refusals`. A node without a TOSA form is an error at once if the target has
/// floats, and otherwise a refusal too.
static Error convertOps(Block &body, TosaBuilder &tosa, const Target &target,
                        Refusals &refusals) {
  PendingSums pending;
  for (Operation &op : body) {
    tosa.enter(&op);
    tosa.loc = locateByName(&op);
    Operation *before = op.getPrevNode();
    std::string reason;
    if (!isOurs(&op)) {
      reason = explainUnsupported(&op, target);
      if (!op.hasTrait<OpTrait::IsTerminator>() && reason.empty())
        tosa.keep(&op);
    } else if (Error error = convertNode(&op, tosa, pending)) {
      if (target.hasFloats)
        return atNode(&op, std::move(error));
      reason = toString(std::move(error));
      definePlaceholders(&op, tosa);
    }
    for (Operation *made = op.getPrevNode(); made != before && reason.empty();
         made = made->getPrevNode())
      reason = explainUnsupported(made, target);
    if (!reason.empty())
      refusals[&op] = reason;
  }
  return Error::success();
}

static Error refuse(func::FuncOp network, const Target &target,
                    const Refusals &refusals) {
  constexpr size_t kMaxListed = 8;
  auto ops = llvm::to_vector(refusals.keys());
  auto listed = llvm::filter_to_vector(ops, isNode);
  if (listed.empty())
    listed = ops;
  std::string lines;
  for (Operation *op : ArrayRef(listed).take_front(kMaxListed))
    lines += "\n  " + describeNode(op) + ": " + refusals.lookup(op);
  if (listed.size() > kMaxListed)
    lines += llvm::formatv("\n  and {0} more", listed.size() - kMaxListed);
  return makeError("target '{0}' cannot run these nodes; {1}:{2}", target.name,
                   suggestCut(network, ops), lines);
}

/// The wrapper's casts convert between the caller's types and the network's, so
/// they may use types that TOSA lacks.
static Error convertWrapper(func::FuncOp wrapper) {
  Target anyChip;
  TosaBuilder tosa(wrapper.getContext(), anyChip);
  PendingSums pending;
  for (Operation &op : llvm::make_early_inc_range(wrapper.front())) {
    tosa.enter(&op);
    if (isOurs(&op) && !isa<CastOp>(op)) {
      QO_TRY(convertNode(&op, tosa, pending));
      continue;
    }
    tosa.keep(&op);
    if (auto cast = dyn_cast<CastOp>(op)) {
      Type element = cast.getType().getElementType();
      bool refines = cast.getInput().getType().getElementType() == element;
      cast.replaceAllUsesWith(tosa.create(refines ? "tensor.cast" : "tosa.cast",
                                          cast.getInput(),
                                          cast.getType().getShape(), element));
    }
  }
  eraseDeadNodes(wrapper.front());
  return Error::success();
}

Error quantopt::convertNetToTosa(func::FuncOp network, const Target &target) {
  PassLog log("convert-net-to-tosa", network.getLoc());
  QO_TRY(expandCalls(network));
  inlineSubgraphs(network);
  Block &body = network.front();
  IRRewriter rewriter(network.getContext());
  for (GatherOp op :
       llvm::filter_to_vector(body.getOps<GatherOp>(), canGatherIntegers))
    gatherIntegers(op, rewriter);
  eraseDeadNodes(body);
  QO_TRY(convertPorts(network));

  TosaBuilder tosa(network.getContext(), target);
  // Our ops still read an input's own type, so a new argument takes its place.
  unsigned numInputs = body.getNumArguments();
  for (unsigned index : llvm::seq(numInputs)) {
    RankedTensorType type = getTensorType(body.getArgument(index));
    Value added =
        body.addArgument(type.clone(TosaBuilder::getElementType(type)),
                         body.getArgument(index).getLoc());
    tosa.define(body.getArgument(index), Placed::of(added));
  }
  Refusals refusals;
  QO_TRY(convertOps(body, tosa, target, refusals));
  if (!refusals.empty())
    return refuse(network, target, refusals);
  tosa.enter(body.getTerminator());
  // The transposes of a result have waited until now.
  for (OpOperand &result : body.getTerminator()->getOpOperands())
    if (Operation *node = result.get().getDefiningOp(); node && isOurs(node)) {
      tosa.loc = locateByName(node);
      result.set(tosa.straighten(tosa.lookUp(result.get())));
    }
  tosa.keep(body.getTerminator());
  eraseDeadNodes(body);
  body.eraseArguments(0, numInputs);
  return Error::success();
}

Error quantopt::finishSignature(func::FuncOp network, bool keepsSignature) {
  Block &body = network.front();
  auto castTo = [](Value value, Type type, OpBuilder builder) {
    return builder.create(
        OperationState(value.getLoc(), "tosa.cast", value, type, {}));
  };
  // TOSA's indices have 32 bits.
  for (auto [input, type] :
       llvm::zip_equal(body.getArguments(), network.getArgumentTypes()))
    if (keepsSignature && getElementTypeOrSelf(type).isInteger(64)) {
      Operation *cast =
          castTo(input, input.getType(), OpBuilder::atBlockBegin(&body));
      input.replaceAllUsesExcept(cast->getResult(0), cast);
      input.setType(type);
    }
  for (auto [output, type] : llvm::zip_equal(
           body.getTerminator()->getOpOperands(), network.getResultTypes()))
    if (keepsSignature && getElementTypeOrSelf(type).isInteger(64))
      output.set(castTo(output.get(), type, OpBuilder(body.getTerminator()))
                     ->getResult(0));
  updateSignature(network);
  func::FuncOp wrapper = findWrapper(network);
  return wrapper ? convertWrapper(wrapper) : Error::success();
}
