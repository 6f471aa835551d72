//===- Network.cpp - A function seen as a network -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/Network.h"

#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Dialect/Net/IR/Ports.h"
#include "quantopt/Support/Names.h"

using namespace mlir;
using namespace quantopt;

// `Net_Node` gives each op these inherent attributes.
static constexpr StringLiteral kNodeNameAttr = "node_name";
static constexpr StringLiteral kFusedAttr = "fused";

static std::string getInputName(func::FuncOp network, unsigned index) {
  auto name = network.getArgAttrOfType<StringAttr>(index, net::kNameAttr);
  return name ? name.str() : "input" + std::to_string(index);
}

Error net::checkSignature(func::FuncOp network) {
  if (!network.getBody().hasOneBlock() ||
      !isa<func::ReturnOp>(network.front().getTerminator()))
    return makeError("must be one block that ends in 'return'");
  SmallVector<Type> ports(network.getArgumentTypes());
  for (Value result : network.front().getTerminator()->getOperands())
    if (Operation *op = result.getDefiningOp();
        !op || (!isOpaque(op) && isa_and_nonnull<NetDialect>(op->getDialect())))
      ports.push_back(result.getType());
  for (Type type : ports) {
    if (!isHeld(type))
      return makeError(
          "must take and return ranked tensors of numbers, not {0}", type);
    QO_TRY(net::checkTensorType(cast<RankedTensorType>(type)));
  }
  for (auto [index, type] : llvm::enumerate(network.getArgumentTypes()))
    QO_TRY(getPortParams(type, network.getArgAttrDict(index)).takeError());
  for (auto [index, type] : llvm::enumerate(network.getResultTypes()))
    QO_TRY(getPortParams(type, network.getResultAttrDict(index)).takeError());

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

bool net::isNode(Operation *op) {
  if (isa_and_nonnull<NetDialect>(op->getDialect()))
    return op->hasTrait<Named>();
  return op->getNumResults() != 0 && !op->hasTrait<OpTrait::ConstantLike>();
}

std::string net::getScope(Operation *op) {
  std::string scope;
  while (
      isa_and_nonnull<NestingOpInterface, CompositeOp>(op = op->getParentOp()))
    scope.insert(0, (getNodeName(op) + "/").str());
  return scope;
}

static StringRef getNameKey(Operation *node) {
  return node->hasTrait<net::Named>() ? kNodeNameAttr : net::kNameAttr;
}

StringRef net::getSourceFile(Operation *op) {
  auto place = op->getLoc()->findInstanceOf<FileLineColLoc>();
  return place ? place.getFilename().getValue() : "";
}

StringRef net::getNodeName(Operation *node) {
  auto name = node->getAttrOfType<StringAttr>(getNameKey(node));
  return name ? name.getValue() : StringRef();
}

void net::setNodeName(Operation *node, const Twine &name) {
  node->setAttr(getNameKey(node), StringAttr::get(node->getContext(), name));
}

SmallVector<StringRef> net::getFusedNames(Operation *node) {
  auto names = node->getAttrOfType<ArrayAttr>(kFusedAttr);
  if (!names || !node->hasTrait<Named>())
    return {};
  return llvm::to_vector(names.getAsValueRange<StringAttr>());
}

/// Adds all names at once, because each change copies the whole list.
static void addFusedNames(Operation *node, SmallVector<StringRef> names) {
  llvm::erase(names, StringRef());
  llvm::erase(names, net::getNodeName(node));
  if (names.empty())
    return;
  SmallVector<StringRef> all = net::getFusedNames(node);
  all.append(names);
  node->setAttr(kFusedAttr, Builder(node->getContext()).getStrArrayAttr(all));
}

void net::addFusedName(Operation *node, StringRef name) {
  addFusedNames(node, {name});
}

void net::inheritNames(Operation *survivor, Operation *absorbed) {
  SmallVector<StringRef> names{getNodeName(absorbed)};
  names.append(getFusedNames(absorbed));
  addFusedNames(survivor, std::move(names));
}

static void assignNames(Block &body, const std::string &scope,
                        NameUniquer &names) {
  SmallVector<Operation *> unnamed;
  for (Operation &node : body) {
    if (!net::isNode(&node))
      continue;
    StringRef name = net::getNodeName(&node);
    if (name.empty() || !names.reserve(scope + name.str()))
      unnamed.push_back(&node);
  }
  for (Operation &node : body)
    for (StringRef fused : net::getFusedNames(&node))
      names.reserve(scope + fused.str());
  for (Operation *node : unnamed) {
    StringRef name = net::getNodeName(node);
    if (name.empty())
      name = node->getName().stripDialect();
    net::setNodeName(node, names.claim(scope + name).substr(scope.size()));
  }
  for (Operation &node : body)
    if (isa<net::NestingOpInterface, net::CompositeOp>(node))
      for (Region &region : node.getRegions())
        for (Block &nested : region)
          assignNames(nested, (scope + net::getNodeName(&node) + "/").str(),
                      names);
}

void net::assignNodeNames(func::FuncOp network) {
  NameUniquer names;
  for (const InputSpec &input : getInputSpecs(network))
    names.reserve(input.name);
  assignNames(network.front(), "", names);
}

std::string net::getTensorName(Value value) {
  if (getPassedValue(value))
    return "";
  if (auto result = dyn_cast<OpResult>(value)) {
    Operation *node = result.getOwner();
    if (getNodeName(node).empty())
      return "";
    unsigned index = result.getResultNumber();
    return getScope(node) + getNodeName(node).str() +
           (index == 0 ? "" : ":" + std::to_string(index));
  }
  auto input = cast<BlockArgument>(value);
  Operation *holder = input.getOwner()->getParentOp();
  if (auto network = dyn_cast<func::FuncOp>(holder))
    return getInputName(network, input.getArgNumber());
  return llvm::formatv("{0}{1}:input{2}", getScope(holder), getNodeName(holder),
                       input.getArgNumber());
}

static void appendNamedValues(Block &body, SmallVector<Value> &values) {
  auto append = [&](ValueRange range) {
    for (Value value : range)
      if (!net::getPassedValue(value))
        values.push_back(value);
  };
  append(body.getArguments());
  for (Operation &op : body) {
    for (Block *nested : net::getNestedNets(&op))
      appendNamedValues(*nested, values);
    if (net::isNode(&op))
      append(op.getResults());
  }
}

SmallVector<Value> net::getNamedValues(func::FuncOp network) {
  SmallVector<Value> values;
  appendNamedValues(network.front(), values);
  return values;
}

StringRef net::getBackend(Operation *op) {
  for (; op && !isa<func::FuncOp>(op); op = op->getParentOp())
    if (auto backend = op->getAttrOfType<StringAttr>(kBackendAttr))
      return backend;
  return "";
}

std::string net::describeNode(Operation *node) {
  std::string kind = getKindName(node);
  if (getNodeName(node).empty())
    return "'" + kind + "'";
  return (("node '" + getScope(node)) + getNodeName(node) + "' (" + kind + ")")
      .str();
}

namespace {
struct LocatedError final : llvm::ErrorInfo<LocatedError, llvm::StringError> {
  // NOLINTNEXTLINE(readability-identifier-naming): LLVM looks it up by name.
  static inline char ID = 0;
  LocatedError(Location loc, const Twine &message)
      : ErrorInfo(message, llvm::inconvertibleErrorCode()), loc(loc) {}
  Location loc;
};
} // namespace

Error net::atNode(Operation *node, Error error) {
  if (!error)
    return error;
  return llvm::make_error<LocatedError>(
      node->getLoc(), describeNode(node) + ": " + toString(std::move(error)));
}

LogicalResult net::report(Location loc, Error error) {
  if (!error)
    return success();
  error = handleErrors(std::move(error),
                       [&](std::unique_ptr<LocatedError> located) {
                         loc = located->loc;
                         return Error(std::move(located));
                       });
  return emitError(loc, toString(std::move(error)));
}

void net::stampVersion(ModuleOp module) {
  module->setAttr(kVersionAttr,
                  Builder(module).getI64IntegerAttr(NetDialect::kVersion));
}
