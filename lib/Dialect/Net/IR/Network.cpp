//===- Network.cpp - A function seen as a network -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/Network.h"

#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Support/Names.h"

using namespace mlir;
using namespace quantopt;

// The inherent attributes that `Net_Node` gives each op.
static constexpr StringLiteral kNodeNameAttr = "node_name";
static constexpr StringLiteral kFusedAttr = "fused";

static std::string getInputName(func::FuncOp network, unsigned index) {
  auto name = network.getArgAttrOfType<StringAttr>(index, net::kNameAttr);
  return name ? name.str() : "input" + std::to_string(index);
}

static Error checkSignature(func::FuncOp network) {
  if (!network.getBody().hasOneBlock() ||
      !isa<func::ReturnOp>(network.front().getTerminator()))
    return makeError("must be one block that ends in 'return'");
  for (Type type : llvm::concat<const Type>(network.getArgumentTypes(),
                                            network.getResultTypes())) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (!tensor || !(net::isPlain(tensor) || net::isQuantized(tensor)))
      return makeError(
          "must take and return ranked tensors of numbers, not {0}", type);
    QO_TRY(net::checkTensorType(tensor));
  }
  NameUniquer inputs;
  for (const InputSpec &input : net::getInputSpecs(network))
    if (!inputs.reserve(input.name))
      return makeError("has two inputs named '{0}'", input.name);
  NameUniquer outputs;
  for (const std::string &name : net::getOutputNames(network))
    if (!outputs.reserve(name))
      return makeError("has two outputs named '{0}'", name);
  return Error::success();
}

Expected<func::FuncOp> net::findNetwork(ModuleOp module) {
  auto functions = llvm::to_vector(module.getOps<func::FuncOp>());
  llvm::erase_if(functions, [](func::FuncOp f) { return f.isExternal(); });
  if (functions.empty())
    return makeError("the module holds no network; expected a 'func.func'");
  if (functions.size() > 1)
    llvm::erase_if(functions,
                   [](func::FuncOp f) { return f.getName() != "main"; });
  if (functions.empty())
    return makeError("the module holds several functions; name the network "
                     "'main'");
  func::FuncOp network = functions.front();
  QO_TRY(inContext("function '" + network.getName() + "'",
                   checkSignature(network)));
  return network;
}

std::vector<InputSpec> net::getInputSpecs(func::FuncOp network) {
  std::vector<InputSpec> specs;
  for (BlockArgument input : network.getArguments())
    specs.push_back({getInputName(network, input.getArgNumber()),
                     getStorageType(input.getType()),
                     Shape(getTensorType(input).getShape())});
  return specs;
}

std::vector<std::string> net::getOutputNames(func::FuncOp network) {
  std::vector<std::string> names;
  for (unsigned index : llvm::seq(network.getNumResults())) {
    auto name = network.getResultAttrOfType<StringAttr>(index, kNameAttr);
    names.push_back(name ? name.str() : "output" + std::to_string(index));
  }
  return names;
}

StringRef net::getNodeName(Operation *node) {
  auto name = node->getAttrOfType<StringAttr>(kNodeNameAttr);
  return name ? name.getValue() : StringRef();
}

void net::setNodeName(Operation *node, const Twine &name) {
  node->setAttr(kNodeNameAttr, StringAttr::get(node->getContext(), name));
}

SmallVector<StringRef> net::getFusedNames(Operation *node) {
  auto names = node->getAttrOfType<ArrayAttr>(kFusedAttr);
  if (!names)
    return {};
  return llvm::to_vector(names.getAsValueRange<StringAttr>());
}

void net::addFusedName(Operation *node, StringRef name) {
  if (name.empty() || name == getNodeName(node))
    return;
  SmallVector<StringRef> names = getFusedNames(node);
  names.push_back(name);
  node->setAttr(kFusedAttr, Builder(node->getContext()).getStrArrayAttr(names));
}

void net::inheritNames(Operation *survivor, Operation *absorbed) {
  addFusedName(survivor, getNodeName(absorbed));
  for (StringRef name : getFusedNames(absorbed))
    addFusedName(survivor, name);
}

void net::assignNodeNames(func::FuncOp network) {
  NameUniquer names;
  for (const InputSpec &input : getInputSpecs(network))
    names.reserve(input.name);
  SmallVector<Operation *> unnamed;
  for (Operation *node : network.getOps<NodeOpInterface>()) {
    if (getNodeName(node).empty() || !names.reserve(getNodeName(node)))
      unnamed.push_back(node);
    for (StringRef name : getFusedNames(node))
      names.reserve(name);
  }
  for (Operation *node : unnamed) {
    StringRef name = getNodeName(node);
    setNodeName(node, names.claim(name.empty() ? node->getName().stripDialect()
                                               : name));
  }
}

std::string net::getTensorName(Value value) {
  if (auto result = dyn_cast<OpResult>(value))
    return getNodeName(result.getOwner()).str();
  auto input = cast<BlockArgument>(value);
  auto network = dyn_cast<func::FuncOp>(input.getOwner()->getParentOp());
  return network ? getInputName(network, input.getArgNumber()) : "";
}

std::string net::describeNode(Operation *node) {
  StringRef kind = node->getName().getStringRef();
  if (getNodeName(node).empty())
    return ("'" + kind + "'").str();
  return ("node '" + getNodeName(node) + "' (" + kind + ")").str();
}

LogicalResult net::report(Location loc, Error error) {
  if (!error)
    return success();
  return emitError(loc, toString(std::move(error)));
}

void net::stampVersion(ModuleOp module) {
  if (!module->hasAttr(kVersionAttr))
    module->setAttr(kVersionAttr,
                    Builder(module).getI64IntegerAttr(NetDialect::kVersion));
}
