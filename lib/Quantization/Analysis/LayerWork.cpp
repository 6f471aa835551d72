//===- LayerWork.cpp - The kernels of layers, and what float costs --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/KernelWork.h"
#include "Analysis/Roles.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using Kind = WorkKind;
using Order = MemoryOrder;

/// The matrix kernels make this many results at a time.
static constexpr int64_t kLanes = 16;

static double roundUp(int64_t count, int64_t block) {
  return static_cast<double>(llvm::alignTo(count, block));
}

static bool isDepthwise(const FilterLayout &filters) {
  return filters.groups > 1 && filters.inputs == 1 && filters.outputs == 1;
}

bool quantopt::fitsBlocks(Operation *conv, int64_t block) {
  auto layer = cast<ConvOp>(conv);
  FilterLayout filters = *layer.getFilterLayout();
  if (!block || layer.getType().getRank() != 4)
    return false;
  if (isDepthwise(filters))
    return filters.groups % 4 == 0;
  if (filters.groups == 1)
    return filters.inputs < block || filters.inputs % 4 == 0;
  return filters.inputs % block == 0 && filters.outputs % block == 0;
}

/// Returns how many windows along `axis` have their tap `tap` inside the input.
static int64_t countInside(const WindowAxis &axis, int64_t tap) {
  int64_t offset = tap * axis.dilation - axis.padBefore;
  int64_t first = llvm::divideCeilSigned(-offset, axis.stride);
  int64_t end = llvm::divideCeilSigned(axis.input - offset, axis.stride);
  return std::max<int64_t>(
      std::min(end, axis.output) - std::max<int64_t>(first, 0), 0);
}

/// Returns the share of the taps of all windows that are not padding.
static double getInsideShare(const Window &window) {
  double share = 1;
  for (const WindowAxis &axis : window) {
    int64_t inside = 0;
    for (int64_t tap : llvm::seq(axis.kernel))
      inside += countInside(axis, tap);
    share *=
        static_cast<double>(inside) /
        static_cast<double>(std::max<int64_t>(axis.kernel * axis.output, 1));
  }
  return share;
}

/// Returns the share of the windows along `axis` that reach the padding.
static double getEdgeShare(const WindowAxis &axis) {
  int64_t edge = 2 * axis.output - countInside(axis, 0) -
                 countInside(axis, axis.kernel - 1);
  return static_cast<double>(std::min(edge, axis.output)) /
         static_cast<double>(std::max<int64_t>(axis.output, 1));
}

namespace {

/// Counts each of the kernels that a convolution may get.
class ConvCounter {
public:
  ConvCounter(ConvOp conv, const SeenShapes &seen, Work &work)
      : conv(conv), work(work), filters(*conv.getFilterLayout()),
        input(getSeenShape(conv.getInput(), seen)),
        shape(getSeenShape(conv, seen)),
        pixels(static_cast<double>(
            shape.front() * getNumElements(ShapeRef(shape).drop_front(2)))),
        groups(static_cast<double>(filters.groups)),
        taps(pixels * static_cast<double>(filters.taps)),
        inputs(static_cast<double>(filters.inputs)),
        results(countElements(conv, seen)),
        width(conv.getWeights().getType().getShape().back()),
        hasPatches(filters.taps > 1 || conv.getStrides()) {}

  void countIntegers() {
    if (isDepthwise(filters))
      countIntegerDepthwise();
    else if (filters.groups == 1 && filters.inputs % 4 == 0 &&
             filters.outputs % 8 == 0 && filters.outputs >= kLanes)
      countIntegersInPlace();
    else
      countIntegerPatches();
  }

  void countBlocks(int64_t block) {
    auto size = static_cast<double>(block);
    // The kernel skips the padding. It makes several pixels at a time, except
    // at the ends of a row.
    Window window = getWindow();
    double inside = taps * getInsideShare(window);
    if (isDepthwise(filters)) {
      double channels = roundUp(filters.groups, block);
      work.add(Kind::FloatDepthwise, inside * channels);
      work.add(Kind::FloatResult, pixels * channels);
      work.add(Kind::Row, 4 * getRows() * channels / size);
      return;
    }
    bool readsPlain = filters.inputs < block;
    double reads = inside * groups *
                   (readsPlain ? inputs : roundUp(filters.inputs, block));
    double outputs = roundUp(filters.outputs, block);
    work.add(filters.taps == 1 ? Kind::FloatPointwise : Kind::FloatConv,
             reads * outputs);
    // The kernel reads each input once for up to four blocks of outputs.
    double loads = reads * roundUp(filters.outputs, 4 * block) / (4 * size);
    work.add(Kind::FloatLoad, loads);
    work.add(Kind::FloatEdge, loads * getEdgeShare(window.back()));
    // With fewer inputs than a block, the kernel updates its results once for
    // each input.
    work.add(Kind::FloatResult,
             readsPlain ? pixels * groups * outputs * inputs : 0);
  }

  /// The kernel copies the patches into a matrix, which it then packs.
  void countFloatPatches() {
    double elements = taps * groups * inputs;
    int64_t area = getNumElements(ShapeRef(shape).drop_front(2));
    work.add(Kind::FloatMatmul,
             roundUp(area, kLanes) *
                 static_cast<double>(shape.front() * filters.taps *
                                     filters.outputs) *
                 groups * inputs);
    work.add(Kind::FloatPack, elements);
    work.add(Kind::FloatResult, results);
    work.add(Kind::Group, groups * static_cast<double>(shape.front()));
    if (!hasPatches)
      return;
    // With a stride, the kernel copies the elements one by one.
    work.add(Kind::FloatPatch, elements * (conv.getStrides() ? 3 : 1));
    work.add(Kind::Scalar, pixels == 0 ? 0 : 4 * elements * getRows() / pixels);
  }

private:
  /// The op's own method would refuse the extents of 1 that stand in for
  /// unseen dynamic extents.
  Window getWindow() {
    ShapeRef kernel = conv.getWeights().getType().getShape().drop_front(2);
    Window window;
    for (size_t index : llvm::seq(kernel.size())) {
      auto get = [&](std::optional<ShapeRef> values, int64_t otherwise) {
        return values ? (*values)[index] : otherwise;
      };
      WindowAxis &axis = window.emplace_back(
          WindowAxis{.input = input[index + 2],
                     .output = shape[index + 2],
                     .kernel = kernel[index],
                     .stride = get(conv.getStrides(), 1),
                     .dilation = get(conv.getDilations(), 1)});
      axis.padBefore =
          get(conv.getPads(), std::max<int64_t>(axis.getOverhang(), 0) / 2);
    }
    return window;
  }

  double getRows() const {
    return pixels / static_cast<double>(std::max<int64_t>(shape.back(), 1));
  }

  void countIntegerDepthwise() {
    if (filters.groups % kLanes == 0) {
      work.add(Kind::IntegerDepthwise, taps * groups);
      work.add(Kind::IntegerTap, taps);
      work.add(Kind::DirectResult, results);
      return;
    }
    work.add(Kind::OddDepthwise, taps * roundUp(filters.groups, kLanes));
    work.add(Kind::Scalar, taps * static_cast<double>(filters.groups % 8));
    work.add(Kind::IntegerResult, results);
  }

  /// The kernel reads its input through a pointer for each tap.
  void countIntegersInPlace() {
    work.add(Kind::IntegerConv,
             taps * inputs * roundUp(filters.outputs, kLanes));
    work.add(Kind::IntegerTap, taps);
    work.add(Kind::DirectResult, results);
  }

  /// The kernel copies the patches of each group, multiplies them, and rescales
  /// the sums in a pass of its own.
  void countIntegerPatches() {
    work.add(Kind::IntegerConv, pixels * groups *
                                    roundUp(filters.inputs * filters.taps, 4) *
                                    roundUp(filters.outputs, kLanes));
    work.add(Kind::IntegerResult, results);
    work.add(Kind::Row, pixels * groups);
    work.add(Kind::Scalar,
             2 * pixels *
                 static_cast<double>(filters.groups * filters.outputs % 4));
    if (!hasPatches)
      return;
    work.add(Kind::IntegerPatch, taps * groups * inputs);
    // The patches of a group are written, and then read again.
    work.addFarBytes(taps * inputs, /*passes=*/2 * groups);
    // The taps in one row of a window are neighbours, unless there are gaps.
    // A single tap is copied in half the time of a row.
    bool hasGaps = filters.groups > 1 || conv.getDilations();
    work.add(Kind::IntegerRun,
             taps * groups / static_cast<double>(hasGaps ? 2 : width));
  }

  ConvOp conv;
  Work &work;
  FilterLayout filters;
  Shape input, shape;
  /// These count the pixels of the result, the groups, the positions in all
  /// windows, the input channels of a group, and the elements of the result.
  double pixels, groups, taps, inputs, results;
  int64_t width;
  bool hasPatches;
};

} // namespace

static void countRecurrent(RecurrentOp cell, bool onIntegers,
                           const SeenShapes &seen, Work &work) {
  Shape input = getSeenShape(cell.getInput(), seen);
  auto steps = static_cast<double>(input[0] * cell.getNumDirections());
  double width = onIntegers ? 1 : 4;
  double recurrence = countElements(cell.getRecurrence(), seen) * width;
  work.add(onIntegers ? Kind::IntegerMatmul : Kind::FloatMatmul,
           countMultiplyAdds(cell, seen));
  work.add(Kind::WeightByte,
           countElements(cell.getWeights(), seen) * width + recurrence);
  work.add(Kind::StepByte,
           recurrence * std::max(static_cast<double>(input[0]) - 1, 0.0));
  work.add(Kind::Group, steps * (onIntegers ? 4 : 1));
  work.add(Kind::Gate,
           steps * static_cast<double>(
                       input[1] * getSeenShape(cell.getRecurrence(), seen)[1]));
}

/// The kernel multiplies in float, and then adds each product to its place.
static void countScattering(WeightedOpInterface layer, const SeenShapes &seen,
                            Work &work) {
  FilterLayout filters = *layer.getFilterLayout();
  double products = countMultiplyAdds(layer, seen);
  double sums = products / static_cast<double>(filters.inputs);
  work.add(Kind::FloatMatmul, products);
  work.add(Kind::FloatPack, countElements(layer.getInput(), seen) +
                                countElements(layer.getWeights(), seen));
  work.add(Kind::FloatPatch, 2 * sums);
  work.add(Kind::Scalar,
           getTensorType(layer.getInput()).getRank() == 4 ? 0 : sums / 2);
  work.add(Kind::Group, static_cast<double>(filters.groups));
}

/// Returns the multiply-adds of `matmul`, with its columns padded to `kLanes`.
static double countPaddedProducts(Operation *matmul, const SeenShapes &seen) {
  Shape shape = getSeenShape(matmul->getResult(0), seen);
  int64_t columns = shape.empty() ? 1 : std::max<int64_t>(shape.back(), 1);
  return countMultiplyAdds(matmul, seen) * roundUp(columns, kLanes) /
         static_cast<double>(columns);
}

static void countMatMul(WeightedOpInterface layer, bool onIntegers,
                        bool hasFixedWeights, const SeenShapes &seen,
                        Work &work) {
  Value weights = layer.getWeights();
  bool isUnsigned = !isFixed(weights) && isQuantized(weights.getType());
  work.add(!onIntegers  ? Kind::FloatMatmul
           : isUnsigned ? Kind::UnsignedMatmul
                        : Kind::IntegerMatmul,
           countPaddedProducts(layer, seen));
  work.add(Kind::IntegerResult,
           onIntegers ? countElements(layer->getResult(0), seen) : 0);
  work.add(Kind::FloatPack, hasFixedWeights || (onIntegers && isFixed(weights))
                                ? 0
                                : countElements(weights, seen));
  if (Shape shape = getSeenShape(weights, seen); shape.size() > 2)
    work.add(Kind::Group,
             static_cast<double>(getNumElements(ShapeRef(shape).drop_back(2))));
}

void quantopt::countLayer(Operation *op, bool onIntegers, bool hasFixedWeights,
                          const SeenShapes &seen, Work &work, int64_t block) {
  if (auto cell = dyn_cast<RecurrentOp>(op))
    return countRecurrent(cell, onIntegers, seen, work);
  auto layer = cast<WeightedOpInterface>(op);
  if (isFixed(layer.getWeights()))
    work.add(Kind::WeightByte,
             countElements(layer.getWeights(), seen) *
                 (onIntegers && !layer.scattersProducts() ? 1 : 4));
  if (layer.scattersProducts())
    return countScattering(layer, seen, work);
  if (!layer.slidesWindow())
    return countMatMul(layer, onIntegers, hasFixedWeights, seen, work);
  ConvCounter counter(cast<ConvOp>(op), seen, work);
  if (onIntegers)
    counter.countIntegers();
  else if (hasFixedWeights && fitsBlocks(op, block))
    counter.countBlocks(block);
  else
    counter.countFloatPatches();
}

void quantopt::countBlockMatMul(Operation *op, int64_t bits, int64_t blockSize,
                                const SeenShapes &seen, Work &work) {
  double products = countMultiplyAdds(op, seen);
  work.add(Kind::WeightByte,
           countElements(op->getOperand(1), seen) *
               (static_cast<double>(bits) / 8 +
                sizeof(float) / static_cast<double>(blockSize)));
  work.add(Kind::BlockMatmul, products);
  work.add(Kind::BlockScale, products / static_cast<double>(blockSize));
  for (Kind kind : {Kind::Reduce, Kind::Quantize})
    work.add(kind, 2 * countElements(op->getOperand(0), seen));
  // Each result is the sum of the lanes of one register.
  work.add(Kind::Scalar, 2 * countElements(op->getResult(0), seen));
}

Work quantopt::countDynamicLayer(Operation *layer, int64_t blockSize,
                                 const SeenShapes &seen) {
  Work work;
  work.add(Kind::Node, 2);
  if (blockSize && isa<MatMulOp>(layer)) {
    countBlockMatMul(layer, /*bits=*/8, blockSize, seen, work);
    return work;
  }
  for (Kind kind : {Kind::Reduce, Kind::Quantize})
    work.add(kind, countElements(layer->getOperand(0), seen));
  countLayer(layer, /*onIntegers=*/true, /*hasFixedWeights=*/true, seen, work);
  return work;
}

Work quantopt::countDecoding(Value weights, const SeenShapes &seen) {
  double elements = countElements(weights, seen);
  Work work;
  work.add(Kind::Node, 1);
  work.add(Kind::Dequantize, elements);
  // The kernel starts again wherever the scale changes.
  for (Operation *user : weights.getUsers())
    if (auto layer = dyn_cast<WeightedOpInterface>(user))
      if (std::optional<FilterLayout> filters = layer.getFilterLayout();
          filters && filters->isInputMajor) {
        work.add(filters->taps > 1 ? Kind::Row : Kind::Scalar,
                 elements / static_cast<double>(filters->taps));
        break;
      }
  return work;
}

Work quantopt::countCast(Value value, const SeenShapes &seen) {
  Work work;
  work.add(Kind::Node, 1);
  for (Kind kind : {Kind::Quantize, Kind::Dequantize})
    work.add(kind, countElements(value, seen) / 2);
  return work;
}

Work quantopt::countCrossing(Value value, const SeenShapes &seen) {
  double elements = countElements(value, seen);
  Work work = countCast(value, seen);
  work.add(Kind::Node, 2);
  for (Kind kind : {Kind::Transpose, Kind::Reorder})
    work.add(kind, elements);
  return work;
}
