//===- TosaToNet.cpp - Converts float TOSA to a network -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversions.h"
#include "NetBuilder.h"
#include "TosaBuilder.h"
#include "mlir/IR/Matchers.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/Traversal.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// `[0, rank - 1, 1, 2, ...]`.
static Shape getChannelsFirst(size_t rank) {
  Shape order = getIdentity(rank);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

/// TOSA lists the two ends of each axis together.
static Shape splitEnds(ShapeRef pairs) {
  Shape ends;
  for (size_t end : {0, 1})
    for (size_t i = end; i < pairs.size(); i += 2)
      ends.push_back(pairs[i]);
  return ends;
}

namespace {
/// Converts one op. Each method returns nothing if the op has to stay.
class OpConverter {
public:
  using Result = std::optional<Placed>;

  OpConverter(Operation *op, NetBuilder &net)
      : op(op), net(net), name(op->getName().getStringRef()) {}

  Result convert() {
    if (ElementsAttr value; matchPattern(op, m_Constant(&value))) {
      std::optional<Tensor> tensor =
          llvm::expectedToOptional(readElementsAttr(value));
      return tensor ? Result(Placed::of(*tensor)) : std::nullopt;
    }
    if (!isa<FloatType>(getElementTypeOrSelf(op->getResult(0))) ||
        op->getNumOperands() == 0 ||
        getElementTypeOrSelf(op->getOperand(0)) !=
            getElementTypeOrSelf(op->getResult(0)))
      return std::nullopt;
    for (const SameOp &same : kSameOps)
      if (same.tosa == name)
        return net.elementwise(same.net, readAll());
    auto method =
        llvm::StringSwitch<Result (OpConverter::*)()>(name)
            .Cases({"tosa.conv2d", "tosa.conv3d", "tosa.depthwise_conv2d"},
                   &OpConverter::convertConv)
            .Cases({"tosa.avg_pool2d", "tosa.max_pool2d"},
                   &OpConverter::convertPool)
            .Cases({"tosa.reduce_max", "tosa.reduce_min", "tosa.reduce_product",
                    "tosa.reduce_sum"},
                   &OpConverter::convertReduce)
            .Case("tosa.transpose_conv2d", &OpConverter::convertTransposedConv)
            .Case("tosa.matmul", &OpConverter::convertMatMul)
            .Case("tosa.gather", &OpConverter::convertGather)
            .Case("tosa.pad", &OpConverter::convertPad)
            .Case("tosa.resize", &OpConverter::convertResize)
            .Cases({"tosa.reverse", "tosa.slice"}, &OpConverter::convertSlice)
            .Case("tosa.tile", &OpConverter::convertTile)
            .Default(&OpConverter::convertSimple);
    return (this->*method)();
  }

private:
  Placed read(unsigned operand) { return net.lookUp(op->getOperand(operand)); }
  SmallVector<Placed> readAll() {
    return llvm::map_to_vector(
        op->getOperands(), [&](Value operand) { return net.lookUp(operand); });
  }
  ShapeRef getInts(StringRef key) {
    return op->getAttrOfType<DenseI64ArrayAttr>(key).asArrayRef();
  }
  int64_t getAxis() { return op->getAttrOfType<IntegerAttr>("axis").getInt(); }
  ShapeRef getResultShape() {
    return getTensorType(op->getResult(0)).getShape();
  }

  /// Empty unless the `!tosa.shape` is a constant.
  Shape readShape(unsigned operand) {
    DenseIntElementsAttr values;
    if (!matchPattern(op->getOperand(operand), m_Constant(&values)))
      return {};
    return llvm::to_vector<6>(values.getValues<int64_t>());
  }

  Result convertSimple() {
    if (name == "tosa.identity" || name == "tosa.cast")
      return read(0);
    if (name == "tosa.mul")
      return net.elementwise<MulOp>({read(0), read(1)});
    if (name == "tosa.negate")
      return net.elementwise<NegOp>(read(0));
    if (name == "tosa.rsqrt")
      return net.elementwise<ReciprocalOp>(net.elementwise<SqrtOp>(read(0)));
    if (name == "tosa.concat")
      return net.concat(readAll(), getAxis());
    if (name == "tosa.transpose")
      return read(0).transpose(llvm::to_vector_of<int64_t>(
          op->getAttrOfType<DenseI32ArrayAttr>("perms").asArrayRef()));
    if (name == "tosa.reshape" && llvm::count(getResultShape(), kDynamic) <= 1)
      return net.reshape(read(0), getResultShape());
    if (name != "tosa.clamp")
      return std::nullopt;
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

  /// One value for each channel, where TOSA may have one for all.
  Value readBias() {
    Value bias = net.arrange(read(2));
    return getTensorType(bias).getShape() == ShapeRef(getResultShape().back())
               ? bias
               : net.create<ExpandOp>(
                     {bias, net.createInts(getResultShape().back())});
  }

  Result convertConv() {
    Placed input = read(0);
    Shape order = getChannelsFirst(input.getRank());
    Shape shape = read(1).getShape();
    if (!isStatic(shape) || isDynamic(getResultShape().back()))
      return std::nullopt;
    bool isDepthwise = name == "tosa.depthwise_conv2d";
    Placed weights =
        isDepthwise ? net.reshape(read(1).transpose({2, 3, 0, 1}),
                                  {shape[2] * shape[3], 1, shape[0], shape[1]})
                    : read(1).transpose(order);
    // This is how TOSA spells a dense layer.
    if (name == "tosa.conv2d" &&
        getNumElements(ShapeRef(input.getShape()).slice(1, 2)) == 1 &&
        getNumElements(getResultShape().slice(1, 2)) == 1 &&
        shape[1] * shape[2] == 1 && llvm::count(getInts("pad"), 0) == 4) {
      Placed rows = net.reshape(input, {input.getShape()[0], shape[3]});
      weights = net.reshape(read(1), {shape[0], shape[3]});
      net.matchDepthOrder(rows, weights);
      return net.reshape(Placed::of(net.create<MatMulOp>(
                             {net.arrange(rows, {0, 1}),
                              net.arrange(weights, {0, 1}), readBias()},
                             {{"transposed", net.builder.getUnitAttr()}})),
                         getResultShape());
    }
    return Placed{
        net.create<ConvOp>({net.arrange(input, order),
                            net.arrange(weights, getIdentity(order.size())),
                            readBias()},
                           {net.makeInts("strides", getInts("stride")),
                            net.makeInts("dilations", getInts("dilation")),
                            net.makeInts("pads", splitEnds(getInts("pad"))),
                            net.makeInt("groups", isDepthwise ? shape[2] : 1)}),
        order};
  }

  Result convertTransposedConv() {
    Shape pads = splitEnds(getInts("out_pad"));
    ShapeRef strides = getInts("stride");
    Shape extras;
    for (size_t axis : {0, 1}) {
      extras.push_back(std::max<int64_t>(pads[axis + 2], 0));
      if (pads[axis] > 0 || extras.back() >= strides[axis])
        return std::nullopt;
    }
    for (int64_t &pad : pads)
      pad = std::max<int64_t>(-pad, 0);
    Shape order = getChannelsFirst(4);
    return Placed{
        net.create<ConvTransposeOp>(
            {net.arrange(read(0), order), net.arrange(read(1), {3, 0, 1, 2}),
             readBias()},
            {net.makeInts("strides", strides), net.makeInts("pads", pads),
             net.makeInts("output_padding", extras)}),
        order};
  }

  Result convertMatMul() {
    Placed rows = read(0);
    Placed weights = read(1);
    // Only a matrix has channels.
    if (Shape shape = weights.getShape(); !weights.value && shape[0] == 1) {
      weights = net.reshape(weights, {shape[1], shape[2]}).transpose({1, 0});
      net.matchDepthOrder(rows, weights);
      weights = weights.transpose({1, 0});
    }
    return Placed::of(net.create<MatMulOp>(
        {net.arrange(rows, getIdentity(3)),
         net.arrange(weights, getIdentity(weights.getRank()))}));
  }

  Result convertPool() {
    Shape order = getChannelsFirst(4);
    Value input = net.arrange(read(0), order);
    bool isAverage = name == "tosa.avg_pool2d";
    if (isAverage &&
        getInts("kernel") == getTensorType(input).getShape().drop_front(2) &&
        llvm::count(getInts("pad"), 0) == 4)
      return Placed{net.create<GlobalAvgPoolOp>(input), order};
    return Placed{net.create(isAverage ? AvgPoolOp::getOperationName()
                                       : MaxPoolOp::getOperationName(),
                             input,
                             {net.makeInts("kernel", getInts("kernel")),
                              net.makeInts("strides", getInts("stride")),
                              net.makeInts("pads", splitEnds(getInts("pad")))}),
                  order};
  }

  Result convertReduce() {
    Placed input = read(0);
    ReduceKind kind =
        symbolizeReduceKind(name.rsplit('_').second).value_or(ReduceKind::Prod);
    return Placed{
        net.create<ReduceOp>(net.arrange(input),
                             {net.makeEnum("kind", kind),
                              net.makeInts("axes", input.locate(getAxis())),
                              {"keep_dims", net.builder.getUnitAttr()}}),
        input.order};
  }

  Result convertGather() {
    Placed indices = read(1);
    if (indices.getShape()[0] != 1)
      return std::nullopt;
    Value list = net.arrange(net.reshape(indices, indices.getShape()[1]));
    return Placed::of(net.create<GatherOp>(
        {net.arrange(read(0), getIdentity(3)), list}, net.makeInt("axis", 1)));
  }

  Result convertPad() {
    Placed input = read(0);
    Shape pads = splitEnds(readShape(1));
    Tensor fill = read(2).constant;
    if (pads.empty() || !fill)
      return std::nullopt;
    Shape ordered = permute(pads, input.order);
    ordered.append(
        permute(ShapeRef(pads).drop_front(input.getRank()), input.order));
    return Placed{
        net.create<PadOp>({net.arrange(input), net.createInts(ordered)},
                          {net.makeEnum("mode", PadMode::Constant),
                           {"value", net.builder.getF64FloatAttr(
                                         fill.toVector<double>().front())}}),
        input.order};
  }

  Result convertSlice() {
    Placed input = read(0);
    Value value = net.arrange(input);
    if (name == "tosa.reverse")
      return Placed{net.create<SliceOp>(
                        {value, net.createInts(-1), net.createInts(INT64_MIN)},
                        {net.makeInts("axes", input.locate(getAxis())),
                         net.makeInts("steps", -1)}),
                    input.order};
    Shape starts = readShape(1);
    Shape ends = readShape(2);
    if (starts.empty() || ends.empty())
      return std::nullopt;
    for (auto [start, end] : llvm::zip_equal(starts, ends))
      end = end < 0 ? INT64_MAX : start + end;
    return Placed{net.create<SliceOp>(
                      {value, net.createInts(permute(starts, input.order)),
                       net.createInts(permute(ends, input.order))},
                      net.makeInts("axes", getIdentity(starts.size()))),
                  input.order};
  }

  Result convertTile() {
    Placed result = read(0);
    Shape multiples = readShape(1);
    if (multiples.empty() || *llvm::min_element(multiples) < 1)
      return std::nullopt;
    return Placed{
        net.create<TileOp>({net.arrange(result),
                            net.createInts(permute(multiples, result.order))}),
        result.order};
  }

  /// Where each output index along spatial `axis` lies on the input.
  std::vector<double> locateOutputs(size_t axis, bool isNearest) {
    Shape scale = readShape(1);
    auto last = static_cast<double>(read(0).getShape()[axis + 1] - 1);
    std::vector<double> positions;
    for (int64_t index : llvm::seq(getResultShape()[axis + 1])) {
      double position = static_cast<double>(index * scale[2 * axis + 1] +
                                            readShape(2)[axis]) /
                        static_cast<double>(scale[2 * axis]);
      positions.push_back(std::clamp(
          isNearest ? std::floor(position + 0.5) : position, 0.0, last));
    }
    return positions;
  }

  bool resamplesAlike(ResizeOp resize) {
    std::array<std::vector<double>, 2> ours;
    for (const auto &[axis, table] : resize.getTables(ShapeQuery())) {
      ours[axis - 2].resize(table.indices.size() / table.width);
      for (size_t i : llvm::seq(table.indices.size()))
        ours[axis - 2][i / table.width] +=
            table.weights[i] * static_cast<double>(table.indices[i]);
    }
    for (size_t axis : {0, 1})
      for (auto [index, position] : llvm::enumerate(
               locateOutputs(axis, resize.getMode() == ResizeMode::Nearest)))
        if (std::abs(position - (ours[axis].empty() ? static_cast<double>(index)
                                                    : ours[axis][index])) >
            1e-3)
          return false;
    return true;
  }

  Result convertResize() {
    if (readShape(1).empty() || readShape(2).empty() ||
        !isStatic(read(0).getShape()) || !isStatic(getResultShape()))
      return std::nullopt;
    bool isNearest = resizesToNearest(op);
    Shape order = getChannelsFirst(4);
    Value input = net.arrange(read(0), order);
    Value sizes = net.createInts(permute(getResultShape(), order));
    for (Coordinates coordinates :
         {Coordinates::HalfPixel, Coordinates::Asymmetric,
          Coordinates::AlignCorners})
      for (NearestMode rounding :
           {NearestMode::RoundPreferCeil, NearestMode::Floor}) {
        Value resized = net.create<ResizeOp>(
            {input, sizes},
            {net.makeEnum("mode",
                          isNearest ? ResizeMode::Nearest : ResizeMode::Linear),
             net.makeEnum("coordinates", coordinates),
             net.makeEnum("rounding", rounding)});
        if (resamplesAlike(resized.getDefiningOp<ResizeOp>()))
          return Placed{resized, order};
      }
    if (!isNearest)
      return std::nullopt;
    for (int64_t axis : {0, 1})
      input = net.create<GatherOp>(
          {input, net.createConstant(
                      Tensor::vectorOf<double>(locateOutputs(axis, true))
                          .convertTo(ElementType::I64))},
          net.makeInt("axis", axis + 2));
    return Placed{input, order};
  }

  Operation *op;
  NetBuilder &net;
  StringRef name;
};
} // namespace

/// Whether `op` is TOSA's, with one result, on tensors that we can hold.
static bool isCandidate(Operation *op) {
  auto canHold = [](Type type) {
    return isa<RankedTensorType>(type) && isPlain(type);
  };
  return op->getName().getDialectNamespace() == "tosa" &&
         op->getNumResults() == 1 && canHold(op->getResult(0).getType()) &&
         llvm::all_of(op->getOperandTypes(), [&](Type type) {
           return canHold(type) || !isa<ShapedType>(type);
         });
}

static LogicalResult convertBody(Block &body, NetBuilder &net) {
  for (Operation &op : body) {
    net.enter(&op);
    Operation *before = op.getPrevNode();
    std::optional<Placed> result =
        isCandidate(&op) ? OpConverter(&op, net).convert() : std::nullopt;
    if (failed(
            report(op.getLoc(), inContext(describeNode(&op), net.takeError()))))
      return failure();
    if (!result) {
      for (Block *nested : getNestedNets(&op))
        if (failed(convertBody(*nested, net)))
          return failure();
      net.enter(&op);
      net.keep(&op);
      continue;
    }
    logDecision("converted", op.getResult(0), "leaves TOSA");
    net.define(op.getResult(0), *result);
    // Converters keep a layer's name in its location.
    auto name = op.getLoc()->findInstanceOf<NameLoc>();
    if (name && result->value && op.getPrevNode() != before &&
        result->value.getDefiningOp() == op.getPrevNode())
      setNodeName(op.getPrevNode(), name.getName().getValue());
  }
  return success();
}

LogicalResult quantopt::convertTosaToNet(func::FuncOp network) {
  PassLog log("convert-tosa-to-net", network.getLoc());
  NetBuilder net(network.getContext());
  if (failed(report(network.getLoc(), expandCalls(network))) ||
      failed(convertBody(network.front(), net)))
    return failure();
  eraseDeadNodes(network.front());
  updateSignature(network);
  assignNodeNames(network);
  return success();
}
