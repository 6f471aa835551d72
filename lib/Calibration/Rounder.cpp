//===- Rounder.cpp - Rounds weights against a layer's inputs --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/Rounder.h"

#include "quantopt/Kernels/FloatLinear.h"
#include "quantopt/Support/Parallel.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/Support/MathExtras.h"
#include <cmath>
#include <numeric>

using namespace quantopt;

/// Returns the mean of each column, and subtracts it if `centers`.
static std::vector<double> findMeans(std::vector<float> &matrix, int64_t depth,
                                     bool centers) {
  std::vector<double> means(depth);
  int64_t count = std::ssize(matrix) / depth;
  shareRange(depth, count, [&](int64_t first, int64_t end) {
    std::vector<double> sums(end - first);
    for (int64_t row = 0; row < count; ++row)
      for (int64_t k = first; k < end; ++k)
        sums[k - first] += matrix[row * depth + k];
    for (int64_t k = first; k < end; ++k)
      means[k] = sums[k - first] / static_cast<double>(count);
  });
  std::vector<float> shifts(means.begin(), means.end());
  shareRange(centers ? count : 0, depth, [&](int64_t first, int64_t end) {
    for (int64_t row = first; row < end; ++row)
      for (int64_t k = 0; k < depth; ++k)
        matrix[row * depth + k] -= shifts[k];
  });
  return means;
}

static std::vector<float> findPowers(const std::vector<float> &matrix,
                                     int64_t depth) {
  std::vector<float> powers(depth);
  shareRange(depth, std::ssize(matrix) / depth,
             [&](int64_t first, int64_t end) {
               std::vector<float> sums(end - first);
               for (size_t at = 0; at < matrix.size(); at += depth)
                 for (int64_t k = first; k < end; ++k)
                   sums[k - first] += matrix[at + k] * matrix[at + k];
               llvm::copy(sums, powers.begin() + first);
             });
  return powers;
}

static void gatherMoments(NormalEquations &system, const LayerInputs &inputs,
                          ArrayRef<int64_t> order, const float *weights,
                          float correction) {
  // Threads prepare a chunk each, and then share the moments of them all.
  constexpr int64_t kChunk = 256;
  constexpr int64_t kChunksAtOnce = 4;
  int64_t depth = system.depth;
  int64_t count = std::ssize(inputs.actual) / depth;
  int64_t room = std::min(count, kChunk * kChunksAtOnce);
  std::vector<float> rows(room * system.width), misses(room * depth);
  for (int64_t first = 0; first < count; first += room) {
    int64_t size = std::min(room, count - first);
    const float *actual = &inputs.actual[first * depth];
    const float *reference = &inputs.reference[first * depth];
    auto prepare = [&](int64_t begin, int64_t end) {
      for (int64_t at = begin * depth; at < end * depth; ++at)
        misses[at] = reference[at] - actual[at];
      for (int64_t row = begin; row < end; ++row) {
        float *to = &rows[row * system.width];
        for (int64_t k = 0; k < depth; ++k)
          to[k] = actual[row * depth + order[k]];
        std::fill(to + depth, to + system.width, 0);
      }
      addProduct({&misses[begin * depth], depth},
                 {weights, depth, /*isTransposed=*/true}, end - begin,
                 system.width - depth, depth, correction,
                 &rows[begin * system.width + depth], system.width);
    };
    shareRange(llvm::divideCeilSigned(size, kChunk), kChunk * system.width,
               [&](int64_t chunk, int64_t end) {
                 for (; chunk < end; ++chunk)
                   prepare(chunk * kChunk,
                           std::min(size, (chunk + 1) * kChunk));
               });
    system.addMoments(rows.data(), size, 0, 1 / static_cast<float>(count));
  }
  system.factorize(count);
}

/// Rounds the rows of `grid` from `firstRow` on, one for each output of
/// `system`. The inputs of `system` are in `order`, which keeps each run of
/// `runLength` columns together unless that is 0. It calls
/// `visit(output, column, value, rounded)` for each weight.
template <typename Visit>
static void settle(NormalEquations &system, ArrayRef<int64_t> order,
                   int64_t runLength, Grid &grid, int64_t firstRow,
                   Visit visit) {
  // The outputs are independent, so each thread takes a tile of them at a time.
  constexpr int64_t kTile = 256;
  int64_t outputs = system.width - system.depth;
  auto settleTile = [&](size_t tile, unsigned) {
    int64_t first = static_cast<int64_t>(tile) * kTile;
    int64_t count = std::min(kTile, outputs - first);
    // A column is read for all rows, so a few columns are fetched at a time.
    int64_t numColumns = runLength != 0 ? runLength : 64;
    std::vector<float> columns(numColumns * count), values(runLength);
    int64_t fetched = system.depth;
    auto fetch = [&](int64_t last) {
      fetched = std::max<int64_t>(last + 1 - numColumns, 0);
      for (int64_t output = 0; output < count; ++output)
        for (int64_t at = fetched; at <= last; ++at)
          columns[(at - fetched) * count + output] =
              grid.weights.getRow(firstRow + first + output)[order[at]];
    };
    auto round = [&](int64_t k, llvm::MutableArrayRef<float> changes) {
      if (k < fetched)
        fetch(k);
      for (int64_t output = 0; output < count; ++output) {
        float value = columns[(k - fetched) * count + output];
        float rounded = grid.round(firstRow + first + output, order[k],
                                   value + changes[output]);
        changes[output] = rounded - value;
        visit(first + output, order[k], value, rounded);
      }
    };
    // A run's scale is chosen again, because the errors of earlier runs have
    // moved the values that it was fitted to.
    auto foresee = [&](int64_t k, llvm::MutableArrayRef<float> changes) {
      fetch(k + runLength - 1);
      int64_t start = order[k] / runLength * runLength;
      for (int64_t output = 0; output < count; ++output) {
        for (int64_t at = 0; at < runLength; ++at)
          values[order[k + at] - start] =
              columns[at * count + output] + changes[at * count + output];
        grid.chooseAgain(firstRow + first + output, start, values.data());
      }
    };
    system.settle(first, count, round, runLength, foresee);
  };
  forEachInParallel(llvm::divideCeil(outputs, kTile), system.threads,
                    settleTile);
}

/// Orders the runs of `length` inputs by their strongest input, and the inputs
/// within each run by their power.
static std::vector<int64_t> orderByRuns(ArrayRef<float> powers,
                                        int64_t length) {
  std::vector<float> peaks;
  for (size_t first = 0; first < powers.size(); first += length)
    peaks.push_back(*llvm::max_element(powers.slice(first, length)));
  std::vector<int64_t> order;
  for (int64_t run : orderByPower(peaks))
    for (int64_t input : orderByPower(powers.slice(run * length, length)))
      order.push_back(run * length + input);
  return order;
}

void quantopt::roundAgainst(LayerInputs inputs, Grid &grid, int64_t group,
                            float correction, unsigned threads,
                            llvm::MutableArrayRef<float> shifts) {
  ThreadShare share(getNumWorkers(threads, SIZE_MAX));
  int64_t depth = grid.weights.depth;
  int64_t outputs = grid.weights.groupRows;
  std::vector<double> actualMeans =
      findMeans(inputs.actual, depth, !shifts.empty());
  std::vector<double> referenceMeans =
      findMeans(inputs.reference, depth, !shifts.empty());
  std::vector<int64_t> order = orderByPower(findPowers(inputs.actual, depth));
  NormalEquations system(depth, outputs, threads);
  gatherMoments(system, inputs, order, grid.weights.getRow(group * outputs),
                correction);
  std::vector<double> sums(outputs);
  settle(system, order, /*runLength=*/0, grid, group * outputs,
         [&](int64_t output, int64_t column, float value, float rounded) {
           sums[output] +=
               referenceMeans[column] * value - actualMeans[column] * rounded;
         });
  if (!shifts.empty())
    llvm::copy(sums, shifts.begin() + group * outputs);
}

/// Appends up to `most` rows from `first` on, and skips rows of zeros. Each row
/// is followed by its error if `sums` counts errors. The first token of a text
/// is often hundreds of times as large as the others and would drown them, so a
/// row is scaled down to at most `kLongest` times the median length.
static void appendRows(const InputMoments::Input &input, int64_t first,
                       int64_t most, const NormalEquations &sums,
                       std::vector<float> &rows) {
  constexpr float kLongest = 4;
  int64_t depth = sums.depth;
  int64_t width = sums.width;
  int64_t end = std::min(first + most, input.actual.getNumElements() / depth);
  const Tensor &reference = width > depth ? input.reference : input.actual;
  size_t start = rows.size();
  std::vector<float> lengths;
  for (int64_t row = first; row < end; ++row) {
    const float *ours = input.actual.getData<float>() + row * depth;
    const float *theirs = reference.getData<float>() + row * depth;
    rows.resize(rows.size() + width);
    float *to = &rows[rows.size() - width];
    float power = 0;
    for (int64_t k = 0; k < depth; ++k) {
      float miss = theirs[k] - ours[k];
      if (!std::isfinite(miss))
        continue;
      to[k] = ours[k];
      if (width > depth)
        to[depth + k] = miss;
      power += ours[k] * ours[k];
    }
    if (power > 0)
      lengths.push_back(std::sqrt(power));
    else
      rows.resize(rows.size() - width);
  }
  std::vector<float> sorted = lengths;
  llvm::sort(sorted);
  for (auto [row, length] : llvm::enumerate(lengths))
    if (float factor = kLongest * sorted[sorted.size() / 2] / length;
        factor < 1)
      for (float &value :
           llvm::MutableArrayRef(rows).slice(start + row * width, width))
        value *= factor;
}

/// Copies what is above the diagonal to below it.
static void mirror(NormalEquations &sums, unsigned threads) {
  constexpr int64_t kTile = 16;
  forEachInParallel(llvm::divideCeil(sums.depth, kTile), threads,
                    [&](size_t tile, unsigned) {
                      int64_t begin = static_cast<int64_t>(tile) * kTile;
                      int64_t end = std::min(begin + kTile, sums.depth);
                      for (int64_t j = 0; j < end; ++j)
                        for (int64_t i = std::max(begin, j + 1); i < end; ++i)
                          *sums.at(i, j) = *sums.at(j, i);
                    });
}

void InputMoments::add(ArrayRef<Input> inputs) {
  constexpr int64_t kChunk = 512;
  std::vector<float> rows;
  auto flush = [&] {
    int64_t size = std::ssize(rows) / sums.width;
    sums.addMoments(rows.data(), size, 0, 1);
    count += size;
    rows.clear();
  };
  for (const Input &input : inputs)
    for (int64_t first = 0; first * sums.depth < input.actual.getNumElements();
         first += kChunk) {
      appendRows(input, first, kChunk, sums, rows);
      if (std::ssize(rows) >= kChunk * sums.width)
        flush();
    }
  if (!rows.empty())
    flush();
  mirror(sums, threads);
}

void InputMoments::chooseCaution(Grid &probe, ArrayRef<Input> inputs) {
  // The last candidate differs from the second only in its correction, so it is
  // skipped unless errors count.
  static constexpr Caution kCautions[] = {
      {1, 0.5F}, {3, 0.5F}, {HUGE_VALF, 0}, {3, 1}};
  constexpr int64_t kEnoughRows = 1024;
  int64_t depth = sums.depth;
  int64_t outputs = probe.weights.rows;
  std::vector<float> rows;
  for (const Input &input : inputs)
    appendRows(input, 0, kEnoughRows - std::ssize(rows) / sums.width, sums,
               rows);
  int64_t size = std::ssize(rows) / sums.width;
  if (size == 0 || isEmpty())
    return;
  std::vector<float> inherited(size * outputs), changes(outputs * depth);
  if (countsErrors())
    addProduct({&rows[depth], sums.width},
               {probe.weights.getRow(0), depth, /*isTransposed=*/true}, size,
               outputs, depth, -1, inherited.data(), outputs);
  double least = HUGE_VAL;
  for (Caution tried : ArrayRef(kCautions).drop_back(countsErrors() ? 0 : 1)) {
    round(probe, tried, changes);
    std::vector<float> errors = inherited;
    addProduct({rows.data(), sums.width},
               {changes.data(), depth, /*isTransposed=*/true}, size, outputs,
               depth, 1, errors.data(), outputs);
    double power =
        std::inner_product(errors.begin(), errors.end(), errors.begin(), 0.0);
    if (power < least)
      std::tie(least, caution) = std::tie(power, tried);
  }
}

void InputMoments::round(Grid &grid) const { round(grid, caution, {}); }

void InputMoments::round(Grid &grid, Caution tried,
                         llvm::MutableArrayRef<float> changes) const {
  int64_t depth = sums.depth;
  std::vector<float> powers(depth);
  for (auto [k, power] : llvm::enumerate(powers))
    power = *sums.at(static_cast<int64_t>(k), static_cast<int64_t>(k));
  auto note = [&](int64_t output, int64_t column, float value, float rounded) {
    if (!changes.empty())
      changes[output * depth + column] = rounded - value;
  };
  auto choose = [&] {
    ThreadShare workers(getNumWorkers(threads, SIZE_MAX));
    grid.choose(powers);
  };
  if (std::isinf(tried.damping)) {
    float mean = llvm::sum_of(powers) / static_cast<float>(depth);
    for (float &power : powers)
      power += mean;
    choose();
    for (int64_t row : llvm::seq(grid.weights.rows))
      for (int64_t column : llvm::seq(depth)) {
        float value = grid.weights.getRow(row)[column];
        note(row, column, value, grid.round(row, column, value));
      }
    return;
  }

  int64_t runLength = grid.getRunLength();
  std::vector<int64_t> order =
      orderByRuns(powers, std::max<int64_t>(runLength, 1));
  NormalEquations system(depth, grid.weights.rows, threads);
  float share = 1 / static_cast<float>(count);
  forEachInParallel(depth, threads, [&](size_t index, unsigned) {
    auto i = static_cast<int64_t>(index);
    const float *from = sums.at(order[i], 0);
    for (int64_t j = i; j < depth; ++j)
      *system.at(i, j) = share * from[order[j]];
  });
  constexpr int64_t kTile = 256;
  auto addErrors = [&](size_t tile, unsigned) {
    int64_t begin = static_cast<int64_t>(tile) * kTile;
    int64_t end = std::min(begin + kTile, depth);
    std::vector<float> misses;
    for (int64_t i = begin; i < end; ++i)
      llvm::append_range(misses, ArrayRef(sums.at(order[i], depth), depth));
    addProduct({misses.data(), depth},
               {grid.weights.getRow(0), depth, /*isTransposed=*/true},
               end - begin, grid.weights.rows, depth, share * tried.correction,
               system.at(begin, depth), system.width);
  };
  if (countsErrors())
    forEachInParallel(llvm::divideCeil(depth, kTile), threads, addErrors);
  system.factorize(count, tried.damping, countsErrors());

  // An error counts only as far as the other inputs cannot make up for it.
  for (int64_t k : llvm::seq(depth))
    powers[order[k]] = *system.at(k, k) * *system.at(k, k);
  choose();
  settle(system, order, runLength, grid, 0, note);
}
