//===- Thinning.cpp - The few values that stand for a tensor --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Thinning.h"

#include "quantopt/Calibration/Range.h"
#include "quantopt/Support/Parallel.h"

#include "llvm/Support/MathExtras.h"

#include <bit>
#include <cmath>
#include <mutex>
#include <numeric>

using namespace quantopt;

/// A part has about this many values, so that it stays in a cache.
static constexpr size_t kPartSize = 1 << 16;
static constexpr size_t kLanes = 16;

/// Returns the range within `deviations` standard deviations of the mean.
static Range findBulk(float sum, float sumOfSquares, size_t count,
                      float deviations) {
  float mean = sum / static_cast<float>(count);
  float variance = sumOfSquares / static_cast<float>(count) - mean * mean;
  float reach =
      deviations * std::sqrt(std::max(0.0F, variance)) + std::abs(mean) / 64;
  return {mean - reach, mean + reach};
}

/// Chooses how many pixels one picked pixel stands for. About 8 pixels or more
/// are picked, and an odd step does not line up with an image's columns.
static uint32_t chooseStep(size_t length, size_t channels) {
  size_t most =
      length * channels >= 251 * 1024 && length >= 251 * 16 ? 251 : 61;
  return std::min(length / 8, most) | 1;
}

namespace {
class Thinner {
public:
  Thinner(const float *values, AxisSplit split, const ChannelSummary &summary)
      : values(values), channels(split.extent), inner(split.inner),
        length(split.outer * split.inner), step(chooseStep(length, channels)),
        // A start that depends on the values favours no position.
        start(std::bit_cast<uint32_t>(summary.sumOfSquares[0]) % step),
        // Several pixels make one row, so that few channels still fill vectors.
        width(inner == 1 && channels < 256 ? std::lcm(channels, kLanes)
                                           : channels),
        partLength(llvm::alignTo(kPartSize, kLanes * width) / channels),
        lows(width, -INFINITY), highs(width, INFINITY) {
    if (step != 1)
      chooseBounds(summary);
  }

  size_t getNumParts() const { return llvm::divideCeil(length, partLength); }

  void thin(size_t part, ThinnedValues &thinned) const {
    size_t first = part * partLength;
    size_t end = std::min(length, first + partLength);
    thinned.step = step;
    thinned.outliers.clear();
    thinned.channels.clear();
    if (step != 1)
      inner == 1 ? listInPixels(first, end, thinned)
                 : listInPlanes(first, end, thinned);
    pickPixels(first, end, thinned.pixels);
  }

private:
  /// Chooses the bounds beyond which values are counted exactly. Calibrators
  /// clip in the tail of the tensor or, once its channels are rescaled, in the
  /// top octave of one channel.
  void chooseBounds(const ChannelSummary &summary) {
    Range whole =
        findBulk(llvm::sum_of(summary.sum), llvm::sum_of(summary.sumOfSquares),
                 channels * length, 5);
    // In a short channel the top octave is no rare event.
    float deviations = length < 1024 ? 4 : 3;
    for (size_t c = 0; c < channels; ++c) {
      Range own =
          findBulk(summary.sum[c], summary.sumOfSquares[c], length, deviations);
      lows[c] = std::max(std::min(own.min, summary.min[c] / 2), whole.min);
      highs[c] = std::min(std::max(own.max, summary.max[c] / 2), whole.max);
    }
    for (size_t column = channels; column < width; ++column) {
      lows[column] = lows[column - channels];
      highs[column] = highs[column - channels];
    }
  }

  /// Adds the outliers of `run`, along which `low` and `high` repeat.
  template <typename GetChannel>
  static void list(ArrayRef<float> run, ArrayRef<float> low,
                   ArrayRef<float> high, ThinnedValues &thinned,
                   GetChannel getChannel) {
    thread_local std::vector<uint32_t> buffer;
    buffer.resize(std::max(buffer.size(), run.size() + kPackSlack));
    uint32_t *positions = buffer.data();
    size_t rows = run.size() / low.size();
    size_t count = findOutliers(run.data(), rows, low.size(), low.data(),
                                high.data(), positions);
    for (size_t at = rows * low.size(), column = 0; at < run.size();
         ++at, ++column)
      if (run[at] < low[column] || run[at] > high[column])
        positions[count++] = at;

    size_t before = thinned.outliers.size();
    thinned.outliers.resize(before + count);
    thinned.channels.resize(before + count);
    for (size_t i = 0; i < count; ++i) {
      thinned.outliers[before + i] = run[positions[i]];
      thinned.channels[before + i] = getChannel(positions[i]);
    }
  }

  void listInPixels(size_t first, size_t end, ThinnedValues &thinned) const {
    list({values + first * channels, (end - first) * channels}, lows, highs,
         thinned, [count = static_cast<uint32_t>(channels)](uint32_t at) {
           return at % count;
         });
  }

  void listInPlanes(size_t first, size_t end, ThinnedValues &thinned) const {
    std::array<float, kLanes> low, high;
    for (size_t count = 0; first < end; first += count) {
      count = std::min(end - first, inner - first % inner);
      for (uint32_t c = 0; c < channels; ++c) {
        low.fill(lows[c]);
        high.fill(highs[c]);
        list({findPixel(first) + c * inner, count}, low, high, thinned,
             [c](uint32_t) { return c; });
      }
    }
  }

  const float *findPixel(size_t index) const {
    return values + index / inner * channels * inner + index % inner;
  }

  void pickPixels(size_t first, size_t end, std::vector<float> &pixels) const {
    first += (start + step - first % step) % step;
    pixels.resize(llvm::divideCeil(end - std::min(first, end), step) *
                  channels);
    float *to = pixels.data();
    for (; first < end; first += step, to += channels) {
      const float *from = findPixel(first);
      for (size_t c = 0; c < channels; ++c) {
        float value = from[c * inner];
        float high = highs[c];
        value = value < lows[c] ? 0 : value;
        to[c] = value > high ? 0 : value;
      }
    }
  }

  const float *values;
  const size_t channels, inner, length;
  const uint32_t step, start;
  const size_t width;
  /// The number of pixels in one part.
  const size_t partLength;
  /// Values outside these bounds of their channel are outliers.
  std::vector<float> lows, highs;
};
} // namespace

void quantopt::thinOut(const float *values, AxisSplit split,
                       const ChannelSummary &summary,
                       llvm::function_ref<void(const ThinnedValues &)> count) {
  Thinner thinner(values, split, summary);
  bool hasNegatives =
      llvm::any_of(summary.min, [](float min) { return min < 0; });
  std::mutex mutex;
  shareRange(static_cast<int64_t>(thinner.getNumParts()), kPartSize,
             [&](int64_t first, int64_t end) {
               thread_local ThinnedValues thinned;
               thinned.hasNegatives = hasNegatives;
               for (int64_t part = first; part < end; ++part) {
                 thinner.thin(part, thinned);
                 std::scoped_lock lock(mutex);
                 count(thinned);
               }
             });
}
