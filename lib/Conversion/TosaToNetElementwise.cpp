//===- TosaToNetElementwise.cpp - Elementwise ops and reductions ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversions.h"
#include "TosaReader.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/IntegerOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static bool isSplat(const Tensor &constant) {
  ArrayRef<char> bytes = constant.getBytes();
  size_t width = getByteWidth(constant.getElementType());
  return bytes.size() > width &&
         bytes.drop_front(width) == bytes.drop_back(width);
}

namespace {
struct ElementwiseReader : TosaReader {
  Result convert() {
    for (const SameOp &same : kSameOps)
      if (same.tosa == name)
        return net.elementwise(same.net, readBroadcast());
    for (auto [kind, tosaName] : llvm::enumerate(kBitwiseOps))
      if (tosaName == name)
        return net.bitwise(getFlag("round") ? BitwiseKind::RoundRight
                                            : static_cast<BitwiseKind>(kind),
                           read(0), read(1));
    if (name.starts_with("tosa.reduce_"))
      return convertReduce();
    using Self = ElementwiseReader;
    auto method = llvm::StringSwitch<Result (Self::*)()>(name)
                      .Cases({"tosa.equal", "tosa.greater",
                              "tosa.greater_equal", "tosa.logical_xor"},
                             &Self::convertCompare)
                      .Case("tosa.argmax", &Self::convertArgMax)
                      .Case("tosa.cast", &Self::convertCast)
                      .Case("tosa.clamp", &Self::convertClamp)
                      .Case("tosa.mul", &Self::convertMul)
                      .Case("tosa.rescale", &Self::convertRescale)
                      .Case("tosa.table", &Self::convertTable)
                      .Default(&Self::convertSimple);
    return (this->*method)();
  }

  /// Reads all operands, and shrinks splat constants to scalars. Converters
  /// often spell a number out in the full shape.
  SmallVector<Placed> readBroadcast() {
    SmallVector<Placed> operands = readAll();
    if (llvm::any_of(operands, [&](const Placed &operand) {
          return operand.value && operand.getShape() == getResultShape();
        }))
      for (Placed &operand : operands)
        if (!operand.value && isSplat(operand.constant))
          operand = Placed::of(operand.constant.reshape({}).clone());
    return operands;
  }

  Result convertSimple() {
    if (name == "tosa.negate")
      return holdsFloats()
                 ? net.elementwise<NegOp>(read(0))
                 : saturate(net.elementwise<NegOp>(readCentered(0, 1)), 2);
    if (name == "tosa.rsqrt")
      return net.elementwise<ReciprocalOp>(net.elementwise<SqrtOp>(read(0)));
    if (name == "tosa.intdiv")
      return net.elementwise<DivOp>(readAll());
    if (name == "tosa.logical_and")
      return net.elementwise<MinOp>(readAll());
    if (name == "tosa.logical_or")
      return net.elementwise<MaxOp>(readAll());
    if (name == "tosa.logical_not")
      return net.compare(Predicate::Equal, read(0), net.scalarLike(0, read(0)));
    if (name == "tosa.bitwise_not")
      return net.bitwise(BitwiseKind::Xor, read(0),
                         net.scalarLike(-1, read(0)));
    if (name == "tosa.select")
      return net.elementwise(SelectOp::getOperationName(), readBroadcast(), {},
                             getResultType());
    return std::nullopt;
  }

  Result convertCompare() {
    SmallVector<Placed> sides = readBroadcast();
    if (!name.starts_with("tosa.greater"))
      return net.compare(name == "tosa.equal" ? Predicate::Equal
                                              : Predicate::NotEqual,
                         sides[0], sides[1]);
    return net.compare(name == "tosa.greater" ? Predicate::Less
                                              : Predicate::LessOrEqual,
                       sides[1], sides[0]);
  }

  Result convertCast() {
    Placed input = read(0);
    if (getResultType().isInteger(1))
      return net.compare(Predicate::NotEqual, input, net.scalarLike(0, input));
    // TOSA rounds where we truncate.
    if (holdsFloats() && getResultType().isInteger())
      input = net.elementwise<RoundOp>(input);
    return net.cast(input, getResultType());
  }

  Result convertClamp() {
    if (!holdsFloats())
      return net.clampIntegers(
          read(0),
          op->getAttrOfType<IntegerAttr>("min_val").getValue().getSExtValue(),
          op->getAttrOfType<IntegerAttr>("max_val").getValue().getSExtValue());
    // Converters write ReLU with the largest float as its top.
    auto getBound = [&](StringRef key) {
      auto bound = static_cast<float>(
          op->getAttrOfType<FloatAttr>(key).getValueAsDouble());
      return std::abs(bound) > 3.4e38F
                 ? bound * std::numeric_limits<float>::infinity()
                 : bound;
    };
    return net.elementwise<ClampOp>(
        read(0), {{"bounds", toAttr(op->getContext(), {getBound("min_val"),
                                                       getBound("max_val")})}});
  }

  Result convertMul() {
    SmallVector<Placed> factors = readBroadcast();
    factors.truncate(2);
    bool shifts = readNumber(2) != 0.0;
    Type type = shifts ? net.builder.getI64Type() : getResultType();
    Placed product = net.elementwise<MulOp>(
        {net.cast(factors[0], type), net.cast(factors[1], type)});
    if (!shifts)
      return product;
    return net.cast(
        net.bitwise(BitwiseKind::RoundRight, product, readWideScalar(2)),
        getResultType());
  }

  Result convertReduce() {
    Placed input = read(0);
    ReduceKind kind = llvm::StringSwitch<ReduceKind>(name.rsplit('_').second)
                          .Cases({"min", "all"}, ReduceKind::Min)
                          .Cases({"max", "any"}, ReduceKind::Max)
                          .Case("sum", ReduceKind::Sum)
                          .Default(ReduceKind::Prod);
    return Placed{
        net.create<ReduceOp>(net.arrange(input),
                             {net.makeEnum("kind", kind),
                              net.makeInts("axes", input.locate(getAxis())),
                              {"keep_dims", net.builder.getUnitAttr()}}),
        input.order};
  }

  Result convertArgMax() {
    Placed input = read(0);
    Value indices = net.create(ArgMaxOp::getOperationName(), net.arrange(input),
                               net.makeInt("axis", input.locate(getAxis())),
                               net.builder.getI64Type());
    indices = net.create<SqueezeOp>(net.straighten({indices, input.order}),
                                    net.makeInts("axes", getAxis()));
    return net.cast(Placed::of(indices), getResultType());
  }

  /// Reads an operand, as unsigned integers if the flag `key` is set.
  Placed readAsFlagged(unsigned operand, StringRef key) {
    Placed stored = read(operand);
    unsigned bits = net.getElementType(stored).getIntOrFloatBitWidth();
    return getFlag(key)
               ? net.cast(stored,
                          net.builder.getIntegerType(bits, /*isSigned=*/false))
               : stored;
  }

  Result convertRescale() {
    Tensor multipliers = read(1).constant;
    Tensor shifts = read(2).constant;
    if (!multipliers || !shifts || !readNumber(3) || !readNumber(4))
      return std::nullopt;
    Type wide = net.builder.getIntegerType(getFlag("scale32") ? 32 : 64);
    Placed input = net.cast(readAsFlagged(0, "input_unsigned"), wide);
    if (readNumber(3) != 0.0)
      input = net.elementwise<SubOp>(
          {input, net.reshape(
                      net.cast(readAsFlagged(3, "input_unsigned"), wide), {})});
    SmallVector<NamedAttribute> attributes{
        {"multipliers",
         net.builder.getDenseI32ArrayAttr(multipliers.toVector<int32_t>())},
        {"shifts", net.builder.getDenseI8ArrayAttr(shifts.toVector<int8_t>())}};
    if (getFlag("per_channel"))
      attributes.push_back(net.makeInt(
          "axis", input.locate(static_cast<int64_t>(input.getRank()) - 1)));
    if (roundsTwice(op) && getFlag("scale32"))
      attributes.emplace_back("double_round", net.builder.getUnitAttr());
    Placed zero = readAsFlagged(4, "output_unsigned");
    Type stored = net.getElementType(zero);
    Value result = net.create(
        RescaleOp::getOperationName(), net.arrange(input), attributes,
        stored.isInteger(32)
            ? stored
            : net.getStepType(stored, zero.constant.toVector<double>()[0]));
    return net.cast({net.viewAs(result, stored), input.order}, getResultType());
  }

  Result convertTable() {
    Placed input = read(0);
    if (read(1).value)
      return std::nullopt;
    Type steps = net.getStepType(net.getElementType(input), 0);
    Value result = net.create(
        TableOp::getOperationName(),
        {net.viewAs(net.arrange(input), steps), net.arrange(read(1))}, {},
        getResultType().isInteger(32) ? getResultType() : steps);
    return Placed{net.viewAs(result, getResultType()), input.order};
  }
};
} // namespace

TosaReader::Result quantopt::readElementwise(const TosaReader &reader) {
  return ElementwiseReader{reader}.convert();
}
