//===- StandIns.cpp - TOSA ops that some chips lack -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "StandIns.h"

#include "mlir/IR/BuiltinTypes.h"

using namespace mlir;
using namespace quantopt;

namespace {
/// An arithmetic sequence of indices.
struct Run {
  int64_t start, step, count;
};
} // namespace

/// Splits every `period`-th index, from position `phase` on, into runs.
static SmallVector<Run> findRuns(ShapeRef indices, size_t phase,
                                 size_t period) {
  SmallVector<Run> runs;
  for (size_t at = phase; at < indices.size(); at += period) {
    Run *last = runs.empty() ? nullptr : &runs.back();
    // A repeated index starts a new run, since a step must be positive.
    if (last && last->count == 1 && indices[at] > last->start)
      last->step = indices[at] - last->start;
    if (last && indices[at] == last->start + last->count * last->step)
      ++last->count;
    else
      runs.push_back({indices[at], 1, 1});
  }
  return runs;
}

static Shape splitAxis(Shape shape, int64_t axis, int64_t inner) {
  shape[axis] /= inner;
  shape.insert(shape.begin() + axis + 1, inner);
  return shape;
}

static void takeRun(const Placed &input, int64_t axis, Run run,
                    SmallVector<Placed> &parts, TosaBuilder &tosa) {
  if (run.step == 1)
    return parts.push_back(tosa.slice(input, axis, run.start, run.count));
  // The last step may reach past the end.
  int64_t whole =
      std::min(run.count, (input.getShape()[axis] - run.start) / run.step);
  Placed span = tosa.slice(input, axis, run.start, whole * run.step);
  Shape shape = span.getShape();
  Placed steps = tosa.reshape(span, splitAxis(shape, axis, run.step));
  shape[axis] = whole;
  parts.push_back(tosa.reshape(tosa.slice(steps, axis + 1, 0, 1), shape));
  if (whole < run.count)
    parts.push_back(tosa.slice(input, axis, run.start + whole * run.step, 1));
}

/// An upsampling by `n` is `n` shifted copies, interleaved.
Placed quantopt::gatherBySlices(const Placed &input, int64_t axis,
                                ShapeRef indices, TosaBuilder &tosa) {
  constexpr size_t kMaxPeriod = 32;
  auto countRuns = [&](size_t period) {
    size_t count = 0;
    for (size_t phase : llvm::seq(period))
      count += findRuns(indices, phase, period).size();
    return indices.size() % period == 0 ? count : SIZE_MAX;
  };
  size_t period = 1;
  for (size_t other : llvm::seq_inclusive<size_t>(2, kMaxPeriod))
    if (countRuns(other) < countRuns(period))
      period = other;

  SmallVector<Placed> phases;
  for (size_t phase : llvm::seq(period)) {
    SmallVector<Placed> parts;
    for (Run run : findRuns(indices, phase, period))
      takeRun(input, axis, run, parts, tosa);
    phases.push_back(tosa.concat(parts, axis));
  }
  if (period == 1)
    return phases.front();
  // The phases are interleaved in their memory order, so that the new axis
  // needs no transpose.
  Shape order = phases.front().order;
  int64_t position = phases.front().locate(axis);
  Shape shape = permute(phases.front().getShape(), order);
  for (Placed &phase : phases)
    phase = tosa.reshape(Placed::of(tosa.arrange(phase, order)),
                         splitAxis(shape, position, 1));
  shape[position] = std::ssize(indices);
  Placed joined = tosa.reshape(tosa.concat(phases, position + 1), shape);
  return {tosa.straighten(joined), order};
}

/// The high byte of the input picks three neighbouring entries, byte by byte.
Placed quantopt::interpolateByBytes(const Tensor &entries, const Placed &input,
                                    TosaBuilder &tosa) {
  constexpr int kUnit = 1 << kTableFractionBits;
  Type i8 = tosa.builder.getI8Type();
  Placed x = tosa.cast(input, tosa.builder.getI32Type());
  auto with = [&](StringRef opName, const Placed &value, double number) {
    return tosa.elementwise(opName, {value, tosa.scalarLike(number, x)});
  };
  auto widen = [&](const Placed &bytes) {
    return tosa.cast(bytes, tosa.builder.getI32Type());
  };
  Placed pair = tosa.narrow(with("tosa.sub", x, kUnit), i8, 8);
  auto lookUpWords = [&](function_ref<int(const int16_t *)> get) {
    std::vector<int8_t> high, low;
    for (int64_t index : llvm::seq(kTableSize8)) {
      int word = get(entries.getData<int16_t>() + 2 * index);
      high.push_back(static_cast<int8_t>(word >> 8));
      low.push_back(static_cast<int8_t>((word & 255) - 128));
    }
    Placed upper =
        with("tosa.mul",
             widen(tosa.lookUpIn(Tensor::vectorOf<int8_t>(high), pair)), 256);
    Placed lower =
        with("tosa.add",
             widen(tosa.lookUpIn(Tensor::vectorOf<int8_t>(low), pair)), 128);
    return tosa.elementwise("tosa.add", {upper, lower});
  };
  Placed rest =
      tosa.elementwise("tosa.sub", {x, with("tosa.mul", widen(pair), 256)});
  Placed first = with("tosa.minimum", rest, kUnit);
  Placed second = tosa.elementwise("tosa.sub", {rest, first});
  Placed sum = with(
      "tosa.mul", lookUpWords([](const int16_t *at) { return at[0]; }), kUnit);
  for (auto [step, share] : llvm::enumerate(std::array{first, second})) {
    Placed slope = lookUpWords(
        [step](const int16_t *at) { return at[step + 1] - at[step]; });
    sum = tosa.elementwise("tosa.add",
                           {sum, tosa.elementwise("tosa.mul", {slope, share})});
  }
  return sum;
}

Placed quantopt::selectByProducts(const Placed &condition, const Placed &chosen,
                                  const Placed &otherwise, TosaBuilder &tosa) {
  Type wide = tosa.builder.getI32Type();
  Placed base = tosa.cast(otherwise, wide);
  Placed change = tosa.elementwise("tosa.sub", {tosa.cast(chosen, wide), base});
  change = tosa.elementwise("tosa.mul", {change, tosa.cast(condition, wide)});
  return tosa.narrow(tosa.elementwise("tosa.add", {base, change}),
                     tosa.getElementType(chosen));
}

Value quantopt::transposeInParts(Value value, ShapeRef permutation,
                                 int64_t limit, TosaBuilder &tosa) {
  Placed whole = Placed::of(value);
  Shape shape = whole.getShape();
  Shape sorted(
      ShapeRef(shape).drop_while([](int64_t each) { return each == 1; }));
  llvm::sort(sorted, std::greater<>());
  sorted.resize(std::max<size_t>(sorted.size(), 3) - 2, 1);
  if (getNumElements(sorted) <= limit)
    return nullptr;
  int64_t axis = llvm::max_element(shape) - shape.begin();
  int64_t half = shape[axis] / 2;
  auto take = [&](int64_t start, int64_t count) {
    return Placed{
        tosa.arrange(tosa.slice(whole, axis, start, count), permutation),
        Shape(permutation)};
  };
  Placed first = take(0, half);
  return tosa.concat({first, take(half, shape[axis] - half)}, axis).value;
}
