//===- LiteRtToNetMoves.cpp - LiteRT's ops that move elements -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "LiteRtReader.h"

#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::litert;
using namespace quantopt::net;

/// Returns an operand that holds extents or indices as i64, which `net` ops
/// expect.
static Value readIndices(size_t index, OpReader &op) {
  return op.net.straighten(
      op.net.cast(op.read(index), op.net.builder.getI64Type()));
}

/// Creates an op whose second operand is a vector that may be computed at run
/// time.
template <typename Op>
static Converted moveByVector(const Placed &input, Value vector, OpReader &op) {
  if (getTensorType(vector).getRank() != 1)
    return {};
  return {Placed::of(op.net.create<Op>({op.net.straighten(input), vector}))};
}

static Converted convertReshape(OpReader &op) {
  if (std::optional<Shape> shape = op.getInts(1))
    return op.reshape(op.read(0), *shape);
  Shape declared(getTensorType(op.op.getResult(0)).getShape());
  if (!op.getOperand(1) || llvm::count_if(declared, isDynamic) <= 1)
    return op.reshape(op.read(0), declared);
  return moveByVector<ReshapeOp>(op.read(0), readIndices(1, op), op);
}

static Placed insertAxis(const Placed &input, int64_t axis, NetBuilder &net) {
  Shape shape = input.getShape();
  shape.insert(shape.begin() + axis, 1);
  if (llvm::count_if(shape, isDynamic) <= 1)
    return net.reshape(input, shape);
  return Placed::of(net.create<UnsqueezeOp>(net.straighten(input),
                                            net.makeInts("axes", axis)));
}

static Converted convertSqueeze(OpReader &op) {
  Placed input = op.read(0);
  auto given = op.getOption<DenseI64ArrayAttr>("squeeze_dims");
  Shape axes;
  for (int64_t axis : given ? given.asArrayRef() : ShapeRef())
    axes.push_back(OpReader::toAxis(axis, input.getRank()).value_or(-1));
  for (auto [axis, extent] : llvm::enumerate(input.getShape()))
    if (extent == 1 && (!given || given.empty()))
      axes.push_back(static_cast<int64_t>(axis));
  return op.dropAxes(input, axes);
}

static Converted convertExpandDims(OpReader &op) {
  Placed input = op.read(0);
  std::optional<Shape> given = op.getInts(1);
  std::optional<int64_t> axis =
      given && given->size() == 1
          ? OpReader::toAxis(given->front(), input.getRank() + 1)
          : std::nullopt;
  return axis ? Converted{insertAxis(input, *axis, op.net)} : Converted();
}

static Converted convertTranspose(OpReader &op) {
  Placed input = op.read(0);
  std::optional<Shape> axes = op.getAxes(1);
  if (!axes || !std::ranges::is_permutation(*axes, input.order))
    return {};
  return {input.transpose(*axes)};
}

static Converted convertJoin(bool stacks, OpReader &op) {
  size_t rank = op.read(0).getRank();
  std::optional<int64_t> axis =
      OpReader::toAxis(op.getInt("axis"), rank + stacks);
  SmallVector<Placed> parts;
  for (size_t index : llvm::seq(op.getNumOperands())) {
    if (!axis || !op.getOperand(index) ||
        parts.emplace_back(op.read(index)).getRank() != rank)
      return {};
    if (stacks)
      parts.back() = insertAxis(parts.back(), *axis, op.net);
  }
  return op.activate(parts.size() == 1 ? parts.front()
                                       : op.net.concat(parts, *axis));
}

namespace {

/// The bounds of a `net.slice`.
struct Cut {
  Shape axes, starts, ends, steps;

  Cut &add(int64_t axis, int64_t start, int64_t end, int64_t step = 1) {
    if (start != 0 || end != INT64_MAX || step != 1) {
      axes.push_back(axis);
      starts.push_back(start);
      ends.push_back(end);
      steps.push_back(step);
    }
    return *this;
  }

  Placed apply(const Placed &input, OpReader &op) const {
    if (axes.empty())
      return input;
    Shape located = llvm::map_to_vector<6>(
        axes, [&](int64_t axis) { return input.locate(axis); });
    return op.keepOrder<SliceOp>(
        input, {op.net.createInts(starts), op.net.createInts(ends)},
        {op.net.makeInts("axes", located), op.net.makeInts("steps", steps)});
  }
};

} // namespace

static Converted convertSlice(OpReader &op) {
  Placed input = op.read(0);
  std::optional<Shape> starts = op.getInts(1);
  std::optional<Shape> sizes = op.getInts(2);
  if (!starts || !sizes || starts->size() != input.getRank() ||
      sizes->size() != input.getRank())
    return {};
  Cut cut;
  for (auto [axis, start, size] : llvm::enumerate(*starts, *sizes)) {
    int64_t end = 0;
    cut.add(static_cast<int64_t>(axis), start,
            size < 0 || llvm::AddOverflow(start, size, end) ? INT64_MAX : end);
  }
  return {cut.apply(input, op)};
}

static Converted convertStridedSlice(OpReader &op) {
  Placed input = op.read(0);
  std::optional<Shape> starts = op.getInts(1);
  std::optional<Shape> ends = op.getInts(2);
  std::optional<Shape> steps = op.getInts(3);
  if (!starts || !ends || !steps ||
      !llvm::all_equal({starts->size(), ends->size(), steps->size()}) ||
      starts->size() > 8 || llvm::is_contained(*steps, 0) ||
      op.getInt("offset") != 0)
    return {};
  auto has = [&](StringRef mask, size_t entry) {
    return (op.getInt(mask) >> entry & 1) != 0;
  };
  Cut cut;
  Shape dropped;
  int64_t axis = 0;
  for (auto [entry, start, end, step] :
       llvm::enumerate(*starts, *ends, *steps)) {
    if (has("ellipsis_mask", entry)) {
      axis = std::max(axis,
                      std::ssize(input.order) -
                          llvm::count_if(llvm::seq(entry + 1, starts->size()),
                                         [&](size_t later) {
                                           return !has("new_axis_mask", later);
                                         }));
      continue;
    }
    if (has("new_axis_mask", entry)) {
      input = insertAxis(input, axis++, op.net);
      continue;
    }
    if (axis >= std::ssize(input.order))
      return {};
    int64_t first = !has("begin_mask", entry) ? start : step > 0 ? 0 : -1;
    if (has("shrink_axis_mask", entry))
      cut.add(dropped.emplace_back(axis), first,
              first == -1 || first == INT64_MAX ? INT64_MAX : first + 1);
    else
      cut.add(axis, first,
              !has("end_mask", entry) ? end
              : step > 0              ? INT64_MAX
                                      : -INT64_MAX,
              step);
    ++axis;
  }
  Placed result = cut.apply(input, op);
  return dropped.empty() ? Converted{result} : op.dropAxes(result, dropped);
}

/// Without `sizes` the parts are equal, and one size may be -1.
static Converted split(const Placed &input, std::optional<int64_t> axis,
                       Shape sizes, OpReader &op) {
  int64_t extent = axis ? input.getShape()[*axis] : kDynamic;
  int64_t count = op.op.getNumResults();
  if (isDynamic(extent) || llvm::any_of(sizes, [&](int64_t size) {
        return size < -1 || size > extent;
      }))
    return {};
  if (sizes.empty())
    sizes.assign(count, extent / count);
  int64_t rest = extent - llvm::sum_of(sizes) - 1;
  Converted parts;
  int64_t start = 0;
  for (int64_t size : sizes) {
    int64_t end = start + (size == -1 ? rest : size);
    parts.push_back(
        Cut().add(*axis, std::exchange(start, end), end).apply(input, op));
  }
  return parts;
}

static Converted convertUnpack(OpReader &op) {
  Placed input = op.read(0);
  std::optional<int64_t> axis =
      OpReader::toAxis(op.getInt("axis"), input.getRank());
  Converted parts;
  for (const Placed &part : op.op.getNumResults() == 1 && axis
                                ? Converted{input}
                                : split(input, axis, {}, op))
    parts.append(op.dropAxes(part, *axis));
  return parts;
}

static Converted pad(const Placed &input, ShapeRef pairs, PadMode mode,
                     double value, OpReader &op) {
  Shape amounts;
  for (int64_t side : {0, 1})
    for (int64_t axis : input.order)
      amounts.push_back(pairs[2 * axis + side]);
  return {
      op.keepOrder<PadOp>(input, op.net.createInts(amounts),
                          {op.net.makeEnum("mode", mode),
                           {"value", op.net.builder.getF64FloatAttr(value)}})};
}

static Converted convertPad(OpReader &op) {
  Placed input = op.read(0);
  std::optional<Shape> pairs = op.getInts(1);
  Tensor fill =
      op.getOperand(2) ? op.read(2).constant : Tensor::copyOf<float>({}, 0.0F);
  if (!pairs || pairs->size() != 2 * input.getRank() || !fill ||
      fill.getNumElements() != 1)
    return {};
  if (op.op.getOpType() != "MIRROR_PAD")
    return pad(input, *pairs, PadMode::Constant,
               fill.toVector<double>().front(), op);
  if (op.getInt("mode") == 0)
    return pad(input, *pairs, PadMode::Reflect, 0, op);
  // A mirror that includes the edge repeats that first.
  return llvm::all_of(*pairs, [](int64_t amount) { return amount <= 1; })
             ? pad(input, *pairs, PadMode::Edge, 0, op)
             : Converted();
}

static Converted gather(const Placed &input, const Placed &indices,
                        std::optional<int64_t> axis, OpReader &op) {
  if (!axis)
    return {};
  return {Placed::of(op.net.create<GatherOp>(
      {op.net.straighten(input), op.net.straighten(indices)},
      op.net.makeInt("axis", *axis)))};
}

/// Splits the axes of `input` as `parts` says, reorders those, and merges them
/// into `shape`.
static Converted rearrange(const Placed &input, ShapeRef parts, ShapeRef order,
                           ShapeRef shape, OpReader &op) {
  Converted apart = op.reshape(input, Shape(parts));
  return apart.empty()
             ? apart
             : op.reshape(apart.front().transpose(order), Shape(shape));
}

static Converted convertBlocks(bool spreads, OpReader &op) {
  Placed input = op.read(0);
  Shape shape = input.getShape();
  int64_t size = op.getInt("block_size");
  if (shape.size() != 4 || size < 1 || size > 1 << 10 ||
      !isStatic(ShapeRef(shape).drop_front()))
    return {};
  if (spreads) {
    Value image = op.net.straighten(input.transpose(kToChannelsFirst));
    return {Placed::of(op.net.create<DepthToSpaceOp>(
                           image, op.net.makeInt("block", size)))
                .transpose(kToChannelsLast)};
  }
  auto [batch, height, width, depth] =
      std::array{shape[0], shape[1] / size, shape[2] / size, shape[3]};
  return rearrange(input, {batch, height, size, width, size, depth},
                   {0, 1, 3, 2, 4, 5},
                   {batch, height, width, size * size * depth}, op);
}

/// Converts SPACE_TO_BATCH_ND or BATCH_TO_SPACE_ND. Converters spell a dilated
/// convolution as a plain convolution between these two ops.
static Converted convertBatchBlocks(bool isToBatch, OpReader &op) {
  Placed input = op.read(0);
  std::optional<Shape> blocks = op.getInts(1);
  std::optional<Shape> pairs = op.getInts(2);
  size_t count = blocks ? blocks->size() : 0;
  auto isSmall = [](int64_t value) { return value >= 0 && value < 1 << 15; };
  if (!blocks || !pairs || count > 2 || input.getRank() != count + 2 ||
      pairs->size() != 2 * count || llvm::is_contained(*blocks, 0) ||
      !llvm::all_of(llvm::concat<int64_t>(*blocks, *pairs), isSmall) ||
      !isStatic(ShapeRef(input.getShape()).drop_front()))
    return {};
  pairs->insert(pairs->begin(), 2, 0);
  pairs->append(2, 0);
  if (isToBatch)
    input = pad(input, *pairs, PadMode::Constant, 0, op).front();
  Shape shape = input.getShape();
  // In space the parts are [batch, (extent, block)..., depth], and in the batch
  // [block..., batch, extent..., depth].
  Shape parts{kDynamic}, merged{kDynamic}, toBatch(2 * count + 2);
  for (auto [index, block] : llvm::enumerate(*blocks)) {
    int64_t extent = shape[index + 1];
    parts.append({isToBatch ? extent / block : extent, block});
    merged.push_back(isToBatch ? extent / block : extent * block);
    toBatch[index] = 2 * static_cast<int64_t>(index) + 2;
    toBatch[count + 1 + index] = toBatch[index] - 1;
  }
  toBatch.back() = std::ssize(parts);
  parts.push_back(merged.emplace_back(shape.back()));
  if (isToBatch)
    return rearrange(input, parts, toBatch, merged, op);
  Shape toSpace =
      llvm::map_to_vector<6>(getIdentity(parts.size()), [&](int64_t axis) {
        return Placed{nullptr, toBatch}.locate(axis);
      });
  Converted whole =
      rearrange(input, permute(parts, toBatch), toSpace, merged, op);
  for (int64_t &amount : *pairs)
    amount = -amount;
  return whole.empty() ? whole
                       : pad(whole.front(), *pairs, PadMode::Constant, 0, op);
}

static Converted convertShape(OpReader &op) {
  Placed input = op.read(0);
  if (Shape shape = input.getShape(); isStatic(shape))
    return {Placed::of(Tensor::vectorOf<int64_t>(shape))};
  return {Placed::of(op.net.create(ShapeOp::getOperationName(),
                                   op.net.straighten(input), {},
                                   op.net.builder.getI64Type()))};
}

static Converted convertTopK(OpReader &op) {
  Value input = op.net.straighten(op.read(0));
  std::optional<Shape> count = op.getInts(1);
  if (!count || count->size() != 1 || getTensorType(input).getRank() == 0)
    return {};
  NamedAttribute axis =
      op.net.makeInt("axis", getTensorType(input).getRank() - 1);
  Value indices = op.net.create(TopKOp::getOperationName(),
                                {input, op.net.createInts(*count)}, axis,
                                op.net.builder.getI64Type());
  return {Placed::of(op.net.create<GatherElementsOp>({input, indices}, axis)),
          Placed::of(indices)};
}

static Converted convertReverse(OpReader &op) {
  std::optional<Shape> axes = op.getAxes(1);
  Cut cut;
  for (int64_t axis : axes.value_or(Shape()))
    cut.add(axis, -1, -INT64_MAX, -1);
  return axes ? Converted{cut.apply(op.read(0), op)} : Converted();
}

void litert::addMoves(OpConversions &conversions) {
  conversions["RESHAPE"] = {1, convertReshape};
  conversions["SQUEEZE"] = {1, convertSqueeze};
  conversions["EXPAND_DIMS"] = {2, convertExpandDims};
  conversions["TRANSPOSE"] = {2, convertTranspose};
  conversions["CONCATENATION"] = {1, std::bind_front(convertJoin, false)};
  conversions["PACK"] = {1, std::bind_front(convertJoin, true)};
  conversions["UNPACK"] = {1, convertUnpack};
  conversions["SLICE"] = {3, convertSlice};
  conversions["STRIDED_SLICE"] = {4, convertStridedSlice};
  conversions["REVERSE_V2"] = {2, convertReverse};
  conversions["SHAPE"] = {1, convertShape};
  conversions["TOPK_V2"] = {2, convertTopK};
  conversions["DEPTH_TO_SPACE"] = {1, std::bind_front(convertBlocks, true)};
  conversions["SPACE_TO_DEPTH"] = {1, std::bind_front(convertBlocks, false)};
  conversions["SPACE_TO_BATCH_ND"] = {
      3, std::bind_front(convertBatchBlocks, true)};
  conversions["BATCH_TO_SPACE_ND"] = {
      3, std::bind_front(convertBatchBlocks, false)};
  for (StringRef name : {"PAD", "PADV2", "MIRROR_PAD"})
    conversions[name] = {2, convertPad};
  conversions["SPLIT"] = {2, [](OpReader &op) {
                            return split(op.read(1), op.getAxis(0, 1), {}, op);
                          }};
  conversions["SPLIT_V"] = {3, [](OpReader &op) {
                              std::optional<Shape> sizes = op.getInts(1);
                              return sizes ? split(op.read(0), op.getAxis(2, 0),
                                                   *sizes, op)
                                           : Converted();
                            }};
  conversions["GATHER"] = {
      2, [](OpReader &op) {
        Placed input = op.read(0);
        return op.getInt("batch_dims") != 0
                   ? Converted()
                   : gather(
                         input, op.read(1),
                         OpReader::toAxis(op.getInt("axis"), input.getRank()),
                         op);
      }};
  conversions["EMBEDDING_LOOKUP"] = {
      2, [](OpReader &op) {
        Placed table = op.read(1);
        return gather(table, op.read(0), OpReader::toAxis(0, table.getRank()),
                      op);
      }};
  conversions["GATHER_ND"] = {
      2, [](OpReader &op) -> Converted {
        return {Placed::of(op.net.create<GatherNDOp>(
            {op.net.straighten(op.read(0)), readIndices(1, op)}))};
      }};
  conversions["RANGE"] = {
      3, [](OpReader &op) -> Converted {
        return {Placed::of(op.net.create<RangeOp>(
            {op.net.straighten(op.read(0)), op.net.straighten(op.read(1)),
             op.net.straighten(op.read(2))}))};
      }};
  conversions["TILE"] = {2, [](OpReader &op) {
                           return moveByVector<TileOp>(op.read(0),
                                                       readIndices(1, op), op);
                         }};
  conversions["BROADCAST_TO"] = {2, [](OpReader &op) {
                                   return moveByVector<ExpandOp>(
                                       op.read(0), readIndices(1, op), op);
                                 }};
  conversions["FILL"] = {2, [](OpReader &op) {
                           return moveByVector<ExpandOp>(
                               op.read(1), readIndices(0, op), op);
                         }};
  conversions["ZEROS_LIKE"] = {
      1, [](OpReader &op) {
        return moveByVector<ExpandOp>(
            op.net.scalarLike(0, op.read(0)),
            op.net.straighten(convertShape(op).front()), op);
      }};
}
