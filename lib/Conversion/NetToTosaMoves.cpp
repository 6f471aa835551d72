//===- NetToTosaMoves.cpp - Ops that move or pick elements ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NetToTosa.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

namespace {
/// Each `convert` returns nothing if TOSA has no form for the op, as when a
/// parameter is not a constant.
struct MoveConverter {
  TosaBuilder &tosa;
  Placed input;
  ShapeRef shape;

  std::optional<Placed> convert(TransposeOp op) {
    return input.transpose(op.getPermutation());
  }

  std::optional<Placed> convert(ConcatOp op) {
    SmallVector<Placed> parts;
    for (Value part : op.getInputs())
      if (getTensorType(part).getNumElements() != 0)
        parts.push_back(tosa.lookUp(part));
    return tosa.concat(parts, op.getAxisAttr().getInt());
  }

  std::optional<Placed> convert(DepthToSpaceOp op) {
    Shape from = input.getShape();
    int64_t block = op.getBlockAttr().getInt();
    Placed blocks =
        op.getChannelsFirst()
            ? tosa.reshape(input,
                           {from[0], shape[1], block, block, from[2], from[3]})
                  .transpose({0, 1, 4, 2, 5, 3})
            : tosa.reshape(input,
                           {from[0], block, block, shape[1], from[2], from[3]})
                  .transpose({0, 3, 4, 1, 5, 2});
    return tosa.reshape(blocks, shape);
  }

  std::optional<Placed> convert(SliceOp op) {
    if (!isConstant(op.getStarts()) || !isConstant(op.getEnds()))
      return std::nullopt;
    for (auto [axis, range] :
         llvm::enumerate(cantFail(op.getRanges(ShapeQuery())))) {
      Shape indices;
      for (int64_t i : llvm::seq(range.count))
        indices.push_back(range.start + i * range.step);
      input = tosa.gather(input, static_cast<int64_t>(axis), indices);
    }
    return input;
  }

  std::optional<Placed> convert(GatherOp op) {
    int64_t axis = op.getAxisAttr().getInt();
    int64_t extent = input.getShape()[axis];
    if (Tensor given = getConstant(op.getIndices())) {
      std::vector<int64_t> indices = given.toVector<int64_t>();
      for (int64_t &index : indices) {
        if (index < -extent || index >= extent)
          return std::nullopt;
        index += index < 0 ? extent : 0;
      }
      return tosa.reshape(tosa.gather(input, axis, indices), shape);
    }
    Placed indices =
        tosa.cast(tosa.lookUp(op.getIndices()), tosa.builder.getI32Type());
    indices = tosa.reshape(indices, getNumElements(indices.getShape()));
    Placed isNegative =
        tosa.elementwise("tosa.greater", {tosa.scalarLike(0, indices), indices},
                         tosa.builder.getI1Type());
    Placed wrapped = tosa.elementwise(
        "tosa.add",
        {indices, tosa.scalarLike(static_cast<double>(extent), indices)});
    indices = tosa.elementwise("tosa.select", {isNegative, wrapped, indices});
    return tosa.reshape(tosa.gather(input, axis, indices), shape);
  }

  std::optional<Placed> convert(PadOp op) {
    Shape pads = cantFail(ShapeQuery().getIntegers(op.getPads()));
    if (!isStatic(pads))
      return std::nullopt;
    Shape from = input.getShape();
    size_t rank = from.size();
    for (size_t axis : llvm::seq(rank)) {
      Shape sources = op.getSources(axis, from, pads);
      llvm::erase(sources, kFillIndex);
      if (sources.empty())
        return std::nullopt;
      input = tosa.gather(input, static_cast<int64_t>(axis), sources);
    }

    double fill = op.getValue().convertToDouble();
    if (isQuantized(op.getType()))
      fill = static_cast<double>(
          getQuantParams(op.getType()).quantize(static_cast<float>(fill)));
    fill -= static_cast<double>(TosaBuilder::getOffset(op.getType()));
    for (int64_t axis : getIdentity(rank))
      if (input.getShape()[axis] != shape[axis])
        input = tosa.pad(input, axis, std::max<int64_t>(pads[axis], 0),
                         std::max<int64_t>(pads[axis + rank], 0), fill);
    return input;
  }

  /// Repeats each pixel a whole number of times, with `tosa.resize`.
  Placed repeatPixels(int64_t down, int64_t across) {
    Shape order = getChannelsLast(4);
    Value value = tosa.arrange(input, order);
    return {tosa.create("tosa.resize",
                        {value, tosa.createShape({2 * down, 2, 2 * across, 2}),
                         tosa.createShape({1 - down, 1 - across}),
                         tosa.createShape({down - 1, across - 1})},
                        permute(shape, order), getElementTypeOrSelf(value),
                        tosa.makeNearestMode()),
            order};
  }

  std::optional<Placed> convert(ResizeOp op) {
    if (op.getMode() != ResizeMode::Nearest ||
        (isF32Tensor(op.getTarget()) && !isConstant(op.getTarget())))
      return std::nullopt;
    Shape from = input.getShape();
    auto tables = op.getTables(ShapeQuery());
    auto repeats = [&](const std::pair<size_t, BlendTable> &entry) {
      const auto &[axis, table] = entry;
      int64_t times = shape[axis] / from[axis];
      ArrayRef<int64_t> factors = tosa.target.getTosaOp("tosa.resize").factors;
      return axis >= 2 &&
             (factors.empty() || llvm::is_contained(factors, times)) &&
             shape[axis] % from[axis] == 0 && times <= 256 &&
             llvm::all_of(llvm::enumerate(table.indices), [&](auto at) {
               return at.value() == static_cast<int64_t>(at.index()) / times;
             });
    };
    if (from.size() == 4 && !tables.empty() && llvm::all_of(tables, repeats))
      return repeatPixels(shape[2] / from[2], shape[3] / from[3]);
    for (const auto &[axis, table] : tables)
      input = tosa.gather(input, static_cast<int64_t>(axis), table.indices);
    return input;
  }

  /// Takes the maximum over any window, one axis and one tap at a time.
  Placed poolByTaps(const Window &window, Type type) {
    input =
        tosa.cast(input, type.isInteger() ? tosa.builder.getI32Type() : type);
    for (auto [index, axis] : llvm::enumerate(window)) {
      SmallVector<Shape> taps(axis.kernel);
      WindowTaps along({axis});
      for (int64_t output : llvm::seq(axis.output)) {
        // A tap in the padding repeats a real tap, which changes no maximum.
        Shape sources;
        along.forEachTap(output, [&](int64_t, int64_t source) {
          sources.push_back(source);
        });
        sources.resize(axis.kernel,
                       sources.empty() ? 0 : int64_t(sources.back()));
        for (auto [tap, source] : llvm::zip_equal(taps, sources))
          tap.push_back(source);
      }
      Placed largest =
          tosa.gather(input, static_cast<int64_t>(index) + 2, taps.front());
      for (const Shape &tap : llvm::drop_begin(taps))
        largest = tosa.elementwise(
            "tosa.maximum",
            {largest,
             tosa.gather(input, static_cast<int64_t>(index) + 2, tap)});
      input = largest;
    }
    return tosa.narrow(input, type);
  }

  std::optional<Placed> convert(MaxPoolOp op) {
    Window window = cantFail(op.getWindow(ShapeQuery()));
    Type type = TosaBuilder::getElementType(op.getType());
    if (window.size() == 3 || llvm::any_of(window, [](const WindowAxis &axis) {
          return axis.dilation != 1 ||
                 std::max(axis.padBefore, axis.padAfter) >= axis.kernel;
        }))
      return poolByTaps(window, type);
    if (window.size() == 1)
      window.insert(window.begin(), WindowAxis());
    Shape order = getChannelsLast(4);
    Value value =
        tosa.arrange(fitWindow(tosa.liftTo2D(input), window, tosa), order);
    Value pooled = tosa.create(
        "tosa.max_pool2d", value,
        {shape[0], window[0].output, window[1].output, shape[1]}, type,
        {tosa.makeInts("kernel", listFields(window, &WindowAxis::kernel)),
         tosa.makeInts("stride", listFields(window, &WindowAxis::stride)),
         tosa.makeInts("pad", listFields(window, &WindowAxis::padBefore,
                                         &WindowAxis::padAfter))});
    return tosa.reshape({pooled, order}, shape);
  }
};
} // namespace

std::optional<Placed> quantopt::convertMove(Operation *op, TosaBuilder &tosa) {
  MoveConverter converter{tosa, tosa.lookUp(op->getOperand(0)),
                          getTensorType(op->getResult(0)).getShape()};
  return llvm::TypeSwitch<Operation *, std::optional<Placed>>(op)
      .Case<FlattenOp, ReshapeOp, SqueezeOp, UnsqueezeOp>(
          [&](auto) { return tosa.reshape(converter.input, converter.shape); })
      .Case<ExpandOp, TileOp>([&](auto) {
        return tosa.broadcast(converter.input, converter.shape);
      })
      .Case<ConcatOp, DepthToSpaceOp, GatherOp, MaxPoolOp, PadOp, ResizeOp,
            SliceOp, TransposeOp>(
          [&](auto typed) { return converter.convert(typed); })
      .Default(std::nullopt);
}
