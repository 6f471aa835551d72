//===- NetToLiteRtMoves.cpp - The ops that move elements, for LiteRT ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "LiteRtBuilder.h"
#include "LiteRtMicro.h"

#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::litert;
using namespace quantopt::net;

namespace {

class Mover {
public:
  explicit Mover(NodeWriter &node)
      : node(node), file(node.file), shape(node.getResultShape()) {}

  std::optional<Placed> write() {
    return llvm::TypeSwitch<Operation *, std::optional<Placed>>(node.op)
        .Case<SqueezeOp, UnsqueezeOp>(
            [&](auto) { return file.reshape(node.read(0U), shape); })
        .Case<FlattenOp, ReshapeOp>(
            [&](auto) { return file.reshapeStatically(node.read(0U), shape); })
        .Case([&](TransposeOp op) {
          return node.read(0U).transpose(op.getPermutation());
        })
        .Case<ArgMaxOp, ConcatOp, CumSumOp, DepthToSpaceOp, ExpandOp,
              GatherElementsOp, GatherNDOp, GatherOp, PadOp, ResizeOp, ShapeOp,
              SliceOp, TileOp, TopKOp>([&](auto op) { return write(op); })
        .Default(std::nullopt);
  }

private:
  Value createScalar(int64_t value) {
    return file.arrange(
        file.makeScalar(static_cast<double>(value), file.builder.getI32Type()));
  }

  Placed write(ShapeOp) {
    Value input = file.straighten(node.read(0U));
    return Placed::of(file.create("SHAPE", input, shape, node.element,
                                  file.makeInt("out_type", kInt64Type)));
  }

  Placed write(ConcatOp op) {
    auto parts = llvm::map_to_vector(
        llvm::seq(op.getNumOperands()),
        [&](unsigned index) { return node.readAsResult(index); });
    return file.concat(parts, static_cast<int64_t>(op.getAxis()));
  }

  Placed write(SliceOp op) {
    Placed input = node.read(0U);
    SmallVector<Span> spans(input.getRank());
    SmallVector<SliceOp::Range> ranges = cantFail(op.getRanges(ShapeQuery()));
    for (int64_t axis : op.getAxes()) {
      auto [start, count, step] = ranges[axis];
      if (!isStatic({start, count, input.getShape()[axis]}))
        return file.failForOpenShape();
      spans[axis] = {start, count, count == 1 ? 1 : step};
    }
    return file.slice(input, spans);
  }

  Placed write(GatherOp op) {
    Placed input = node.read(0U);
    auto axis = static_cast<int64_t>(op.getAxis());
    int64_t extent = input.getShape()[axis];
    if (Tensor constant = getConstant(op.getIndices());
        constant && isDynamic(extent)) {
      // LiteRT does not count from the end.
      if (llvm::any_of(constant.toVector<int64_t>(),
                       [](int64_t index) { return index < 0; }))
        return file.failForOpenShape();
    } else if (constant) {
      Shape indices = llvm::map_to_vector<6>(
          constant.toVector<int64_t>(),
          [&](int64_t index) { return index < 0 ? index + extent : index; });
      return file.reshapeStatically(file.pick(input, axis, indices), shape);
    }
    return Placed::of(file.create(
        "GATHER", {file.straighten(input), file.straighten(node.read(1))},
        shape, file.getElementType(input), file.makeInt("axis", axis)));
  }

  Placed write(GatherNDOp op) {
    if (op.getBatchAxes() != 0)
      return file.fail("LiteRT has no such gather for each entry of a batch");
    return Placed::of(file.create(
        "GATHER_ND",
        {file.straighten(node.read(0U)), file.straighten(node.read(1))}, shape,
        node.element));
  }

  /// The axis goes last, and all the others become a batch.
  Placed write(GatherElementsOp op) {
    Placed input = node.read(0U);
    Shape order = getIdentity(shape.size());
    order.erase(order.begin() + op.getAxis());
    if (permute(input.getShape(), order) != permute(shape, order))
      return file.fail("its indices cover only a part of the other axes");
    order.push_back(static_cast<int64_t>(op.getAxis()));
    int64_t last = std::ssize(order) - 1;
    return {file.create(
                "GATHER",
                {file.arrange(input, order), file.arrange(node.read(1), order)},
                permute(shape, order), node.element,
                {file.makeInt("axis", last), file.makeInt("batch_dims", last)}),
            order};
  }

  Placed write(PadOp op) {
    Tensor constant = getConstant(op.getPads());
    if (!constant)
      return file.failForOpenShape();
    std::vector<int64_t> amounts = constant.toVector<int64_t>();
    Placed input = node.readAsResult(0);
    if (op.getMode() == PadMode::Constant)
      return file.pad(input, amounts, op.getValue().convertToDouble());
    Shape extents = input.getShape();
    bool mirrorsOnce = op.getMode() == PadMode::Reflect &&
                       (!file.isForMicro || hasAllMicroKernels(node.element));
    for (auto [at, amount] : llvm::enumerate(amounts))
      mirrorsOnce &=
          amount == 0 || (amount > 0 && amount < extents[at % extents.size()]);
    if (mirrorsOnce)
      return file.pad(input, amounts, std::nullopt);
    for (int64_t axis : getIdentity(extents.size())) {
      if (amounts[axis] == 0 && amounts[axis + extents.size()] == 0)
        continue;
      if (isDynamic(extents[axis]))
        return file.failForOpenShape();
      input = file.pick(input, axis, op.getSources(axis, extents, amounts));
    }
    return input;
  }

  Placed write(ExpandOp) {
    Placed input = node.read(0U);
    if (!isStatic(shape))
      return file.failForOpenShape();
    if (getNumElements(shape) == getNumElements(input.getShape()))
      return file.reshape(input, shape);
    return Placed::of(file.create(
        "BROADCAST_TO", {file.straighten(input), file.createInts(shape)}, shape,
        file.getElementType(input)));
  }

  /// Tiles by concatenating, since neither XNNPACK nor TFLite Micro has TILE.
  Placed write(TileOp op) {
    Tensor repeats = getConstant(op.getRepeats());
    if (!repeats)
      return file.failForOpenShape();
    Placed result = node.read(0U);
    for (auto [axis, count] : llvm::enumerate(repeats.toVector<int64_t>()))
      result = count == 0 ? file.slice(result, static_cast<int64_t>(axis), 0, 0)
                          : file.concat(SmallVector(count, result),
                                        static_cast<int64_t>(axis));
    return result;
  }

  Placed write(DepthToSpaceOp op) {
    Placed input = node.read(0U);
    Shape from = input.getShape();
    auto block = static_cast<int64_t>(op.getBlock());
    if (op.getChannelsFirst() && shape[1] != 1) {
      Placed apart = file.reshapeStatically(
          input, {from[0], shape[1], block * block, from[2], from[3]});
      if (!file.failure.empty())
        return apart;
      input = file.reshapeStatically(apart.transpose({0, 2, 1, 3, 4}), from);
    }
    return {file.create("DEPTH_TO_SPACE", file.arrange(input, kToChannelsLast),
                        permute(shape, kToChannelsLast),
                        file.getElementType(input),
                        file.makeInt("block_size", block)),
            Shape(ShapeRef(kToChannelsLast))};
  }

  Placed write(ArgMaxOp op) {
    if (op.getLast())
      return file.fail("LiteRT takes the first of equal elements");
    Placed input = node.read(0U);
    int64_t axis = input.locate(static_cast<int64_t>(op.getAxis()));
    Shape kept = permute(shape, input.order);
    Shape dropped = kept;
    dropped.erase(dropped.begin() + axis);
    Value indices = file.create(op.getSmallest() ? "ARG_MIN" : "ARG_MAX",
                                {file.arrange(input), createScalar(axis)},
                                dropped, file.builder.getI32Type(),
                                file.makeInt("output_type", kInt32Type));
    Placed result = file.reshape(Placed::of(indices), kept);
    return file.failure.empty() ? Placed{file.straighten(result), input.order}
                                : result;
  }

  Placed write(TopKOp op) {
    Placed input = node.read(0U);
    Shape order = getIdentity(shape.size());
    std::rotate(order.begin() + op.getAxis(), order.begin() + op.getAxis() + 1,
                order.end());
    auto type = RankedTensorType::get(permute(shape, order),
                                      file.getElementType(input));
    if (type.isDynamicDim(shape.size() - 1))
      return file.failForOpenShape();
    Value values = file.arrange(
        op.getSmallest() ? file.elementwise("NEG", input) : input, order);
    return {
        file.create("TOPK_V2", {values, createScalar(type.getShape().back())},
                    TypeRange{type, type.clone(file.builder.getI32Type())})[1],
        order};
  }

  Placed write(CumSumOp op) {
    Placed input = node.read(0U);
    return {file.create("CUMSUM",
                        {file.arrange(input),
                         createScalar(
                             input.locate(static_cast<int64_t>(op.getAxis())))},
                        permute(shape, input.order), node.element,
                        {file.makeInt("exclusive", op.getExclusive()),
                         file.makeInt("reverse", op.getReverse())}),
            input.order};
  }

  /// Whether `table` reads where LiteRT's op would with these options.
  static bool resizesAlike(const BlendTable &table, bool isNearest,
                           int64_t from, bool alignsCorners, bool centers) {
    auto to = static_cast<int64_t>(table.indices.size() / table.width);
    float step = alignsCorners && to > 1
                     ? static_cast<float>(from - 1) / static_cast<float>(to - 1)
                     : static_cast<float>(from) / static_cast<float>(to);
    return llvm::all_of(llvm::seq(to), [&](int64_t at) {
      float source = (static_cast<float>(at) + (centers ? 0.5F : 0)) * step;
      if (isNearest)
        return table.indices[at] ==
               std::min(from - 1,
                        static_cast<int64_t>(alignsCorners ? std::round(source)
                                                           : source));
      float mean = 0;
      for (size_t tap : llvm::seq(table.width))
        mean += table.weights[at * table.width + tap] *
                static_cast<float>(table.indices[at * table.width + tap]);
      return std::abs(mean - std::clamp(source - (centers ? 0.5F : 0), 0.0F,
                                        static_cast<float>(from - 1))) <
             1e-6F * static_cast<float>(from);
    });
  }

  static bool isRepetition(const BlendTable &table, int64_t extent) {
    int64_t count = std::ssize(table.indices) / extent;
    return count * extent == std::ssize(table.indices) &&
           llvm::all_of(llvm::enumerate(table.indices), [&](auto entry) {
             return entry.value() ==
                    static_cast<int64_t>(entry.index()) / count;
           });
  }

  /// Repeats each element `count` times along `axis`, since XNNPACK has no
  /// nearest resize.
  Placed repeat(const Placed &input, size_t axis, int64_t count) {
    Shape extents = permute(input.getShape(), input.order);
    int64_t at = input.locate(static_cast<int64_t>(axis));
    Placed rows = file.reshapeStatically(
        Placed::of(file.arrange(input)),
        {getNumElements(ShapeRef(extents).take_front(at + 1)),
         getNumElements(ShapeRef(extents).drop_front(at + 1))});
    if (!file.failure.empty())
      return input;
    extents[at] *= count;
    return {
        file.reshape(file.concat(SmallVector(count, rows), 1), extents).value,
        input.order};
  }

  Placed write(ResizeOp op) {
    ShapeRef from = op.getInput().getType().getShape();
    if (!isStatic(from.drop_front()) || !isStatic(shape.drop_front()) ||
        (isF32Tensor(op.getTarget()) && !isConstant(op.getTarget())))
      return file.failForOpenShape();
    auto tables = op.getTables(ShapeQuery());
    bool isNearest = op.getMode() == ResizeMode::Nearest;
    bool isOfImage = shape.size() == 4 &&
                     llvm::all_of(llvm::make_first_range(tables),
                                  [](size_t axis) { return axis >= 2; }) &&
                     op.getMode() != ResizeMode::Cubic && !op.getAntialias();
    if (isNearest && !file.isForMicro &&
        llvm::all_of(tables, [&](const auto &entry) {
          return isRepetition(entry.second, from[entry.first]);
        })) {
      Placed result = node.read(0U);
      for (const auto &[axis, table] : tables)
        result = repeat(result, axis, std::ssize(table.indices) / from[axis]);
      return result;
    }
    for (auto [alignsCorners, centers] :
         {std::pair(false, false), {false, true}, {true, false}}) {
      if (!isOfImage || !llvm::all_of(tables, [&](const auto &entry) {
            return resizesAlike(entry.second, isNearest, from[entry.first],
                                alignsCorners, centers);
          }))
        continue;
      Placed input = node.read(0U);
      return {file.create(
                  isNearest ? "RESIZE_NEAREST_NEIGHBOR" : "RESIZE_BILINEAR",
                  {file.arrange(input, kToChannelsLast),
                   file.createInts(shape.take_back(2))},
                  permute(shape, kToChannelsLast), file.getElementType(input),
                  {file.makeInt("align_corners", alignsCorners),
                   file.makeInt("half_pixel_centers", centers)}),
              Shape(ShapeRef(kToChannelsLast))};
    }
    node.useIntegersIf(isNearest);
    Placed input = node.read(0U);
    for (const auto &[axis, table] : tables)
      input = isNearest
                  ? file.pick(input, static_cast<int64_t>(axis), table.indices)
                  : blend(input, static_cast<int64_t>(axis), table);
    return input;
  }

  Placed blend(const Placed &input, int64_t axis, const BlendTable &table) {
    std::optional<Placed> sum;
    for (size_t tap : llvm::seq(table.width)) {
      Shape indices;
      std::vector<float> weights;
      for (size_t at = tap; at < table.indices.size(); at += table.width) {
        indices.push_back(table.indices[at]);
        weights.push_back(table.weights[at]);
      }
      Shape along(input.getRank() - axis, 1);
      along.front() = std::ssize(weights);
      Placed term = file.elementwise(
          "MUL", {file.pick(input, axis, indices),
                  Placed::of(Tensor::copyOf<float>(along, weights))});
      sum = sum ? file.elementwise("ADD", {*sum, term}) : term;
    }
    return sum.value_or(input);
  }

  NodeWriter &node;
  LiteRtBuilder &file;
  ShapeRef shape;
};

} // namespace

std::optional<Placed> litert::writeMove(NodeWriter &node) {
  return Mover(node).write();
}
