//===- TosaReader.h - The net form of each TOSA op --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_CONVERSION_TOSAREADER_H
#define QUANTOPT_LIB_CONVERSION_TOSAREADER_H

#include "NetBuilder.h"

namespace quantopt {

/// One TOSA op that is being converted, and its operands as they are by now.
class TosaReader {
public:
  /// Unset if the op has to stay.
  using Result = std::optional<Placed>;

  TosaReader(mlir::Operation *op, NetBuilder &net);

protected:
  Placed read(unsigned operand) const;
  SmallVector<Placed> readAll() const;
  /// Empty unless the `!tosa.shape` is a constant.
  Shape readShape(unsigned operand) const;
  /// Unset unless the operand is a constant.
  std::optional<double> readNumber(unsigned operand) const;
  /// An operand of one element, as an i64 of rank 0.
  Placed readWideScalar(unsigned operand) const;
  /// As i64, less the zero point that is the operand at `zeroPoint`.
  Placed readCentered(unsigned operand, unsigned zeroPoint) const;

  ShapeRef getInts(StringRef key) const;
  bool getFlag(StringRef key) const;
  int64_t getAxis() const;
  ShapeRef getResultShape() const;
  /// The element type that the first result gets.
  mlir::Type getResultType() const;
  bool holdsFloats() const;

  /// Adds the zero point that is the operand at `zeroPoint` to an i64 value,
  /// and saturates it to the result's type.
  Placed saturate(const Placed &centered, unsigned zeroPoint) const;

  mlir::Operation *op;
  NetBuilder &net;
  StringRef name;

private:
  mlir::Type chooseType(mlir::Value value) const;

  /// Whether all its f64 operands are f32 values or constants.
  bool staysNarrow = false;
};

// Each takes one family of ops.
TosaReader::Result readElementwise(const TosaReader &reader);
TosaReader::Result readLayer(const TosaReader &reader);
TosaReader::Result readMove(const TosaReader &reader);
TosaReader::Result readResize(const TosaReader &reader);

/// Makes `tosa.cond_if` and `tosa.while_loop` ours. Their bodies stay TOSA.
void adoptControlFlow(mlir::Operation *root);

/// `[0, rank - 1, 1, 2, ...]`.
Shape getChannelsFirst(size_t rank);

/// TOSA lists the two ends of each axis together, and we all starts first.
Shape splitEnds(ShapeRef pairs);

/// The type that holds the elements of `type` here, as we lack i4 and i48.
mlir::Type getHeldType(mlir::Type type);

} // namespace quantopt

#endif // QUANTOPT_LIB_CONVERSION_TOSAREADER_H
