//===- Sound.cpp - The distance of log spectra ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The ear does not hear phase, but it does hear noise in a pause. So two
// waveforms are compared by their levels in mel bands. A synthesizer may make a
// sound longer once it is quantized, so frames are paired by time warping.

#include "Judge/Measure.h"
#include "quantopt/Kernels/Signal.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FormatVariadic.h"
#include <algorithm>
#include <numbers>

using namespace quantopt;

static constexpr int64_t kFrame = 1024, kHop = 256, kBands = 80;
static constexpr int64_t kMaxFrames = 2048;
/// Levels this far under the loudest one are not heard, in dB.
static constexpr float kAudibleRange = 80;
/// These are the limits of the grades, as the mean distance in dB.
static constexpr double kGoodDistance = 1.5, kPoorDistance = 2.5;

/// Returns the bin at which `band` starts to rise and the previous band peaks.
/// No model states its sampling rate, so this assumes a usual one.
static double findEdge(int64_t band) {
  constexpr double kHighest = 11025, kKnee = 700;
  double share = static_cast<double>(band) / (kBands + 1);
  return kKnee * (std::pow(1 + kHighest / kKnee, share) - 1) / kHighest *
         kFrame / 2;
}

static double getWindow(size_t at) {
  return std::pow(
      std::sin(std::numbers::pi * (static_cast<double>(at) + 0.5) / kFrame), 2);
}

/// Returns the complex spectrum of the frame at the start of `wave`.
static Tensor findSpectrum(ArrayRef<float> wave) {
  Tensor frame({ElementType::F64, {kFrame, 2}});
  Tensor spectrum(frame.getDesc());
  llvm::fill(frame.getValues<double>(), 0.0);
  for (auto [at, value] : llvm::enumerate(wave.take_front(kFrame)))
    frame.getData<double>()[2 * at] = value * getWindow(at);
  applyFourier(frame, /*isInverse=*/false, spectrum);
  return spectrum;
}

/// Calls `visit(bin, share)` for each bin that adds to `band`.
template <typename Visit>
static void forEachBin(int64_t band, Visit visit) {
  double low = findEdge(band);
  double peak = findEdge(band + 1);
  double high = findEdge(band + 2);
  for (int64_t bin : llvm::seq(static_cast<int64_t>(low) + 1,
                               static_cast<int64_t>(high) + 1)) {
    auto place = static_cast<double>(bin);
    visit(bin, std::min((place - low) / (peak - low),
                        (high - place) / (high - peak)));
  }
}

static void addLevels(ArrayRef<float> wave, std::vector<float> &levels) {
  Tensor spectrum = findSpectrum(wave);
  for (int64_t band : llvm::seq(kBands)) {
    double power = 1e-20;
    forEachBin(band, [&](int64_t bin, double share) {
      const double *value = spectrum.getData<double>() + 2 * bin;
      power += share * (value[0] * value[0] + value[1] * value[1]);
    });
    levels.push_back(static_cast<float>(10 * std::log10(power)));
  }
}

namespace {

/// The sums along one way of pairing frames.
struct Pairing {
  double distance = HUGE_VAL, error = 0, count = 0;
};

class Sound final : public Measure {
public:
  Reading read(const Tensor &part, const Tensor &,
               const Reading *) const override {
    Reading reading{Shape(part.getShape())};
    ArrayRef<float> wave =
        part.getValues<float>().take_front(kMaxFrames * kHop);
    for (int64_t at = 0; at == 0 || at + kFrame <= std::ssize(wave); at += kHop)
      addLevels(wave.drop_front(at), reading.values);
    return reading;
  }

  Tally compare(const Reading &actual, const Reading &expected) const override {
    // Frames may slip this far from a steady pace. That holds for sounds of one
    // length too, since a longer and a shorter phoneme can cancel out.
    constexpr int64_t kMaxSlip = 16;
    auto isFinite = [](float level) { return std::isfinite(level); };
    if (!llvm::all_of(expected.values, isFinite))
      return {.count = 1};
    if (!llvm::all_of(actual.values, isFinite))
      return {.count = 1, .error = HUGE_VAL};
    int64_t numOurs = std::ssize(actual.values) / kBands;
    int64_t numTheirs = std::ssize(expected.values) / kBands;
    int64_t slip = kMaxSlip + std::abs(numOurs - numTheirs);
    float floor = *llvm::max_element(expected.values) - kAudibleRange;

    // Each entry is the best pairing that ends in one of our frames.
    std::vector<Pairing> before(numOurs + 1), now(numOurs + 1);
    before[0].distance = 0;
    for (int64_t theirs : llvm::seq(numTheirs)) {
      llvm::fill(now, Pairing());
      for (int64_t ours = std::max<int64_t>(theirs - slip, 0);
           ours < std::min(theirs + slip + 1, numOurs); ++ours) {
        Pairing best =
            std::ranges::min({before[ours], before[ours + 1], now[ours]}, {},
                             &Pairing::distance);
        for (int64_t band : llvm::seq(kBands)) {
          double gap = std::max(actual.values[ours * kBands + band], floor) -
                       std::max(expected.values[theirs * kBands + band], floor);
          best.distance += std::abs(gap);
          best.error += gap * gap;
        }
        best.count += kBands;
        now[ours + 1] = best;
      }
      std::swap(before, now);
    }
    return {.count = before.back().count,
            .error = before.back().error,
            .distance = before.back().distance};
  }

  Figures conclude(const Comparisons &runs) const override {
    Tally total = Tally::sum(runs.tallies);
    double distance = total.distance / total.count;
    // Where phases drift, no precision gets nearer than float does to itself.
    double own =
        runs.nudged.count > 0 ? runs.nudged.distance / runs.nudged.count : 0;
    bool isUnsteady = own > kGoodDistance / 2;
    auto toOwnScore = [&](double each) {
      return lossToScore(isUnsteady ? std::max(each - own, each / 4) : each,
                         kGoodDistance, kPoorDistance);
    };
    Figures figures{
        .score = toOwnScore(distance * std::sqrt(estimateDoubt(runs.tallies))),
        .noise = std::pow(10, -toOwnScore(distance) / 10),
        .isUnsteady = isUnsteady,
        .distance = distance,
        .lead = llvm::formatv("a log-mel distance of {0:f2} dB on", distance)};
    if (isUnsteady)
      figures.aside =
          llvm::formatv(", of which the float model has {0:f2} dB from itself "
                        "after a tiny change of its inputs",
                        own);
    return figures;
  }

  /// The direction is the gradient of a sum of the levels with random signs.
  void weigh(const Tensor &part,
             llvm::MutableArrayRef<float> signs) const override {
    std::vector<float> levels = read(part, {}, nullptr).values;
    std::vector<float> drawn = signs.vec();
    llvm::fill(signs, 0.0F);
    float floor = *llvm::max_element(levels) - kAudibleRange;
    for (size_t frame = 0; frame * kBands < levels.size() && !signs.empty();
         ++frame) {
      std::vector<double> factors(kFrame);
      for (int64_t band : llvm::seq(kBands)) {
        size_t index = frame * kBands + band;
        // A level moves by this much with the power of its band.
        double slope =
            10 / std::numbers::ln10 * std::pow(10, -levels[index] / 10);
        if (levels[index] > floor)
          forEachBin(band, [&](int64_t bin, double share) {
            factors[bin] += drawn[index % drawn.size()] * slope * share;
          });
      }
      Tensor spectrum =
          findSpectrum(part.getValues<float>().drop_front(frame * kHop));
      for (auto [at, value] : llvm::enumerate(spectrum.getValues<double>()))
        value *= 2 * kFrame * factors[at / 2];
      Tensor wave(spectrum.getDesc());
      applyFourier(spectrum, /*isInverse=*/true, wave);
      for (auto [at, sign] :
           llvm::enumerate(signs.drop_front(frame * kHop).take_front(kFrame)))
        sign +=
            static_cast<float>(wave.getData<double>()[2 * at] * getWindow(at));
    }
  }
};

} // namespace

std::unique_ptr<Measure> quantopt::measureSound() {
  return std::make_unique<Sound>();
}
