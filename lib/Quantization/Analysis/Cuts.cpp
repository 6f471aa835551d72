//===- Cuts.cpp - The cut that avoids some nodes --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Quantization/Cuts.h"

#include "quantopt/Dialect/Net/IR/CutNames.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Support/Quoting.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringMap.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

namespace {

struct Cut {
  llvm::SetVector<StringRef> names;
  size_t numLayers = 0;
};

class CutFinder {
public:
  explicit CutFinder(func::FuncOp network) : body(network.front()) {
    bool hasStamps = llvm::any_of(
        body, [](Operation &op) { return !getCutName(&op).empty(); });
    for (Operation &op : body.without_terminator()) {
      if (llvm::none_of(op.getOperands(), [&](Value operand) {
            return isa<BlockArgument>(operand) ||
                   names.contains(operand.getDefiningOp());
          }))
        continue;
      StringRef name = names[&op] =
          hasStamps ? getCutName(&op) : getNodeName(&op);
      if (!name.empty())
        namesakes[name].push_back(&op);
    }
  }

  /// Returns the cut that drops `avoided`, together with the ops after them if
  /// `dropsTail` is set, and otherwise with the ops before them.
  Cut find(ArrayRef<Operation *> avoided, bool dropsTail) const {
    llvm::SetVector<Operation *> dropped(avoided.begin(), avoided.end());
    for (size_t next = 0; next < dropped.size(); ++next) {
      Operation *op = dropped[next];
      // A cut can only lie where the model has a tensor.
      dropped.insert_range(namesakes.lookup(names.lookup(op)));
      for (Operation *user : op->getUsers())
        if (names.contains(user) && (dropsTail || names.lookup(op).empty()))
          dropped.insert(user);
      for (Value operand : op->getOperands())
        if (Operation *source = operand.getDefiningOp();
            names.contains(source) && (!dropsTail || names.at(source).empty()))
          dropped.insert(source);
    }
    Cut cut;
    for (Operation &op : body) {
      if (!names.contains(&op))
        continue;
      cut.numLayers += isa<WeightedOpInterface>(op) && !dropped.contains(&op);
      if (dropped.contains(&op) != dropsTail && !names.at(&op).empty() &&
          llvm::any_of(op.getUsers(), [&](Operation *user) {
            return names.contains(user) ? dropped.contains(user) == dropsTail
                                        : dropsTail;
          }))
        cut.names.insert(names.at(&op));
    }
    // An output that is dropped would have to be passed through.
    if (!dropsTail &&
        llvm::any_of(body.getTerminator()->getOperands(), [&](Value output) {
          return dropped.contains(output.getDefiningOp());
        }))
      return {};
    return cut;
  }

private:
  Block &body;
  /// Each op that depends on an input has an entry, with its name for a cut.
  DenseMap<Operation *, StringRef> names;
  llvm::StringMap<SmallVector<Operation *>> namesakes;
};

} // namespace

std::string quantopt::suggestCut(func::FuncOp network,
                                 ArrayRef<Operation *> avoided) {
  CutFinder finder(network);
  Cut head = finder.find(avoided, /*dropsTail=*/true);
  Cut tail = finder.find(avoided, /*dropsTail=*/false);
  bool keepsHead = head.numLayers >= tail.numLayers;
  const Cut &best = keepsHead ? head : tail;
  if (best.numLayers == 0 || best.names.empty())
    return "no cut leaves a layer without them, so mend each as it says, or "
           "change the model";
  return llvm::formatv(
      "the cut {0} keeps {1} of the {2} layers, and the host can run the "
      "rest",
      quoteListSetting(keepsHead ? "outputs" : "inputs",
                       best.names.getArrayRef()),
      best.numLayers,
      llvm::count_if(network.front(), llvm::IsaPred<WeightedOpInterface>));
}
