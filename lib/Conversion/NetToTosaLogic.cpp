//===- NetToTosaLogic.cpp - Comparisons, choices and bits -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversions.h"
#include "NetToTosa.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static bool holdsFlags(Value value) {
  return getElementTypeOrSelf(value).isInteger(1);
}

namespace {
struct LogicConverter {
  using Result = std::optional<Placed>;

  Placed read(Value value) { return tosa.lookUp(value); }

  /// TOSA compares no integers but i32.
  Placed readWide(Value value) {
    return getElementTypeOrSelf(value).isInteger()
               ? tosa.cast(read(value), tosa.builder.getI32Type())
               : read(value);
  }

  Result convert(CompareOp op) {
    static constexpr StringRef kMirrored[] = {
        "tosa.equal", "tosa.equal", "tosa.greater", "tosa.greater_equal"};
    Placed result =
        tosa.elementwise(kMirrored[static_cast<size_t>(op.getPredicate())],
                         {readWide(op.getRhs()), readWide(op.getLhs())},
                         tosa.builder.getI1Type());
    return op.getPredicate() == Predicate::NotEqual
               ? tosa.elementwise("tosa.logical_not", result)
               : result;
  }

  Result convert(SelectOp op) {
    return tosa.select(read(op.getCondition()), read(op.getChosen()),
                       read(op.getOtherwise()));
  }

  Result convert(ArgMaxOp op) {
    Placed input = read(op.getInput());
    Type type = tosa.getElementType(input);
    if (type.isInteger(32) || type.isInteger(1))
      return std::nullopt;
    if (op.getSmallest()) {
      Placed wide = readWide(op.getInput());
      input = tosa.narrow(
          tosa.elementwise(
              "tosa.sub",
              {tosa.scalarLike(type.isInteger() ? -1 : 0, wide), wide}),
          type);
    }
    int64_t axis = op.getAxisAttr().getInt();
    int64_t extent = input.getShape()[axis];
    if (op.getLast())
      input = tosa.gather(input, axis,
                          llvm::to_vector(llvm::reverse(llvm::seq(extent))));
    // Some chips only reduce the last axis of one batch.
    Shape order = input.getOrderWithLast(axis);
    Shape shape = permute(op.getType().getShape(), order);
    Shape rows{1, 1, getNumElements(shape)};
    Placed ordered = Placed::of(tosa.arrange(input, order));
    Placed index = Placed::of(tosa.create(
        "tosa.argmax",
        tosa.straighten(tosa.reshape(ordered, {1, 1, rows[2], extent})), rows,
        tosa.builder.getI32Type(),
        {{"axis", tosa.builder.getI32IntegerAttr(3)}}));
    index = {tosa.straighten(tosa.reshape(index, shape)), order};
    if (!op.getLast())
      return index;
    return tosa.elementwise(
        "tosa.sub",
        {tosa.scalarLike(static_cast<double>(extent - 1), index), index});
  }

  Result convert(BitwiseOp op) {
    if (op.getType().getElementType().isInteger(64))
      return std::nullopt;
    SmallVector<NamedAttribute> attributes;
    bool rounds = op.getKind() == BitwiseKind::RoundRight;
    if (rounds || op.getKind() == BitwiseKind::ShiftRight)
      attributes.emplace_back("round", tosa.builder.getBoolAttr(rounds));
    return tosa.elementwise(kBitwiseOps[static_cast<size_t>(op.getKind())],
                            {read(op.getLhs()), read(op.getRhs())}, {},
                            attributes);
  }

  Result convert(BinaryOpInterface op) {
    if (!isa<MinOp, MaxOp>(*op) || !holdsFlags(op->getResult(0)))
      return std::nullopt;
    return tosa.elementwise(isa<MinOp>(*op) ? "tosa.logical_and"
                                            : "tosa.logical_or",
                            {read(op->getOperand(0)), read(op->getOperand(1))});
  }

  Result convert(ReduceOp op) {
    if (!holdsFlags(op))
      return std::nullopt;
    bool needsAll =
        op.getKind() == ReduceKind::Min || op.getKind() == ReduceKind::Prod;
    return tosa.reshape(
        tosa.reduce(needsAll ? "tosa.reduce_all" : "tosa.reduce_any",
                    read(op.getInput()), op.getAxes()),
        op.getType().getShape());
  }

  TosaBuilder &tosa;
};
} // namespace

std::optional<Placed> quantopt::convertLogic(Operation *op, TosaBuilder &tosa) {
  return llvm::TypeSwitch<Operation *, std::optional<Placed>>(op)
      .Case<ArgMaxOp, BitwiseOp, CompareOp, ReduceOp, SelectOp,
            BinaryOpInterface>(
          [&](auto typed) { return LogicConverter{tosa}.convert(typed); })
      .Default(std::nullopt);
}
