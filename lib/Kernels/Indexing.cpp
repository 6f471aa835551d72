//===- Indexing.cpp - Comparing and indexing ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/Indexing.h"

#include "quantopt/Support/StridedLoop.h"
#include "llvm/ADT/Sequence.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include <cmath>
#include <numeric>

using namespace quantopt;

/// Calls `visit` for each element of `tensors[0]`, with its offset and those of
/// the elements that the other tensors broadcast to it.
template <size_t Count, typename Visit>
static void forEachBroadcast(std::array<const Tensor *, Count> tensors,
                             Visit visit) {
  SmallVector<Shape, Count> strides;
  for (const Tensor *tensor : tensors)
    strides.push_back(
        tensor->getDesc().getBroadcastStrides(tensors[0]->getRank()));
  StridedLoop loop(tensors[0]->getShape(), strides);
  std::array<int64_t, Count> steps;
  for (size_t k = 0; k < Count; ++k)
    steps[k] = loop.getRowStride(k);
  // The last operand is often a scalar, and constant steps let a loop
  // vectorise.
  bool isDense = llvm::count(llvm::drop_end(steps), 1) == Count - 1;
  auto visitRow = [visit, length = loop.getRowLength()](ShapeRef offsets,
                                                        auto getStep) {
    std::array<int64_t, Count> first;
    llvm::copy(offsets, first.begin());
    auto own = visit;
    for (int64_t i = 0, end = length; i < end; ++i) {
      std::array<int64_t, Count> at;
      for (size_t k = 0; k < Count; ++k)
        at[k] = first[k] + i * getStep(k);
      own(at);
    }
  };
  loop.forEachRow([&](ShapeRef offsets) {
    if (isDense && steps.back() == 1)
      visitRow(offsets, [](size_t) { return 1; });
    else if (isDense && steps.back() == 0)
      visitRow(offsets, [](size_t k) { return k + 1 == Count ? 0 : 1; });
    else
      visitRow(offsets, [steps](size_t k) { return steps[k]; });
  });
}

void quantopt::applyCompare(Comparison kind, const Tensor &lhs,
                            const Tensor &rhs, const Tensor &result) {
  bool inverts = kind == Comparison::NotEqual;
  bool takesLess = kind == Comparison::Less || kind == Comparison::LessOrEqual;
  bool takesEqual = kind != Comparison::Less;
  dispatch(lhs.getElementType(), [&]<typename T>(T) {
    forEachBroadcast<3>(
        {&result, &lhs, &rhs},
        [=, out = result.getData<uint8_t>(), x = lhs.getData<T>(),
         y = rhs.getData<T>()](const auto &at) {
          bool isLess = x[at[1]] < y[at[2]];
          bool isEqual = x[at[1]] == y[at[2]];
          out[at[0]] =
              ((isLess & takesLess) | (isEqual & takesEqual)) ^ inverts;
        });
  });
}

void quantopt::applySelect(const Tensor &condition, const Tensor &chosen,
                           const Tensor &otherwise, const Tensor &result) {
  // A scalar operand goes last.
  bool swaps = chosen.getNumElements() < otherwise.getNumElements();
  const Tensor &first = swaps ? otherwise : chosen;
  const Tensor &second = swaps ? chosen : otherwise;
  dispatch(result.getElementType(), [&]<typename T>(T) {
    forEachBroadcast<4>(
        {&result, &condition, &first, &second},
        [swaps, out = result.getData<T>(), test = condition.getData<uint8_t>(),
         x = first.getData<T>(), y = second.getData<T>()](const auto &at) {
          T yes = x[at[2]];
          T no = y[at[3]];
          out[at[0]] = (test[at[1]] != 0) != swaps ? yes : no;
        });
  });
}

/// Integers wrap.
template <typename T>
static T combine(BinaryKind kind, T x, T y) {
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  if (kind == BinaryKind::Min || kind == BinaryKind::Max)
    return kind == BinaryKind::Min ? std::min(x, y) : std::max(x, y);
  Wide wide = kind == BinaryKind::Add ? Wide(x) + Wide(y) : Wide(x) * Wide(y);
  return static_cast<T>(wide);
}

void quantopt::applyCumSum(const Tensor &input, size_t axis, bool isExclusive,
                           bool isReversed, const Tensor &output) {
  AxisSplit split = input.getDesc().splitAt(axis);
  dispatch(input.getElementType(), [&]<typename T>(T zero) {
    for (int64_t line = 0; line < split.outer * split.inner; ++line) {
      T sum = zero;
      for (int64_t i = 0; i < split.extent; ++i) {
        int64_t at = (line / split.inner * split.extent +
                      (isReversed ? split.extent - 1 - i : i)) *
                         split.inner +
                     line % split.inner;
        T before = std::exchange(
            sum, combine(BinaryKind::Add, sum, input.getData<T>()[at]));
        output.getData<T>()[at] = isExclusive ? before : sum;
      }
    }
  });
}

void quantopt::findTop(const Tensor &input, size_t axis, bool wantsSmallest,
                       bool prefersLast, const Tensor &indices) {
  AxisSplit split = input.getDesc().splitAt(axis);
  int64_t count = indices.getShape()[axis];
  // A `long double` holds any i64, and saves compiling a sort for each type.
  std::vector<long double> keys(split.extent);
  std::vector<int64_t> order(split.extent);
  for (int64_t line = 0; line < split.outer * split.inner; ++line) {
    int64_t outer = line / split.inner;
    int64_t inner = line % split.inner;
    dispatch(input.getElementType(), [&]<typename T>(T) {
      for (auto [i, key] : llvm::enumerate(keys))
        key = static_cast<long double>(
            input.getData<T>()[(outer * split.extent + i) * split.inner +
                               inner]);
    });
    // NaN counts as the largest, which keeps the order strict.
    for (long double &key : keys)
      key = (std::isnan(key) ? std::numeric_limits<long double>::infinity()
                             : key) *
            (wantsSmallest ? 1 : -1);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::partial_sort(order, order.begin() + count, {}, [&](int64_t i) {
      return std::pair(keys[i], prefersLast ? -i : i);
    });
    for (int64_t i = 0; i < count; ++i)
      indices.getData<int64_t>()[(outer * count + i) * split.inner + inner] =
          order[i];
  }
}

Tensor quantopt::findNonZero(const Tensor &input) {
  std::vector<int64_t> found;
  for (auto [offset, value] : llvm::enumerate(input.toVector<double>()))
    if (value != 0)
      found.push_back(static_cast<int64_t>(offset));
  Shape shape =
      expandToRank(input.getShape(), std::max<size_t>(input.getRank(), 1));
  Tensor result({ElementType::I64, {std::ssize(shape), std::ssize(found)}});
  int64_t *out = result.getData<int64_t>();
  for (auto [extent, stride] :
       llvm::zip_equal(shape, TensorDesc{.shape = shape}.getStrides()))
    for (int64_t offset : found)
      *out++ = offset / stride % extent;
  return result;
}

static Expected<int64_t> wrapIndex(int64_t index, int64_t extent) {
  if (index < -extent || index >= extent)
    return makeError("index {0} is out of range for extent {1}", index, extent);
  return index < 0 ? index + extent : index;
}

Expected<Slices> quantopt::locateElements(ShapeRef shape, const Tensor &indices,
                                          size_t axis) {
  Shape strides = TensorDesc{.shape = Shape(shape)}.getStrides();
  Slices slices{indices.toVector<int64_t>()};
  for (auto [position, start] : llvm::enumerate(slices.starts)) {
    QO_ASSIGN(int64_t index, wrapIndex(start, shape[axis]));
    auto rest = static_cast<int64_t>(position);
    start = 0;
    for (size_t each = shape.size(); each-- > 0;
         rest /= indices.getShape()[each])
      start += (each == axis ? index : rest % indices.getShape()[each]) *
               strides[each];
  }
  return slices;
}

Expected<Slices> quantopt::locateSlices(ShapeRef shape, const Tensor &indices,
                                        size_t batchAxes) {
  int64_t width = indices.getShape().back();
  int64_t perBatch =
      getNumElements(indices.getShape().drop_front(batchAxes).drop_back());
  std::vector<int64_t> tuples = indices.toVector<int64_t>();
  Slices slices{.length = getNumElements(shape.drop_front(batchAxes + width))};
  for (int64_t tuple = 0; tuple * width < std::ssize(tuples); ++tuple) {
    int64_t slice = tuple / perBatch;
    for (int64_t i = 0; i < width; ++i) {
      QO_ASSIGN(int64_t index,
                wrapIndex(tuples[tuple * width + i], shape[batchAxes + i]));
      slice = slice * shape[batchAxes + i] + index;
    }
    slices.starts.push_back(slice * slices.length);
  }
  return slices;
}

void quantopt::gatherSlices(const Tensor &input, const Slices &slices,
                            const Tensor &output) {
  size_t width = getByteWidth(input.getElementType());
  char *out = output.getData();
  for (int64_t start : slices.starts)
    out = std::copy_n(input.getData() + start * width, slices.length * width,
                      out);
}

void quantopt::scatterSlices(const Tensor &updates, const Slices &slices,
                             std::optional<BinaryKind> reduction,
                             const Tensor &target) {
  dispatch(target.getElementType(), [&]<typename T>(T) {
    const T *update = updates.getData<T>();
    for (int64_t start : slices.starts)
      for (T &value : target.getValues<T>().slice(start, slices.length)) {
        value = reduction ? combine(*reduction, value, *update) : *update;
        ++update;
      }
  });
}

namespace {
struct Box {
  std::array<float, 2> low, high;

  Box(const float *numbers, bool isCentered) {
    for (size_t i : {0, 1})
      std::tie(low[i], high[i]) =
          isCentered ? std::pair(numbers[i] - numbers[i + 2] / 2,
                                 numbers[i] + numbers[i + 2] / 2)
                     : std::pair<float, float>(
                           std::minmax(numbers[i], numbers[i + 2]));
  }

  float getArea() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  float getOverlap(const Box &other) const {
    float common = 1;
    for (size_t i : {0, 1})
      common *= std::max(std::min(high[i], other.high[i]) -
                             std::max(low[i], other.low[i]),
                         0.0F);
    return common > 0 ? common / (getArea() + other.getArea() - common) : 0;
  }
};
} // namespace

Tensor quantopt::suppressBoxes(const Tensor &boxes, const Tensor &scores,
                               const Suppression &options) {
  int64_t classes = scores.getShape()[1];
  int64_t count = scores.getShape()[2];
  std::vector<int64_t> rows;
  for (int64_t list = 0; list < scores.getShape()[0] * classes; ++list) {
    const float *score = scores.getData<float>() + list * count;
    auto order = llvm::filter_to_vector(llvm::seq(count), [&](int64_t box) {
      return score[box] > options.minScore;
    });
    std::ranges::sort(order, {},
                      [&](int64_t box) { return std::pair(-score[box], box); });
    std::vector<Box> kept;
    for (int64_t index : order) {
      if (std::ssize(kept) >= options.maxCount)
        break;
      Box box(boxes.getData<float>() + (list / classes * count + index) * 4,
              options.isCentered);
      if (llvm::any_of(kept, [&](const Box &better) {
            return box.getOverlap(better) > options.maxOverlap;
          }))
        continue;
      kept.push_back(box);
      rows.insert(rows.end(), {list / classes, list % classes, index});
    }
  }
  return Tensor::copyOf<int64_t>({std::ssize(rows) / 3, 3}, rows);
}
