//===- BlocksTest.cpp - Packed blocks against plain loops -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/Blocks.h"
#include "TestSupport.h"
#include "quantopt/Calibration/PackedGrid.h"
#include "quantopt/Calibration/Rounder.h"
#include "quantopt/Calibration/UniformGrid.h"

#include "llvm/ADT/Sequence.h"

using namespace quantopt;

static constexpr int64_t kRows = 5;
/// The last block is short.
static constexpr int64_t kDepth = 75;
static constexpr int64_t kBlockSize = 16;

static EncodedTensor allocate(unsigned bits, bool hasZeroPoints) {
  return EncodedTensor::allocate(
      Encoding::getPacked(bits, kBlockSize, hasZeroPoints), {kRows, kDepth});
}

static void checkUnpacking(unsigned bits, bool hasZeroPoints) {
  EncodedTensor packed = allocate(bits, hasZeroPoints);
  int64_t blocks = packed.parts[1].getShape()[1];
  packed.parts[1] = makeNormal({kRows, blocks}, 1);
  std::mt19937 engine(bits);
  auto draw = [&](int64_t count) {
    std::vector<uint8_t> numbers(count);
    for (uint8_t &number : numbers)
      number = engine() % (1 << bits);
    return numbers;
  };
  std::vector<float> expected;
  for (int64_t row : llvm::seq(kRows)) {
    std::vector<uint8_t> numbers = draw(blocks * kBlockSize);
    std::vector<uint8_t> zeros = draw(blocks);
    packed.packRow(row, numbers, zeros);
    for (int64_t k : llvm::seq(kDepth)) {
      int zero = hasZeroPoints ? zeros[k / kBlockSize] : 1 << (bits - 1);
      expected.push_back(
          static_cast<float>(numbers[k] - zero) *
          packed.parts[1].getData<float>()[row * blocks + k / kBlockSize]);
    }
  }
  EXPECT_EQ(packed.decode().toVector<float>(), expected);
}

TEST(Blocks, UnpackWhatWasPacked) {
  for (unsigned bits : {2, 4, 8})
    for (bool hasZeroPoints : {false, true})
      checkUnpacking(bits, hasZeroPoints);
}

TEST(Blocks, RoundEachBlockOfAnInputByItsPeak) {
  Tensor real = makeNormal({kRows, kDepth}, 2);
  llvm::fill(real.getValues<float>().take_front(kBlockSize), 0);
  Tensor rounded(real.getDesc());
  roundInBlocks(real, kBlockSize, rounded);
  for (int64_t row : llvm::seq(kRows))
    for (int64_t first = 0; first < kDepth; first += kBlockSize) {
      ArrayRef<float> values = real.getValues<float>().slice(
          row * kDepth + first, std::min(kBlockSize, kDepth - first));
      float step = 0;
      for (float value : values)
        step = std::max(step, std::abs(value) / 127);
      for (auto [k, value] : llvm::enumerate(values))
        EXPECT_NEAR(rounded.getData<float>()[row * kDepth + first + k],
                    step == 0 ? 0 : std::nearbyint(value / step) * step, 1e-6);
    }
}

/// Returns the squared error that rounding `weights` causes in their product
/// with `inputs`.
static double measureError(const Tensor &inputs, const Tensor &weights,
                           const Tensor &rounded) {
  double power = 0;
  for (int64_t token : llvm::seq(inputs.getShape()[0]))
    for (int64_t row : llvm::seq(kRows)) {
      double sum = 0;
      for (int64_t k : llvm::seq(kDepth))
        sum += inputs.getData<float>()[token * kDepth + k] *
               (weights.getData<float>()[row * kDepth + k] -
                rounded.getData<float>()[row * kDepth + k]);
      power += sum * sum;
    }
  return power;
}

/// Returns inputs whose neighbouring channels are alike.
static Tensor correlate(const Tensor &white) {
  Tensor inputs = white.clone();
  for (int64_t at : llvm::seq<int64_t>(1, inputs.getNumElements()))
    inputs.getData<float>()[at] += 0.9F * inputs.getData<float>()[at - 1];
  return inputs;
}

TEST(Blocks, GainBySearchingAndByFitting) {
  Tensor weights = makeNormal({kRows, kDepth}, 3);
  Tensor white = makeNormal({2000, kDepth}, 4);
  Tensor inputs = correlate(white);
  InputMoments moments(kDepth, /*countsErrors=*/true, 1);
  moments.add(InputMoments::Input{inputs, inputs});

  for (bool hasZeroPoints : {false, true}) {
    EncodedTensor packed = allocate(4, hasZeroPoints);
    auto makeGrid = [&](bool searchesScales) {
      return PackedGrid(WeightMatrix::get(weights), packed, 0, searchesScales,
                        1e-12F);
    };
    auto roundAll = [](PackedGrid grid) {
      grid.choose({});
      grid.roundAll();
      return grid.pack().decode();
    };
    double plain = measureError(white, weights, roundAll(makeGrid(false)));
    Tensor nearest = roundAll(makeGrid(true));
    EXPECT_LT(measureError(white, weights, nearest), plain);
    double searched = measureError(inputs, weights, nearest);
    PackedGrid grid = makeGrid(true);
    moments.round(grid);
    grid.pack();
    EXPECT_LT(measureError(inputs, weights, packed.decode()), searched / 2);
  }
}

TEST(Blocks, GainOnAUniformGridByEitherAccountOfTheInputs) {
  Tensor weights = makeNormal({kRows, kDepth}, 3);
  Tensor inputs = correlate(makeNormal({2000, kDepth}, 4));
  size_t numBlocks = kRows * llvm::divideCeil(kDepth, kBlockSize);
  QuantParams params{{4},
                     std::vector<float>(numBlocks, 0.5F),
                     std::vector<int32_t>(numBlocks),
                     {1, kBlockSize}};
  auto measure = [&](llvm::function_ref<void(Grid &)> round) {
    UniformGrid grid(weights, {1, kRows, kDepth, 1}, params, 1e-12F);
    round(grid);
    return measureError(inputs, weights, grid.pack().decode());
  };
  double nearest = measure([](Grid &grid) {
    grid.choose({});
    grid.roundAll();
  });
  double byRows = measure([&](Grid &grid) {
    grid.choose({});
    roundAgainst({inputs.toVector<float>(), inputs.toVector<float>()}, grid,
                 /*group=*/0, /*correction=*/1, /*threads=*/1, /*shifts=*/{});
  });
  double byMoments = measure([&](Grid &grid) {
    InputMoments moments(kDepth, /*countsErrors=*/false, 1);
    moments.add(InputMoments::Input{inputs, {}});
    moments.round(grid);
  });
  EXPECT_LT(byRows, nearest / 2);
  EXPECT_LT(byMoments, nearest / 2);
}
