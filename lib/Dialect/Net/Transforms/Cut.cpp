//===- Cut.cpp - Cuts a network at named tensors --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/Transforms/Cut.h"
#include "quantopt/Dialect/Net/IR/Entries.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/Traversal.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"
#include "quantopt/Support/Names.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static DictionaryAttr namePort(MLIRContext *context, StringRef name) {
  return DictionaryAttr::get(
      context, NamedAttribute(kNameAttr, StringAttr::get(context, name)));
}

Error net::replaceInputs(func::FuncOp network, ArrayRef<NamedValue> inputs) {
  // An input without a name of its own goes by its position.
  for (auto [index, input] : llvm::enumerate(getInputSpecs(network)))
    network.setArgAttr(index, kNameAttr,
                       StringAttr::get(network.getContext(), input.name));
  for (auto [index, input] : llvm::enumerate(inputs)) {
    auto [name, value] = input;
    if (!isHeld(value.getType()))
      return makeError("'inputs': the type of '{0}' is unknown; declare it in "
                       "the model's value_info",
                       name);
    auto old = dyn_cast<BlockArgument>(value);
    DictionaryAttr attrs = old && getTensorName(old) == name
                               ? network.getArgAttrDict(old.getArgNumber())
                               : namePort(network.getContext(), name);
    std::ignore =
        network.insertArgument(index, value.getType(), attrs, value.getLoc());
    value.replaceAllUsesWith(network.getArgument(index));
  }
  eraseDeadNodes(network.front());
  llvm::BitVector unread(network.getNumArguments());
  for (BlockArgument argument : network.getArguments())
    unread[argument.getArgNumber()] = argument.use_empty();
  if (int first = unread.find_first();
      first >= 0 && std::cmp_less(first, inputs.size()))
    return makeError("'inputs': no output depends on '{0}'; leave it out",
                     inputs[first].first);
  std::ignore = network.eraseArguments(unread);
  return Error::success();
}

static Expected<SmallVector<NamedValue>>
findValues(func::FuncOp network, StringRef key, ArrayRef<std::string> names) {
  llvm::StringMap<Value> known;
  for (auto [name, value] :
       llvm::zip_equal(getOutputNames(network),
                       network.front().getTerminator()->getOperands()))
    known[name] = value;
  for (Value value : getNamedValues(network))
    if (value.getParentBlock() == &network.front())
      known.try_emplace(getTensorName(value), value);
  SmallVector<NamedValue> values;
  for (const std::string &name : names) {
    if (llvm::count(names, name) > 1)
      return makeError("'{0}' names '{1}' twice", key, name);
    if (!known.contains(name))
      return makeError("'{0}': no tensor is named '{1}'{2}", key, name,
                       suggestNearest(name, llvm::to_vector(known.keys()), 3));
    values.emplace_back(name, known.at(name));
  }
  return values;
}

static void replaceOutputs(func::FuncOp network, ArrayRef<NamedValue> outputs) {
  std::vector<std::string> before = getOutputNames(network);
  SmallVector<DictionaryAttr> attrs;
  for (const std::string &name : llvm::make_first_range(outputs)) {
    size_t index = llvm::find(before, name) - before.begin();
    bool isNamed =
        index < before.size() && network.getResultAttr(index, kNameAttr);
    attrs.push_back(isNamed ? network.getResultAttrDict(index)
                            : namePort(network.getContext(), name));
  }
  network.front().getTerminator()->setOperands(
      llvm::to_vector(llvm::make_second_range(outputs)));
  updateSignature(network);
  network.setAllResultAttrs(attrs);
}

Expected<bool> net::cutNetwork(func::FuncOp network,
                               ArrayRef<std::string> inputs,
                               ArrayRef<std::string> outputs) {
  auto present = llvm::map_to_vector(getInputSpecs(network),
                                     std::mem_fn(&InputSpec::name));
  if (ArrayRef(present).take_front(inputs.size()) == inputs &&
      (outputs.empty() || outputs.equals(getOutputNames(network))))
    return false;
  if (hasCallers(network))
    return makeError("function '{0}' has callers, which a cut would break; "
                     "drop 'inputs' and 'outputs', or the calls",
                     network.getName());
  assignNodeNames(network);
  QO_ASSIGN(SmallVector<NamedValue> first,
            findValues(network, "inputs", inputs));
  QO_ASSIGN(SmallVector<NamedValue> last,
            findValues(network, "outputs", outputs));
  if (!last.empty())
    replaceOutputs(network, last);
  QO_TRY(replaceInputs(network, first));
  return true;
}
