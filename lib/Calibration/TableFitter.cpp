//===- TableFitter.cpp - One table for several layers ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TableSharing.h"
#include "quantopt/Calibration/Distribution.h"
#include "quantopt/Calibration/QuantScheme.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SetVector.h"

#include <cmath>
#include <numbers>

using namespace quantopt;

using Member = Clustering::Member;

TableFitter::TableFitter(ArrayRef<TableLayer> layers, bool powersOfTwo)
    : layers(layers), powersOfTwo(powersOfTwo), points(layers.size()) {
  constexpr int kNumCells = 1024;
  for (auto [index, layer] : llvm::enumerate(layers)) {
    Distribution values(*layer.statistics);
    auto add = [&, &layer = layer, index = index](double x, double weight) {
      double y = layer.function(x);
      if (weight > 0 && std::isfinite(y))
        points[index].push_back({static_cast<float>(x), weight, y});
    };
    add(0, values.getNumZeros());
    Range range = values.getRange().withZero();
    double width = (double(range.max) - range.min) / kNumCells;
    double below = 0;
    for (int cell = 0; cell < kNumCells; ++cell) {
      double upTo = cell + 1 == kNumCells
                        ? values.getAll().count
                        : values.getBelow(range.min + (cell + 1) * width).count;
      // The points are jittered, since a regular grid would alias with the
      // steps of the input.
      add(range.min + (cell + std::fmod(cell * std::numbers::phi, 1)) * width,
          upTo - std::exchange(below, upTo));
    }
    double noise = measureNoise(index, layer.table);
    alone.push_back({layer.table, index, noise, noise});
    functions.push_back(
        llvm::find_if(layers,
                      [&layer = layer](const TableLayer &other) {
                        return haveOneFunction(layer, other);
                      }) -
        layers.begin());
  }
}

double TableFitter::measureNoise(size_t layer, const LookupTable &table) const {
  // The floors keep an exact or constant layer's figures finite.
  double signal = 1e-30;
  double noise = 0;
  for (auto [x, weight, y] : points[layer]) {
    signal += weight * y * y;
    noise +=
        weight *
        std::pow(
            table.output.dequantize(table.lookUp(table.input.quantize(x))) - y,
            2);
  }
  return std::max(noise / signal, 1e-12);
}

/// Keeps the zero point, and takes the output scale of least squared error.
LookupTable TableFitter::fitOutput(size_t layer, LookupTable table) const {
  double product = 0;
  double square = 0;
  for (auto [x, weight, y] : points[layer]) {
    double steps =
        table.lookUp(table.input.quantize(x)) - table.output.zeroPoints[0];
    product += weight * steps * y;
    square += weight * steps * steps;
  }
  double scale = product / square;
  if (powersOfTwo)
    scale = std::exp2(std::round(std::log2(scale)));
  if (std::isnormal(static_cast<float>(scale)) && scale > 0)
    table.output.scales[0] = static_cast<float>(scale);
  return table;
}

/// Tries the table at its own scales, and stretched along both axes: that
/// suits a function such as leaky ReLU at any scale, and may make one function
/// stand in for another.
Member TableFitter::adopt(size_t layer, const LookupTable &shared,
                          bool isOwnFunction) const {
  Member best{shared, 0, alone[layer].noise, measureNoise(layer, shared)};
  auto tryInputScale = [&](float scale) {
    LookupTable table = shared;
    table.input.scales[0] = scale;
    table = fitOutput(layer, std::move(table));
    if (double noise = measureNoise(layer, table); noise < best.noise)
      best = {std::move(table), 0, best.ownNoise, noise};
  };
  float own = layers[layer].table.input.scales[0];
  int reach = isOwnFunction ? 2 : 12;
  for (int step = -reach; step <= reach; ++step)
    if (!powersOfTwo || step % 4 == 0)
      tryInputScale(own * std::exp2(static_cast<float>(step) / 4));
  return best;
}

QuantParams TableFitter::cover(Range range, const QuantParams &like,
                               bool isSymmetric) const {
  using Mode = QuantScheme::Mode;
  QuantParams params =
      QuantScheme()
          .setQType(like.type)
          .setMode(isSymmetric ? Mode::Symmetric : Mode::Affine)
          .computeQParams(range);
  return powersOfTwo ? params.withPowersOfTwo() : params;
}

/// Tries each function of the cluster as the shared table, over the union of
/// the ranges of the layers that compute that function.
std::vector<Member> TableFitter::fit(ArrayRef<size_t> cluster) const {
  bool isSymmetric = llvm::any_of(
      cluster, [&](size_t layer) { return layers[layer].isSymmetric; });
  llvm::SetVector<size_t> candidates;
  for (size_t layer : cluster)
    candidates.insert(functions[layer]);

  std::vector<Member> best;
  double leastNoise = std::numeric_limits<double>::infinity();
  for (size_t function : candidates) {
    Range domain;
    Range range;
    for (size_t layer : cluster) {
      if (functions[layer] != function)
        continue;
      domain.widen(getSpan(layers[layer].table.input));
      range.widen(getSpan(layers[layer].table.output));
    }
    const LookupTable &like = layers[cluster.front()].table;
    LookupTable shared = LookupTable::create(
        layers[function].function, cover(domain, like.input, isSymmetric),
        cover(range, like.output, isSymmetric));
    std::vector<Member> members;
    double noise = 0;
    for (size_t layer : cluster) {
      members.push_back(adopt(layer, shared, functions[layer] == function));
      noise += members.back().noise;
    }
    if (best.empty() || noise < leastNoise) {
      best = std::move(members);
      leastNoise = noise;
    }
  }
  return best;
}
