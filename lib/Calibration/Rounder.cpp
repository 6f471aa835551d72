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

/// Rounds the rows from `firstRow` on that `system` is about. Its inputs stand
/// in `order`. It calls `visit(output, column, value, rounded)` for each
/// weight.
template <typename Visit>
static void settle(NormalEquations &system, ArrayRef<int64_t> order, Grid &grid,
                   int64_t firstRow, Visit visit) {
  // A column is read for all rows, so a few columns are fetched at a time.
  constexpr int64_t kColumns = 64;
  int64_t outputs = system.width - system.depth;
  std::vector<float> columns(kColumns * outputs);
  int64_t fetched = system.depth;
  system.settle([&](int64_t k, llvm::MutableArrayRef<float> changes) {
    if (k < fetched) {
      fetched = std::max<int64_t>(k + 1 - kColumns, 0);
      for (int64_t output = 0; output < outputs; ++output)
        for (int64_t at = fetched; at <= k; ++at)
          columns[(at - fetched) * outputs + output] =
              grid.weights.getRow(firstRow + output)[order[at]];
    }
    for (int64_t output = 0; output < outputs; ++output) {
      float value = columns[(k - fetched) * outputs + output];
      float rounded =
          grid.round(firstRow + output, order[k], value + changes[output]);
      changes[output] = rounded - value;
      visit(output, order[k], value, rounded);
    }
  });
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
  settle(system, order, grid, group * outputs,
         [&](int64_t output, int64_t column, float value, float rounded) {
           sums[output] +=
               referenceMeans[column] * value - actualMeans[column] * rounded;
         });
  if (!shifts.empty())
    llvm::copy(sums, shifts.begin() + group * outputs);
}

/// Appends each input that is not all zeros, followed by its error. The first
/// token of a text is often hundreds of times as large as the others, and would
/// drown them, so no input may be far longer than the usual one.
static void appendRows(const Tensor &actual, const Tensor &reference,
                       int64_t first, int64_t end, std::vector<float> &rows) {
  constexpr float kLongest = 4;
  int64_t depth = actual.getShape().back();
  size_t start = rows.size();
  std::vector<float> lengths;
  for (int64_t row = first; row < end; ++row) {
    const float *ours = actual.getData<float>() + row * depth;
    const float *theirs = reference.getData<float>() + row * depth;
    rows.resize(rows.size() + 2 * depth);
    float *to = &rows.end()[-2 * depth];
    float power = 0;
    for (int64_t k = 0; k < depth; ++k)
      if (float miss = theirs[k] - ours[k]; std::isfinite(miss)) {
        std::tie(to[k], to[depth + k]) = std::pair(ours[k], miss);
        power += ours[k] * ours[k];
      }
    if (power > 0)
      lengths.push_back(std::sqrt(power));
    else
      rows.resize(rows.size() - 2 * depth);
  }
  std::vector<float> sorted = lengths;
  llvm::sort(sorted);
  for (auto [row, length] : llvm::enumerate(lengths))
    if (float factor = kLongest * sorted[sorted.size() / 2] / length;
        factor < 1)
      for (float &value : llvm::MutableArrayRef(rows).slice(
               start + row * 2 * depth, 2 * depth))
        value *= factor;
}

void InputMoments::add(const Tensor &actual, const Tensor &reference) {
  constexpr int64_t kChunk = 512;
  int64_t total = actual.getNumElements() / sums.depth;
  std::vector<float> rows;
  for (int64_t first = 0; first < total; first += kChunk, rows.clear()) {
    appendRows(actual, reference, first, std::min(first + kChunk, total), rows);
    if (int64_t size = std::ssize(rows) / sums.width; size != 0) {
      sums.addMoments(rows.data(), size, 0, 1);
      count += size;
    }
  }
}

void InputMoments::chooseCaution(Grid &probe, ArrayRef<Tensor> actual,
                                 ArrayRef<Tensor> reference) {
  // The last is as good as no fit.
  static constexpr Caution kCautions[] = {
      {1, 0.5F}, {3, 0.5F}, {3, 1}, {1000, 0}};
  constexpr int64_t kEnoughRows = 1024;
  int64_t depth = sums.depth;
  int64_t outputs = probe.weights.rows;
  std::vector<float> rows;
  for (auto [ours, theirs] : llvm::zip_equal(actual, reference))
    if (int64_t room = kEnoughRows - std::ssize(rows) / sums.width; room > 0)
      appendRows(ours, theirs, 0, std::min(room, ours.getNumElements() / depth),
                 rows);
  int64_t size = std::ssize(rows) / sums.width;
  if (size == 0 || isEmpty())
    return;
  std::vector<float> inherited(size * outputs), changes(outputs * depth);
  addProduct({&rows[depth], sums.width},
             {probe.weights.getRow(0), depth, /*isTransposed=*/true}, size,
             outputs, depth, -1, inherited.data(), outputs);
  double least = HUGE_VAL;
  for (Caution tried : kCautions) {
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
  constexpr int64_t kTile = 256;
  const float *values = grid.weights.getRow(0);
  int64_t depth = sums.depth;
  int64_t outputs = grid.weights.rows;
  std::vector<float> powers(depth);
  for (auto [k, power] : llvm::enumerate(powers))
    power = *sums.at(static_cast<int64_t>(k), static_cast<int64_t>(k));
  std::vector<int64_t> order = orderByPower(powers);

  NormalEquations system(depth, outputs, threads);
  float share = 1 / static_cast<float>(count);
  forEachInParallel(
      llvm::divideCeil(depth, kTile), threads, [&](size_t tile, unsigned) {
        int64_t begin = static_cast<int64_t>(tile) * kTile;
        int64_t end = std::min(begin + kTile, depth);
        std::vector<float> misses;
        for (int64_t i = begin; i < end; ++i) {
          for (int64_t j = i; j < depth; ++j)
            *system.at(i, j) = share * *sums.at(std::min(order[i], order[j]),
                                                std::max(order[i], order[j]));
          llvm::append_range(misses, ArrayRef(sums.at(order[i], depth), depth));
        }
        addProduct({misses.data(), depth},
                   {values, depth, /*isTransposed=*/true}, end - begin, outputs,
                   depth, share * tried.correction, system.at(begin, depth),
                   system.width);
      });
  system.factorize(count, tried.damping);

  // An error counts only as far as the other inputs cannot make up for it.
  for (int64_t k : llvm::seq(depth))
    powers[order[k]] = *system.at(k, k) * *system.at(k, k);
  {
    ThreadShare workers(getNumWorkers(threads, SIZE_MAX));
    grid.choose(powers);
  }
  settle(system, order, grid, 0,
         [&](int64_t output, int64_t column, float value, float rounded) {
           if (!changes.empty())
             changes[output * depth + column] = rounded - value;
         });
}
