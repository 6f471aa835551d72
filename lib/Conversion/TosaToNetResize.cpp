//===- TosaToNetResize.cpp - TOSA's resampling ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversions.h"
#include "TosaReader.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

namespace {
struct ResizeReader : TosaReader {
  /// Returns the position in the input of each output index along spatial
  /// `axis`.
  std::vector<double> locateOutputs(size_t axis, bool isNearest) {
    Shape scale = readShape(1);
    auto last = static_cast<double>(read(0).getShape()[axis + 1] - 1);
    std::vector<double> positions;
    for (int64_t index : llvm::seq(getResultShape()[axis + 1])) {
      double position = static_cast<double>(index * scale[2 * axis + 1] +
                                            readShape(2)[axis]) /
                        static_cast<double>(scale[2 * axis]);
      positions.push_back(std::clamp(
          isNearest ? std::floor(position + 0.5) : position, 0.0, last));
    }
    return positions;
  }

  bool resamplesAlike(ResizeOp resize) {
    std::array<std::vector<double>, 2> ours;
    for (const auto &[axis, table] : resize.getTables(ShapeQuery())) {
      ours[axis - 2].resize(table.indices.size() / table.width);
      for (size_t i : llvm::seq(table.indices.size()))
        ours[axis - 2][i / table.width] +=
            table.weights[i] * static_cast<double>(table.indices[i]);
    }
    for (size_t axis : {0, 1})
      for (auto [index, position] : llvm::enumerate(
               locateOutputs(axis, resize.getMode() == ResizeMode::Nearest)))
        if (std::abs(position - (ours[axis].empty() ? static_cast<double>(index)
                                                    : ours[axis][index])) >
            1e-3)
          return false;
    return true;
  }

  /// Interpolates bilinearly at any positions. As in TOSA, an integer result is
  /// multiplied by the numerators of both scales.
  Placed blend() {
    Shape order = getChannelsFirst(4);
    Placed result = net.cast(read(0), getResultType());
    for (int64_t axis : {0, 1}) {
      auto unit =
          static_cast<double>(holdsFloats() ? 1 : readShape(1)[2 * axis]);
      Value input = net.arrange(result, order);
      Shape shape(4, 1);
      shape[axis + 1] = getResultShape()[axis + 1];
      auto weigh = [&](bool isUpper) {
        std::vector<double> taps, weights;
        for (double position : locateOutputs(axis, false)) {
          double share = (position - std::floor(position)) * unit;
          share = holdsFloats() ? share : std::round(share);
          taps.push_back(isUpper ? std::ceil(position) : std::floor(position));
          weights.push_back(isUpper ? share : unit - share);
        }
        return net.elementwise<MulOp>(
            {{pick(input, axis, taps), order},
             net.cast(Placed::of(Tensor::copyOf<double>(shape, weights)),
                      getResultType())});
      };
      Placed lower = weigh(false);
      result = net.elementwise<AddOp>({lower, weigh(true)});
    }
    return result;
  }

  Value pick(Value input, int64_t axis, ArrayRef<double> indices) {
    return net.create<GatherOp>(
        {input, net.createConstant(
                    Tensor::vectorOf(indices).convertTo(ElementType::I64))},
        net.makeInt("axis", axis + 2));
  }

  Result convert() {
    if (name != "tosa.resize" || readShape(1).empty() || readShape(2).empty() ||
        !isStatic(read(0).getShape()) || !isStatic(getResultShape()))
      return std::nullopt;
    // TOSA's verifier does not check that the batch and the channels are
    // unchanged.
    for (size_t axis : {0, 3})
      if (read(0).getShape()[axis] != getResultShape()[axis])
        return std::nullopt;
    bool isNearest = resizesToNearest(op);
    Shape order = getChannelsFirst(4);
    Value input = net.arrange(read(0), order);
    if (!holdsFloats() && !isNearest)
      return blend();
    Value sizes = net.createInts(permute(getResultShape(), order));
    for (Coordinates coordinates :
         {Coordinates::HalfPixel, Coordinates::Asymmetric,
          Coordinates::AlignCorners})
      for (NearestMode rounding :
           {NearestMode::RoundPreferCeil, NearestMode::Floor}) {
        Value resized = net.create<ResizeOp>(
            {input, sizes},
            {net.makeEnum("mode",
                          isNearest ? ResizeMode::Nearest : ResizeMode::Linear),
             net.makeEnum("coordinates", coordinates),
             net.makeEnum("rounding", rounding)});
        if (resamplesAlike(resized.getDefiningOp<ResizeOp>()))
          return Placed{resized, order};
      }
    if (!isNearest)
      return blend();
    for (int64_t axis : {0, 1})
      input = pick(input, axis, locateOutputs(axis, true));
    return Placed{input, order};
  }
};
} // namespace

TosaReader::Result quantopt::readResize(const TosaReader &reader) {
  return ResizeReader{reader}.convert();
}
