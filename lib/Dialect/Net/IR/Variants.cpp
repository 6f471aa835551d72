//===- Variants.cpp - The forms of an op that targets tell apart ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

StringRef net::getVariant(Operation *op) {
  return llvm::TypeSwitch<Operation *, StringRef>(op)
      .Case<ConvOp, ConvTransposeOp, AvgPoolOp, MaxPoolOp>([](auto windowed) {
        static constexpr StringRef kNames[] = {"1d", "2d", "3d"};
        return kNames[windowed.getType().getRank() - 3];
      })
      .Case<PadOp, ResizeOp>(
          [](auto typed) { return stringifyEnum(typed.getMode()); })
      .Case([](ReduceOp reduce) { return stringifyEnum(reduce.getKind()); })
      .Case([](SoftmaxOp softmax) { return softmax.getLog() ? "log" : ""; })
      .Case<MatMulOp, DivOp, PReluOp>([](auto typed) {
        return isConstant(typed->getOperand(1)) ? "" : "by_tensor";
      })
      .Default(StringRef());
}
