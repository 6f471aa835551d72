//===- Decoder.cpp - What tells a language model --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/Decoder.h"

#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"

using namespace mlir;
using namespace quantopt;

std::optional<size_t> net::findScores(func::FuncOp network) {
  // A table of positions can have as many rows as a hidden state has elements,
  // so a vocabulary must be longer than it is wide. A table of attention biases
  // has only a column for each head, so a vocabulary must not be narrow.
  SmallVector<int64_t> vocabularies;
  network.walk([&](GatherOp gather) {
    ShapeRef table = gather.getInput().getType().getShape();
    if (gather.getAxis() == 0 && table.size() == 2 && isStatic(table) &&
        table[0] > table[1] && table[1] >= 16 &&
        gather.getIndices().getType().getRank() == 2)
      vocabularies.push_back(table[0]);
  });
  std::optional<size_t> found;
  for (auto [index, name, result] :
       llvm::enumerate(getOutputNames(network),
                       network.front().getTerminator()->getOperands()))
    if (isHeld(result.getType()) && getTensorType(result).getRank() == 3 &&
        isa<FloatType>(getElementTypeOrSelf(result)) && !isCacheOutput(name) &&
        llvm::is_contained(vocabularies, getTensorType(result).getDimSize(2)) &&
        (!found || name == "logits"))
      found = index;
  return found;
}

bool net::isDecoder(func::FuncOp network) {
  return llvm::any_of(getOutputNames(network), isCacheOutput) &&
         findScores(network);
}
