//===- Entries.cpp - The networks of a module -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/Entries.h"

#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Support/Limits.h"
#include "quantopt/Support/Names.h"
#include "quantopt/Support/Quoting.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

SmallVector<func::FuncOp> net::listFunctions(ModuleOp module) {
  SmallVector<func::FuncOp> functions;
  for (func::FuncOp function : module.getOps<func::FuncOp>())
    if (!function.isExternal() && !function->hasAttr(kWrapsAttr))
      functions.push_back(function);
  for (ModuleOp nested : module.getOps<ModuleOp>())
    functions.append(listFunctions(nested));
  return functions;
}

bool net::usesDialect(func::FuncOp function, StringRef dialect) {
  return function
      .walk([&](Operation *op) {
        return op->getName().getDialectNamespace() == dialect
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

bool net::holdsNodes(func::FuncOp function) {
  return usesDialect(function, NetDialect::getDialectNamespace()) ||
         usesDialect(function, "tosa");
}

bool net::hasCallers(func::FuncOp network) {
  Operation *module = network->getParentOp();
  return module && !llvm::hasSingleElement(*network->getBlock()) &&
         !network.symbolKnownUseEmpty(module);
}

func::FuncOp net::findWrapper(func::FuncOp network) {
  if (Block *siblings = network->getBlock())
    for (func::FuncOp function : siblings->getOps<func::FuncOp>())
      if (function->getAttr(kWrapsAttr) == network.getNameAttr())
        return function;
  return nullptr;
}

/// Returns the name of `function`, qualified by the modules between it and
/// `module`.
static std::string getPath(func::FuncOp function, ModuleOp module) {
  std::string path = function.getName().str();
  for (auto holder = function->getParentOfType<ModuleOp>(); holder != module;
       holder = holder->getParentOfType<ModuleOp>())
    if (holder.getName())
      path.insert(0, (*holder.getName() + "::").str());
  return path;
}

static SmallVector<std::string> getPaths(ArrayRef<func::FuncOp> functions,
                                         ModuleOp module) {
  return llvm::map_to_vector(
      functions, [&](func::FuncOp each) { return getPath(each, module); });
}

static Error askForEntry(ArrayRef<func::FuncOp> functions, ModuleOp module) {
  SmallVector<std::string> paths = getPaths(functions, module);
  return makeError("the module holds several functions, {0}; name the network "
                   "with 'entry', as in {1}",
                   formatNames(llvm::to_vector_of<StringRef>(paths)),
                   quoteSetting("entry", paths.front()));
}

static bool isMarked(func::FuncOp function) {
  return function->hasAttr(kEntryAttr);
}

static Expected<func::FuncOp> chooseNetwork(ModuleOp module) {
  SmallVector<func::FuncOp> functions = listFunctions(module);
  if (functions.empty())
    return makeError("the module holds no network; expected a 'func.func'");
  auto prefer = [&](function_ref<bool(func::FuncOp)> test) {
    if (functions.size() > 1 && llvm::any_of(functions, test))
      functions = llvm::filter_to_vector(functions, test);
  };
  prefer(isMarked);
  prefer([](func::FuncOp each) {
    return holdsNodes(each) || !each.getOps<func::CallOp>().empty();
  });
  prefer([](func::FuncOp each) { return each.getName() == "main"; });
  prefer(std::not_fn(hasCallers));
  prefer([&](func::FuncOp each) { return each->getParentOp() == module; });
  if (functions.size() > 1)
    return askForEntry(functions, module);
  return functions.front();
}

StringRef net::explainRouteToTosa(StringRef dialect) {
  return llvm::StringSwitch<StringRef>(dialect)
      .Case("torch",
            "the network is in the torch dialect, and quant-opt reads TOSA or "
            "ONNX; export it with torch-mlir's output_type=\"tosa\", or run "
            "torch-mlir-opt --torch-backend-to-tosa-backend-pipeline")
      .Cases({"stablehlo", "vhlo"},
             "the network is in StableHLO, and quant-opt reads TOSA or ONNX; "
             "run stablehlo-opt --stablehlo-legalize-to-tosa, or export it "
             "with torch-mlir's output_type=\"tosa\"")
      .Case("linalg",
            "the network is in linalg, which comes after TOSA and has lost its "
            "layers; quantize before --tosa-to-linalg, or export it with "
            "torch-mlir's output_type=\"tosa\"")
      .Default("");
}

/// The verifier cannot check the limits, because it may run on threads that do
/// not belong to the job.
static Error checkAllLimits(ModuleOp module) {
  auto checkTypes = [](TypeRange types) -> Error {
    for (Type type : types)
      if (net::isHeld(type))
        QO_TRY(checkLimits({net::getStorageType(type),
                            Shape(cast<ShapedType>(type).getShape())}));
    return Error::success();
  };
  for (func::FuncOp function : module.getOps<func::FuncOp>()) {
    QO_TRY(inContext("function '" + function.getName() + "'",
                     checkTypes(function.getArgumentTypes())));
    for (Block &body : function)
      for (Operation *op : net::getAllOps(body)) {
        QO_TRY(net::atNode(
            op, checkLimit(Limit::NestingDepth, net::getNestingDepth(op))));
        QO_TRY(net::atNode(op, checkTypes(op->getResultTypes())));
      }
  }
  return Error::success();
}

Expected<func::FuncOp> net::findNetwork(ModuleOp module) {
  QO_ASSIGN(func::FuncOp network, chooseNetwork(module));
  if (!holdsNodes(network))
    for (StringRef dialect : kOtherNetworkDialects)
      if (usesDialect(network, dialect))
        return llvm::createStringError(explainRouteToTosa(dialect));
  QO_TRY(inContext("function '" + network.getName() + "'",
                   checkSignature(network)));
  QO_TRY(checkAllLimits(network->getParentOfType<ModuleOp>()));
  return network;
}

ModuleOp net::getOutermostModule(func::FuncOp function) {
  auto module = function->getParentOfType<ModuleOp>();
  while (auto outer = module->getParentOfType<ModuleOp>())
    module = outer;
  return module;
}

void net::pinEntry(func::FuncOp network) {
  if (listFunctions(getOutermostModule(network)).size() > 1)
    network->setAttr(kEntryAttr, UnitAttr::get(network.getContext()));
}

static void park(func::FuncOp network) {
  Operation *module = network->getParentOp();
  NamedAttrList parked;
  for (NamedAttribute attr : llvm::to_vector(module->getDiscardableAttrs()))
    if (attr.getName().strref().starts_with("net.") &&
        attr.getName() != kVersionAttr && attr.getName() != kLiteRtAttr)
      parked.set(attr.getName(), module->removeAttr(attr.getName()));
  network->removeAttr(kEntryAttr);
  if (!parked.empty())
    network->setAttr(kParkedAttr, parked.getDictionary(network.getContext()));
}

void net::selectEntry(ModuleOp module, func::FuncOp network) {
  for (func::FuncOp other : listFunctions(module))
    if (other != network && isMarked(other))
      park(other);
  if (Attribute parked = network->removeAttr(kParkedAttr))
    for (NamedAttribute attr : cast<DictionaryAttr>(parked))
      network->getParentOp()->setAttr(attr.getName(), attr.getValue());
  pinEntry(network);
}

Error net::selectEntry(ModuleOp module, StringRef name) {
  if (name.empty())
    return Error::success();
  std::string wanted = name.str();
  llvm::erase(wanted, '@');
  SmallVector<func::FuncOp> functions = listFunctions(module);
  auto named = llvm::filter_to_vector(functions, [&](func::FuncOp each) {
    return getPath(each, module) == wanted;
  });
  if (named.empty())
    named = llvm::filter_to_vector(
        functions, [&](func::FuncOp each) { return each.getName() == wanted; });
  if (named.empty())
    return makeError("'entry': no function is named '{0}'{1}", wanted,
                     suggestNearest(wanted, llvm::to_vector_of<StringRef>(
                                                getPaths(functions, module))));
  if (named.size() > 1)
    return askForEntry(named, module);
  selectEntry(module, named.front());
  return Error::success();
}

LogicalResult net::forEachQuantized(ModuleOp module,
                                    function_ref<LogicalResult()> work) {
  auto isQuantized = [](Attribute stage) {
    auto name = dyn_cast_or_null<StringAttr>(stage);
    return name && (name == "quantized" || name == "integer");
  };
  SmallVector<func::FuncOp> functions = listFunctions(module);
  auto turns = llvm::filter_to_vector(functions, [&](func::FuncOp each) {
    auto parked = each->getAttrOfType<DictionaryAttr>(kParkedAttr);
    return parked && isQuantized(parked.get(kStageAttr));
  });
  if (turns.empty())
    return work();
  llvm::append_range(turns, llvm::make_filter_range(functions, isMarked));
  for (func::FuncOp network : turns) {
    selectEntry(module, network);
    if (failed(work()))
      return failure();
  }
  return success();
}
