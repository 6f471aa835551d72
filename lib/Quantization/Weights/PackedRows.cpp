//===- PackedRows.cpp - Rounds rows of a matrix into packed blocks --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Weights/PackedRows.h"

#include "Weights/Weights.h"
#include "quantopt/Calibration/BlockGrid.h"
#include "quantopt/Calibration/PackedGrid.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"

#include <limits>

using namespace mlir;
using namespace quantopt;

static std::unique_ptr<Grid> makeGrid(const Tensor &rows,
                                      const EncodedTensor &whole, int64_t first,
                                      const NodeConfig &config) {
  if (whole.encoding.layout != BlockType::None)
    return std::make_unique<BlockGrid>(WeightMatrix::get(rows), whole, first,
                                       config.refine.weightScales);
  return std::make_unique<PackedGrid>(
      WeightMatrix::get(rows), whole, first, config.refine.weightScales,
      std::max(static_cast<float>(config.weights.scaleMin),
               std::numeric_limits<float>::min()));
}

Error quantopt::roundRows(const Matrix &matrix, const EncodedTensor &whole,
                          int64_t first, int64_t count,
                          const NodeConfig &config,
                          function_ref<void(Grid &)> round) {
  Tensor rows = matrix.readRows(first, count);
  QO_TRY(checkFinite(rows, "the weights"));
  std::unique_ptr<Grid> grid = makeGrid(rows, whole, first, config);
  round(*grid);
  grid->pack();
  return Error::success();
}

std::unique_ptr<Grid> quantopt::makeProbe(const Matrix &matrix,
                                          const Encoding &encoding,
                                          const NodeConfig &config) {
  constexpr int64_t kRows = 48;
  int64_t count = std::min(kRows, matrix.rows);
  Tensor rows({ElementType::F32, {count, matrix.depth}});
  float *to = rows.getData<float>();
  for (int64_t row : llvm::seq(count)) {
    Tensor values = matrix.readRows(row * matrix.rows / count, 1);
    // Rounding the whole matrix will refuse any other value.
    for (float value : values.getValues<float>())
      *to++ = std::isfinite(value) ? value : 0;
  }
  return makeGrid(rows, EncodedTensor::allocate(encoding, rows.getShape()), 0,
                  config);
}

bool quantopt::suitsShortScales(const Matrix &matrix) {
  // Below this peak, the scales of 8 bits would have few digits left.
  constexpr float kLeast = 1e-3F, kMost = 1e4F;
  constexpr int64_t kRows = 64;
  // Magnitudes order as their bits do.
  int32_t peak = 0;
  for (int64_t first = 0; first < matrix.rows; first += kRows) {
    Tensor rows = matrix.readRows(first, kRows);
    for (float value : rows.getValues<float>())
      peak = std::max(peak, std::bit_cast<int32_t>(value) & INT32_MAX);
  }
  return std::bit_cast<float>(peak) >= kLeast &&
         std::bit_cast<float>(peak) <= kMost;
}

std::vector<float> quantopt::findImportance(Operation *layer,
                                            const QuantizeState &state) {
  Value input = layer->getOperand(0);
  const TensorStatistics *statistics = state.findStatistics(input);
  if (!statistics ||
      statistics->getLayout().axis != net::getTensorType(input).getRank() - 1 ||
      std::ssize(statistics->getChannels()) != Matrix(layer).depth)
    return {};
  // An input that the samples have left quiet still counts for something.
  constexpr double kDoubt = 0.05;
  double least = kDoubt * statistics->getTotal().getMeanSquare();
  std::vector<float> powers;
  for (const ChannelStatistics &channel : statistics->getChannels())
    powers.push_back(static_cast<float>(channel.getMeanSquare() + least));
  return powers;
}
