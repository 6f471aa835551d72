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

bool net::scoresTokens(func::FuncOp network) {
  TypeRange results = network.front().getTerminator()->getOperandTypes();
  if (results.empty() || !isHeld(results.front()))
    return false;
  ShapeRef scores = cast<ShapedType>(results.front()).getShape();
  if (scores.size() != 3 ||
      !isa<FloatType>(getElementTypeOrSelf(results.front())))
    return false;
  // A table of positions can be as long as a hidden state, which is its width.
  // One of attention biases is as wide as there are heads.
  bool hasTable = false;
  network.walk([&](GatherOp gather) {
    ShapeRef table = gather.getInput().getType().getShape();
    hasTable |= gather.getAxis() == 0 && table.size() == 2 && isStatic(table) &&
                table[0] == scores.back() && table[0] > table[1] &&
                gather.getIndices().getType().getRank() == 2 && table[1] >= 16;
  });
  return hasTable;
}

bool net::isDecoder(func::FuncOp network) {
  return llvm::any_of(getOutputNames(network), isCacheOutput) &&
         scoresTokens(network);
}
