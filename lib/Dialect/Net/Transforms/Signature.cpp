//===- Signature.cpp - Changes a signature and keeps its callers ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/Entries.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Ports.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

namespace {
/// Converts between the callers' type and the network's type at one input or
/// output.
class PortBridge {
public:
  PortBridge(Type outer, Type inner, DictionaryAttr attrs, OpBuilder &builder)
      : builder(builder) {
    if (outer == inner)
      return;
    auto from = cast<RankedTensorType>(outer);
    auto to = cast<RankedTensorType>(inner);
    steps = {outer, to.clone(from.getElementType())};
    std::optional<QuantParams> params = cantFail(getPortParams(to, attrs));
    if (params && !from.getElementType().isInteger())
      steps.push_back(to.clone(cantFail(
          getQuantizedType(builder.getContext(), *params, to.getShape()))));
    steps.push_back(inner);
  }

  Value enter(Value value) {
    for (Type step : steps)
      value = convert(value, step);
    return value;
  }

  Value leave(Value value) {
    for (Type step : llvm::reverse(steps))
      value = convert(value, step);
    return value;
  }

private:
  Value convert(Value value, Type to) {
    Type from = value.getType();
    Location loc = value.getLoc();
    if (from == to)
      return value;
    if (isQuantized(from) && isQuantized(to))
      return RequantizeOp::create(builder, loc, to, value);
    if (!isQuantized(from) && !isQuantized(to))
      return CastOp::create(builder, loc, to, value, nullptr, nullptr);
    if (getElementTypeOrSelf(from).isF32())
      return QuantizeOp::create(builder, loc, to, value);
    if (getElementTypeOrSelf(to).isF32())
      return DequantizeOp::create(builder, loc, to, value);
    return StorageCastOp::create(builder, loc, to, value);
  }

  OpBuilder &builder;
  SmallVector<Type> steps;
};
} // namespace

/// Adds a function with the current type of `network`, and makes all callers
/// call it instead.
static func::FuncOp insertWrapper(func::FuncOp network) {
  Operation *module = network->getParentOp();
  auto wrapper = func::FuncOp::create(network.getLoc(),
                                      (network.getName() + "_wrapper").str(),
                                      network.getFunctionType());
  wrapper.setPrivate();
  SymbolTable(module).insert(wrapper, std::next(network->getIterator()));
  wrapper->setAttr(kWrapsAttr, network.getNameAttr());
  std::ignore = network.replaceAllSymbolUses(wrapper.getNameAttr(), module);
  return wrapper;
}

static void fillWrapper(func::FuncOp wrapper, func::FuncOp network) {
  wrapper.eraseBody();
  auto builder = OpBuilder::atBlockEnd(wrapper.addEntryBlock());
  SmallVector<Value> values;
  for (auto [index, argument, type] :
       llvm::enumerate(wrapper.getArguments(), network.getArgumentTypes()))
    values.push_back(PortBridge(argument.getType(), type,
                                network.getArgAttrDict(index), builder)
                         .enter(argument));
  auto call = func::CallOp::create(builder, network.getLoc(), network, values);
  values.clear();
  for (auto [index, result, type] :
       llvm::enumerate(call.getResults(), wrapper.getResultTypes()))
    values.push_back(PortBridge(type, result.getType(),
                                network.getResultAttrDict(index), builder)
                         .leave(result));
  func::ReturnOp::create(builder, network.getLoc(), values);
}

void net::updateSignature(func::FuncOp network) {
  Block &body = network.front();
  auto type = FunctionType::get(network.getContext(), body.getArgumentTypes(),
                                body.getTerminator()->getOperandTypes());
  if (type == network.getFunctionType())
    return;
  func::FuncOp wrapper = findWrapper(network);
  if (!wrapper && hasCallers(network)) {
    pinEntry(network);
    wrapper = insertWrapper(network);
  }
  network.setType(type);
  if (wrapper)
    fillWrapper(wrapper, network);
}
